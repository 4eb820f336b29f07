"""Runs each search for a plan in a process of its own, so that it takes no time from admission."""

import asyncio
import logging
import os
import pickle
import signal
import sys
from subprocess import PIPE

from mendflow.adapters.bus.connection import UnavailableError
from mendflow.adapters.processes import end_with_parent
from mendflow.model.goals import Choice, Search
from mendflow.model.messages import RunError
from mendflow.model.settings import Settings

logger = logging.getLogger(__name__)

INTERNAL = RunError(step=None, type="internal", message="planning failed; see the planner's log")
SEARCHES_AT_ONCE = 2
# Stopped from outside, as when the whole system is.
INTERRUPTED = (os.EX_TEMPFAIL, -signal.SIGTERM, -signal.SIGINT)
SEARCHER = (sys.executable, "-P", "-m", "mendflow_services.planner.searcher")


class Searches:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._room = asyncio.Semaphore(SEARCHES_AT_ONCE)

    async def search(self, search: Search) -> Choice:
        """Raises UnavailableError if it is worth trying again as it is."""
        async with self._room:
            process = await asyncio.create_subprocess_exec(
                *SEARCHER, stdin=PIPE, stdout=PIPE, preexec_fn=end_with_parent
            )
            try:
                answer, _ = await process.communicate(pickle.dumps((self._settings, search)))
            finally:
                if process.returncode is None:
                    process.kill()
        if process.returncode in INTERRUPTED:
            raise UnavailableError(f"the search was interrupted: {answer.decode()}")
        if process.returncode:
            logger.error("a search for a plan ended with status %d", process.returncode)
            return Choice(error=INTERNAL)
        return Choice.model_validate_json(answer)

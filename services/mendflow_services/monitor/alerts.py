"""Tells people: turns spent budgets into notices, and posts notices to the operator's webhook."""

import asyncio
import html
import logging
import time
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import urlsplit

from nats.aio.msg import Msg
from pydantic_core import to_json

from mendflow.adapters.bus import channels
from mendflow.adapters.bus.connection import Bus, UnavailableError
from mendflow.adapters.bus.results import notify
from mendflow.model.base import BadInputError
from mendflow.model.messages import Notice, Result
from mendflow_services.monitor.marks import Marks
from mendflow_services.monitor.signatures import ID, key_of, signed_headers
from mendflow_services.service import Service

logger = logging.getLogger(__name__)

RUNS_NAMED = 20
POST_SECONDS = 10
LONGEST_PAUSE_SECONDS = 60
GIVE_UP_SECONDS = 86_400
# The receiver objects to this very message. Any other refusal may be mended at its end.
FINAL_STATUSES = frozenset({400, 413, 415, 422})


async def announce_budgets(bus: Bus, marks: Marks, results: dict[int, Result]) -> None:
    """One notice a workflow for each batch, and none again when the analytics are rebuilt."""
    spent = {at: one for at, one in results.items() if one.error and one.error.type == "budget"}
    if not spent:
        return
    announced = await marks.first("budgets", 0)
    by_workflow: defaultdict[str, list[int]] = defaultdict(list)
    for sequence in sorted(at for at in spent if at > announced):
        by_workflow[spent[sequence].workflow].append(sequence)
    for workflow, sequences in by_workflow.items():
        notice = Notice(
            workflow=workflow,
            kind="budget",
            message=f"{len(sequences):,} run(s) of {workflow} went over their budget",
            data={
                "count": len(sequences),
                "runs": [spent[at].run for at in sequences[:RUNS_NAMED]],
            },
        )
        await notify(bus, notice, once=f"budget-{sequences[0]}-{sequences[-1]}")
    await marks.advance("budgets", max(spent))


class AlertPoster:
    """Posts each notice in order, until the receiver takes it. Monitors share the work."""

    def __init__(self, service: Service, url: str) -> None:
        settings = service.settings
        if not _is_web_address(url):
            raise BadInputError("alert_url: it is not an http:// or https:// address; correct it")
        secret = settings.alert_secret and settings.alert_secret.get_secret_value()
        self._service, self._url = service, url
        self._key = key_of(secret, "alert_secret") if secret else None
        self._since = 0.0

    async def attach(self, marks: Marks) -> None:
        # What happened before alerts were first asked for is no news.
        self._since = await marks.first("alerts", time.time_ns()) / 1e9
        self._service.consume_raw(channels.NOTICE, self._deliver)

    async def _deliver(self, message: Msg) -> None:
        at = message.metadata.timestamp.timestamp()
        if at < self._since:
            return
        body = await self._service.bus.body_of(message.data, message.headers)
        notice = Notice.model_validate_json(body)
        if notice.kind not in self._service.settings.alert_kinds:
            return
        # `text` is what chat services show.
        alert = notice.model_dump() | {"at": datetime.fromtimestamp(at, UTC), "text": _text(notice)}
        alert_id, pause = f"notice-{message.metadata.sequence.stream}-{int(at)}", 0.5
        while trouble := await self._post(alert_id, to_json(alert)):
            if time.time() - at > GIVE_UP_SECONDS:
                logger.error("the alert %s is dropped after a day: %s", alert_id, trouble)
                return
            logger.warning("the alert %s is sent again in %g s: %s", alert_id, pause, trouble)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._service.stopping.wait(), pause)
                raise UnavailableError("the monitor is stopping")
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    async def _post(self, alert_id: str, body: bytes) -> str | None:
        """Why to try again, in words that never quote the URL, which may hold a key."""
        import aiohttp

        headers = signed_headers(self._key, alert_id, body) if self._key else {ID: alert_id}
        headers["content-type"] = "application/json"
        timeout = aiohttp.ClientTimeout(POST_SECONDS)
        try:
            async with (
                aiohttp.ClientSession(timeout=timeout, trust_env=True) as session,
                session.post(self._url, data=body, headers=headers, allow_redirects=False) as reply,
            ):
                status = reply.status
        except (aiohttp.ClientError, TimeoutError) as error:
            return f"alert_url cannot be reached ({type(error).__name__})"
        if status in FINAL_STATUSES:
            logger.error("the alert %s is dropped: alert_url answered %d", alert_id, status)
        return None if status < 300 or status in FINAL_STATUSES else f"alert_url answered {status}"


def _text(notice: Notice) -> str:
    """Escaped, since chat services read `<…>` as a link or a mention."""
    return html.escape(f"mendflow {notice.kind} ({notice.workflow}): {notice.message}", quote=False)


def _is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False

"""The `mendflow` command with a fault planted in it, so that the product needs no such switches.

CRASH_AT=<point>:<n> ends the process the n-th time it gets there. UNFENCED=1 drops fencing.
"""

import os
import sys
from collections import Counter

from mendflow.adapters.bus.connection import Bus
from mendflow.adapters.bus.journal import StreamJournal
from mendflow.adapters.http_client import AiohttpClient
from mendflow_services.cli.main import main

POINTS = {
    "executor": [
        f"{side}-{action}"
        for action in ("append", "effect", "result")
        for side in ("before", "after")
    ],
    "planner": ["before-append", "after-append", "after-ticket"],
}
_ACTIONS = {"runs": "append", "results": "result", "tickets": "ticket"}


def plant(crash_at: str, unfenced: bool) -> None:
    point, _, count = crash_at.partition(":")
    visits: Counter[str] = Counter()
    store, send = Bus.store, AiohttpClient.send

    def reach(here: str) -> None:
        visits[here] += 1
        if here == point and visits[here] == int(count):
            os._exit(9)

    async def store_or_crash(self, subject, *arguments, **options):
        action = _ACTIONS.get(subject.split(".")[1])
        if unfenced and action == "append":
            options.pop("after", None)
        reach(f"before-{action}")
        sequence = await store(self, subject, *arguments, **options)
        reach(f"after-{action}")
        return sequence

    async def send_or_crash(self, request):
        action = "read" if request.effect == "read" else "effect"
        reach(f"before-{action}")
        response = await send(self, request)
        reach(f"after-{action}")
        return response

    Bus.store, AiohttpClient.send = store_or_crash, send_or_crash
    if unfenced:
        StreamJournal.look = lambda self: None


if __name__ == "__main__":
    plant(os.environ.get("CRASH_AT", ""), "UNFENCED" in os.environ and "executor" in sys.argv)
    sys.exit(main())

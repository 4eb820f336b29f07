"""Start NATS (unless MENDFLOW_NATS_URL is set) and the six services, until Ctrl-C or SIGTERM."""

import argparse
import asyncio
import signal
import sys
from pathlib import Path

from mendflow.adapters.bus.access import without_credentials
from mendflow.formats.settings_file import load_settings
from mendflow.model.settings import Settings
from mendflow_services.cli import console
from mendflow_services.supervisor import System, run_system


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", type=Path, metavar="DIR", help="where all state is kept")
    parser.add_argument("--port", type=int, metavar="N", help="for HTTP; 0 picks a free one")
    parser.add_argument("--nats-port", type=int, metavar="N", help="0 picks a free one")
    parser.add_argument("--model", help="the model that diagnoses and repairs")
    console.add_tools_flag(parser)


def main(args: argparse.Namespace) -> int:
    flags = ("data", "port", "nats_port", "model", "tools")
    asyncio.run(_up(args, load_settings(**{flag: getattr(args, flag) for flag in flags})))
    return 0


async def _up(args: argparse.Namespace, settings: Settings) -> None:
    running = asyncio.create_task(_stay_up(args, settings))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # A second signal cuts the wait for effects in flight short.
        asyncio.get_running_loop().add_signal_handler(number, running.cancel)
    await asyncio.wait([running])
    if not running.cancelled():
        running.result()
    console.say("Stopped.")


async def _stay_up(args: argparse.Namespace, settings: Settings) -> None:
    console.say("Starting mendflow…")
    async with run_system(settings, console.say) as system:
        _announce(args, system)
        await asyncio.Event().wait()


def _announce(args: argparse.Namespace, system: System) -> None:
    url = without_credentials(system.nats_url)
    lines = [
        "mendflow is up.",
        f"  Dashboard  {system.http_url}",
        f"  NATS       {url}",
        f"  Data       {system.data}",
    ]
    if url != f"nats://127.0.0.1:{Settings().nats_port}":
        lines.append(f"In other terminals: export MENDFLOW_NATS_URL={url}")
    lines.append("Next: `mendflow deploy FILE`. Ctrl-C stops everything.")
    where = {"http_url": system.http_url, "nats_url": url, "data": system.data}
    console.print_reply(args, where, "\n".join(lines))
    sys.stdout.flush()

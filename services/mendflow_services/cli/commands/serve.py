"""Start one service, on the NATS server that MENDFLOW_NATS_URL names."""

import argparse
import gc
from contextlib import AsyncExitStack
from importlib import import_module
from pathlib import Path

import uvloop

from mendflow.formats.settings_file import load_settings
from mendflow.model.settings import Settings
from mendflow_services.cli import console
from mendflow_services.logs import start_logging
from mendflow_services.service import Service
from mendflow_services.supervisor import SERVICES


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("service", choices=SERVICES)
    parser.add_argument("--model", help="the model that diagnoses and repairs")
    parser.add_argument("--data", type=Path, metavar="DIR", help="the monitor's data folder")
    parser.add_argument("--port", type=int, metavar="N", help="the monitor's HTTP port")
    console.add_tools_flag(parser)
    parser.add_argument("--label", action="append", dest="labels", help="an executor's label")
    parser.add_argument("--slots", type=int, metavar="N", help="runs an executor holds at once")
    parser.add_argument("--location", help="where an executor is, such as a region")
    parser.add_argument("--probe-port", type=_port, metavar="N", help="for /healthz and /readyz")


def _port(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**16:
        raise argparse.ArgumentTypeError("give a number from 1 to 65535")
    return int(text)


def main(args: argparse.Namespace) -> int:
    flags = ("model", "data", "port", "tools", "labels", "slots", "location")
    settings = load_settings(**{flag: getattr(args, flag) for flag in flags})
    start_logging(args.service, settings)
    uvloop.run(_serve(args.service, settings, args.probe_port))
    return 0


async def _serve(name: str, settings: Settings, probe_port: int | None) -> None:
    module = import_module(f"mendflow_services.{name}.main")
    # What was imported lives for ever, so collections need not walk it again and again.
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)
    service = Service(name, settings)
    async with AsyncExitStack() as stack:
        if probe_port:
            from mendflow_services.probes import answering_probes

            probes = answering_probes(settings.host, probe_port, service.why_not_ready)
            await stack.enter_async_context(probes)
        await service.connect()
        await module.serve(service)

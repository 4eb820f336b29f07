"""Start one service, on the NATS server that MENDFLOW_NATS_URL names."""

import argparse
import gc
import logging
from importlib import import_module
from pathlib import Path

import uvloop

from mendflow.formats.settings_file import load_settings
from mendflow.model.settings import Settings
from mendflow_services.cli import console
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


def main(args: argparse.Namespace) -> int:
    flags = ("model", "data", "port", "tools", "labels", "slots", "location")
    settings = load_settings(**{flag: getattr(args, flag) for flag in flags})
    logging.basicConfig(format=f"%(asctime)s {args.service:<9} %(message)s", datefmt="%H:%M:%S")
    for package in ("mendflow", "mendflow_services"):
        logging.getLogger(package).setLevel(logging.INFO)
    uvloop.run(_serve(args.service, settings))
    return 0


async def _serve(name: str, settings: Settings) -> None:
    module = import_module(f"mendflow_services.{name}.main")
    # What was imported lives for ever, so collections need not walk it again and again.
    gc.freeze()
    gc.set_threshold(20_000, 10, 10)
    service = Service(name, settings)
    await service.connect()
    await module.serve(service)

"""Start everything, show a workflow break and heal, and stop. It needs no key and no network."""

import argparse
import asyncio
import json
import os
import re
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

from mendflow.client import Client
from mendflow.formats.settings_file import load_settings
from mendflow.model.base import MendflowError
from mendflow.model.settings import Settings
from mendflow_services.cli import console
from mendflow_services.demo.stage import WORKFLOW_FILE, RecordedModel, Shop, serve_stage
from mendflow_services.demo.story import BOLD, DIM, Narrator, Story
from mendflow_services.supervisor import System, run_system


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--keep", action="store_true", help="leave the dashboard up until Ctrl-C")
    parser.add_argument("--model", help="ask this model live, instead of replaying recordings")
    parser.add_argument("--port", type=int, metavar="N", help="the dashboard's; by default any")


def main(args: argparse.Namespace) -> int:
    with tempfile.TemporaryDirectory(prefix="mendflow-demo-") as scratch:
        folder = Path(scratch)
        try:
            return asyncio.run(_demo(args, folder))
        except asyncio.CancelledError:
            return 130
        except MendflowError:
            log = folder / "services.log"
            console.say(log.read_text(encoding="utf-8")[-4000:] if log.exists() else "")
            raise


async def _demo(args: argparse.Namespace, folder: Path) -> int:
    narrator, shop, recorded = Narrator(to_stderr=args.json), Shop(), RecordedModel()
    this = asyncio.current_task()
    assert this is not None
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, this.cancel)
    narrator.say(narrator.paint("mendflow: LLM workflows that repair themselves", BOLD))
    answers = "live" if args.model else f"recordings of {recorded.name}"
    staged = f"The shop is a stand-in. The model's answers are {answers}."
    narrator.say(
        narrator.paint(
            f"{staged}\nAll else is real. Starting NATS and six services…",
            DIM,
        )
    )
    with (folder / "services.log").open("w") as log:
        async with serve_stage(shop, recorded) as url:
            # The demo is a system of its own, whatever this folder and this shell configure.
            settings = Settings(data=folder / "data", port=_port(args), nats_port=0)
            env = {"no_proxy": ",".join([os.environ.get("no_proxy", ""), "127.0.0.1"])}
            if not args.model:
                env |= {"OPENAI_BASE_URL": f"{url}/v1", "OPENAI_API_KEY": "recordings"}
            async with (
                run_system(settings, narrator.say, env=env, output=log, alone_in=folder) as system,
                Client(system.nats_url) as client,
            ):
                story = Story(client, shop, narrator)
                outcome = await story.tell(_write_workflow(folder, url, args.model))
                if args.json:
                    console.print_json(outcome)
                await _take_leave(narrator, system, keep=args.keep)
    return 0 if outcome["healed"] == outcome["failed"] and not outcome["paid_twice"] else 1


def _port(args: argparse.Namespace) -> int:
    chosen = load_settings(port=args.port)
    return chosen.port if "port" in chosen.model_fields_set else 0


def _write_workflow(folder: Path, shop_url: str, model: str | None) -> Path:
    text = WORKFLOW_FILE.read_text(encoding="utf-8").replace("http://shop.example", shop_url)
    if model:
        text = re.sub(r"(?<= model: ).*", lambda _: json.dumps(model), text)
    path = folder / WORKFLOW_FILE.name
    path.write_text(text, encoding="utf-8")
    return path


async def _take_leave(narrator: Narrator, system: System, *, keep: bool) -> None:
    if not keep:
        narrator.say("\nNext: `mendflow demo --keep` to look around, or `mendflow init`.")
        return
    narrator.say(f"\nDashboard  {system.http_url}")
    narrator.say(f"Commands   export MENDFLOW_NATS_URL={system.nats_url}\nCtrl-C stops everything.")
    with suppress(asyncio.CancelledError):
        await asyncio.Event().wait()

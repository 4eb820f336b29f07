"""Repairs a prompt on BANKING77, with a real model as the worker and none as the repairer.

The prompt asks for a message's intent, but leaves out the message, or never says which intents
there are. `repair` gets the first messages of each intent; both versions then answer the last
ones, which it never saw.

    python benchmarks/prompt_repair.py FOLDER http://127.0.0.1:8091/v1 [--fault no-labels]
"""

import argparse
import asyncio
import json
import os
import sys
from collections.abc import Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from mendflow.adapters.folder_library import FolderLibrary
from mendflow.adapters.runtime import open_runtime
from mendflow.engine.ports import Runtime
from mendflow.engine.trial import run_trial
from mendflow.formats.patching import diff_of, patch_text
from mendflow.formats.workflow_file import parse_workflow
from mendflow.local import new_task, result_of, run_task
from mendflow.model.messages import Task
from mendflow.model.repair import RepairBudget
from mendflow.model.settings import Settings
from mendflow.model.workflow import Workflow
from mendflow.repair import RecordedCase, repair

CASES_EACH, UNSEEN = 3, 30
WORKFLOW = """\
mendflow: 1
name: bank-intent
goal: Label a bank customer's message with its intent.
inputs:
  message: {type: string}
outputs:
  intent: ${{ steps.classify }}
steps:
  classify:
    kind: llm
    model: openai/local
    params: {temperature: 0}
"""
NO_LABELS = """\
    prompt: |
      Classify the intent of a bank customer's message, in two or three words.

      Message: ${{ inputs.message }}
"""
NO_MESSAGE = """\
    messages:
      - role: system
        content: Label each message as request_refund, pin_blocked or exchange_rate.
      - {role: user, content: "Message: I typed my PIN wrongly and now it is locked."}
      - {role: assistant, content: pin_blocked}
      - {role: user, content: "Message: Which rate do you use to convert euros?"}
      - {role: assistant, content: exchange_rate}
      - {role: user, content: "Message: I want my money back for this purchase."}
      - {role: assistant, content: request_refund}
      - {role: user, content: "Message:"}
"""
INTENTS = ("request_refund", "pin_blocked", "exchange_rate", "terminate_account", "age_limit")


class Fault(NamedTuple):
    prompt: str
    intents: tuple[str, ...]
    live_calls: int


FAULTS = {
    "no-message": Fault(NO_MESSAGE, INTENTS[:3], 16),
    "no-labels": Fault(NO_LABELS, INTENTS, 40),
}


def tasks_from(folder: Path, intents: Sequence[str], part: slice, workflow: Workflow) -> list[Task]:
    """That part of each intent's messages, with the intents in turn."""
    texts = [(folder / name).read_text(encoding="utf-8") for name in ("train.jsonl", "dev.jsonl")]
    rows = [json.loads(line) for text in texts for line in text.splitlines()]
    groups = ([row for row in rows if row["label"] == intent][part] for intent in intents)
    return [
        new_task(workflow, {"message": row["text"]}, {"intent": row["label"]})
        for row in chain.from_iterable(zip(*groups, strict=True))
    ]


async def accuracy(workflow: Workflow, tasks: list[Task], runtime: Runtime) -> str:
    right = 0
    for number, task in enumerate(tasks, 1):
        result = result_of(await run_task(workflow, task, runtime))
        right += result.status == "succeeded"
        say(f"{number} of {len(tasks)}: {result.outputs}, expected {task.expected}")
    return f"{right} of {len(tasks)} ({right / len(tasks):.0%})"


def say(message: str) -> None:
    print(message, file=sys.stderr)


async def measure(folder: Path, fault: Fault) -> None:
    source = WORKFLOW + fault.prompt
    faulty = parse_workflow(source, "bank-intent.yaml")
    first, last = slice(CASES_EACH), slice(-UNSEEN // len(fault.intents), None)
    cases = [RecordedCase(task) for task in tasks_from(folder, fault.intents, first, faulty)]
    unseen = tasks_from(folder, fault.intents, last, faulty)
    budget = RepairBudget(seconds=300, live_calls=fault.live_calls)
    async with open_runtime(Settings(), FolderLibrary.beside(folder, None)) as runtime:
        trials = partial(run_trial, runtime=runtime)
        report = await repair(faulty, cases, trials, budget=budget, progress=say)
        for attempt in report.attempts:
            say(f"{attempt.outcome}: {attempt.patch.summary} ({attempt.note})")
        print(f"diagnosis: {report.diagnosis.cause} at {report.diagnosis.step}")
        print(f"{report.verdict}: {report.reason}")
        print(f"{report.trials.live_calls} model calls, {report.usage.tokens:,} tokens")
        if report.patch is None:
            return
        text = patch_text(source, report.patch)
        print(diff_of(source, text))
        for label, workflow in (("after", parse_workflow(text, "patched")), ("before", faulty)):
            print(f"unseen messages, {label}: {await accuracy(workflow, unseen, runtime)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds train.jsonl and dev.jsonl: {text, label}")
    parser.add_argument("url", help="of an OpenAI-compatible API that serves the model `local`")
    parser.add_argument("--fault", choices=FAULTS, default="no-message")
    args = parser.parse_args()
    os.environ |= {"OPENAI_BASE_URL": args.url, "OPENAI_API_KEY": "unused"}
    asyncio.run(measure(args.folder, FAULTS[args.fault]))


if __name__ == "__main__":
    main()

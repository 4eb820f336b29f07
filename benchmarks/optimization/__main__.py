"""Optimizes a workflow on some of BANKING77, and scores it on messages that the search never saw.

python -m benchmarks.optimization classify|desk FOLDER --large MODEL [--small MODEL] [--calls N]
"""

import argparse
import asyncio
import json
import sys
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks.optimization.messages import TASK, draw
from mendflow.adapters.folder_library import FolderLibrary
from mendflow.adapters.runtime import open_runtime
from mendflow.engine.trial import run_trial
from mendflow.local import new_task, result_of, run_task
from mendflow.model.optimization import SearchOptions
from mendflow.model.settings import ModelSettings, Settings
from mendflow.model.workflow import Workflow
from mendflow.optimization.optimizer import optimize
from mendflow.optimization.statistics import difference
from mendflow.repair import RecordedCase

# USD for a million tokens, in proportion to the two sizes of SmolLM2.
LARGE_PRICE, SMALL_PRICE = 0.36, 0.135


def labelling(model: str, intents: list[str], prompt: str) -> dict:
    properties = {"intent": {"enum": intents}}
    return {
        "kind": "llm",
        "model": model,
        "system": f"{TASK} The intents are: {', '.join(intents)}.",
        "prompt": prompt,
        "schema": {"type": "object", "properties": properties, "required": ["intent"]},
        "params": {"temperature": 0, "max_tokens": 40},
    }


def classify(model: str, intents: list[str]) -> dict:
    return {"final": labelling(model, intents, "${{ inputs.message }}")}


def desk(model: str, intents: list[str]) -> dict:
    """As such workflows grow: it notes the mood and the product, labels, and checks the label."""

    def choice(name: str, options: list[str]) -> dict:
        schema = {"type": "object", "properties": {name: {"enum": options}}, "required": [name]}
        system = f"Say which {name} the bank customer's message shows: {', '.join(options)}."
        return labelling(model, [], "${{ inputs.message }}") | {"system": system, "schema": schema}

    notes = "Mood: ${{ steps.mood.mood }}\nProduct: ${{ steps.product.product }}"
    proposal = "A colleague proposes: ${{ steps.label.intent }}"
    return {
        "mood": choice("mood", ["calm", "worried", "angry"]),
        "product": choice("product", ["card", "transfer", "account", "cash"]),
        "label": labelling(model, intents, "${{ inputs.message }}\n" + notes),
        "final": labelling(model, intents, "${{ inputs.message }}\n" + proposal),
    }


async def measure(workflow: Workflow, rows: list[dict], runtime) -> list:
    results = []
    for number, row in enumerate(rows, 1):
        task = new_task(workflow, {"message": row["text"]}, {"intent": row["label"]})
        results.append(result_of(await run_task(workflow, task, runtime)))
        print(f"{number} of {len(rows)} unseen messages", file=sys.stderr)
    return results


async def main() -> None:
    shapes = {"classify": classify, "desk": desk}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workflow", choices=shapes)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--large", required=True)
    parser.add_argument("--small")
    parser.add_argument("--calls", type=int, default=190)
    args = parser.parse_args()
    intents, seen, unseen = draw(args.folder)
    workflow = Workflow.model_validate(
        {
            "mendflow": 1,
            "name": args.workflow,
            "inputs": {"message": {"type": "string"}},
            "steps": shapes[args.workflow](args.large, intents),
            "outputs": {"intent": "${{ steps.final.intent }}"},
        }
    )
    prices = {args.large: LARGE_PRICE} | ({args.small: SMALL_PRICE} if args.small else {})
    models = {name: ModelSettings(input_price=p, output_price=p) for name, p in prices.items()}
    objective = {"aim": "cost", "within": 0.01} if args.workflow == "desk" else {}
    budget = {"calls": args.calls, "seconds": 3600}
    tasks = (new_task(workflow, {"message": r["text"]}, {"intent": r["label"]}) for r in seen)
    async with open_runtime(Settings(models=models), FolderLibrary([])) as runtime:
        card = await optimize(
            workflow,
            list(map(RecordedCase, tasks)),
            partial(run_trial, runtime=runtime),
            options=SearchOptions(objective=objective, budget=budget, concurrency=1),
            models=models,
            progress=partial(print, file=sys.stderr),
        )
        found = card.optimization
        print(found.reason, *(change.summary for change in found.changes), sep="\n  ")
        print(found.offline.model_dump_json(), flush=True)
        print(card.model_dump_json(), file=sys.stderr)
        sides = {
            "untouched": workflow,
            "optimized": found.patch.apply(workflow) if found.patch else workflow,
        }
        right = {}
        for title, one in sides.items():
            results = await measure(one, unseen, runtime)
            right[title] = [int(result.error is None) for result in results]
            figures = {"accuracy": fmean(right[title]), "right": right[title]}
            figures |= {
                name: fmean(getattr(r.usage, name) for r in results) for name in ("tokens", "usd")
            }
            print(title, json.dumps(figures), flush=True)
    print("gain", difference([new - old for old, new in zip(*right.values(), strict=True)]))


if __name__ == "__main__":
    asyncio.run(main())

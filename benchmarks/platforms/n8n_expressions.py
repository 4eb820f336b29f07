"""Evaluate the expressions of n8n's files in mendflow and with npm's n8n-workflow, and compare.

python -m benchmarks.platforms.n8n_expressions DATA/n8n FOLDER

FOLDER is where `npm install n8n-workflow` was run. The files hold no data, so each expression gets
items made for it: every field that it reads is text, a number, a date, a list, or missing.
"""

import argparse
import asyncio
import json
import os
import re
import subprocess
from collections import Counter
from contextlib import aclosing
from pathlib import Path

from benchmarks.platforms.corpus import files_in
from mendflow.adapters.sandbox import Sandboxes
from mendflow.formats.n8n.javascript import parts_of, script
from mendflow.formats.n8n.mentions import mentions_in
from mendflow.formats.traces.assembly import texts_in
from mendflow.model.base import Json
from mendflow.model.failures import StepError
from mendflow.model.settings import Settings
from mendflow.model.values import preview, same_json

NOW = 1_783_000_000_123
FILLERS = [
    "A short, plain text: see https://example.com/a-b?c=1",
    1234.5,
    "2026-03-08T06:30:00.000Z",
    ["b", "a", "b"],
    [{"id": 1, "name": "x"}],
    ...,
]
# These have no one right value, or read what belongs to an installation of n8n.
UNCOMPARABLE = re.compile(
    r"random|\$(execution|env|vars|fromAI|response|request|pageCount|parameter|prevNode|runIndex)|\.(context|parameter|params)\b"
)
_PATH = re.compile(r"""(?:\$json|\.json)((?:\??\.[\w$]+\b(?!\s*\()|\[["'][^"']*["']\]|\[\d+\])*)""")
FROZEN = f"""
globalThis.Date = new Proxy(Date, {{
  construct: (Real, given) => new Real(...(given.length ? given : [{NOW}])),
}});
Date.now = () => {NOW};
"""


def expressions_in(folder: Path) -> list[str]:
    documents = (json.loads(file.read_text(encoding="utf-8")) for file in files_in(folder))
    texts = (
        text
        for one in documents
        for node in one["nodes"]
        for text in texts_in(node.get("parameters"))
    )
    sources = {source.strip() for text in texts for source in parts_of(text)[1::2]}
    return sorted(source for source in sources if source and not UNCOMPARABLE.search(source))


def item_for(source: str, filler: Json) -> Json:
    item: Json = {"other": 1}
    for path in sorted(_PATH.findall(source), key=len) if filler is not ... else ():
        keys = [
            a or b or c
            for a, b, c in re.findall(r"""\.([\w$]+)|\[["']([^"']*)["']\]|\[(\d+)\]""", path)
        ]
        keys, holder = keys[:-1] if keys[-1:] == ["length"] else keys, item
        for key in keys[:-1]:
            holder[key] = holder[key] if isinstance(holder.get(key), dict) else {}
            holder = holder[key]
        holder |= dict.fromkeys(keys[-1:], filler)
    return item


async def ours(sandbox: Sandboxes, job: Json) -> Json:
    items = [{"json": job["json"]}]
    given = {
        "node": {"name": "here", "timezone": "America/New_York"},
        "input": items,
        "nodes": dict.fromkeys(job["earlier"], items),
        "workflow": {"id": "1", "name": "w", "active": True},
    }
    try:
        [item] = await sandbox.run(
            "javascript", FROZEN + script("values", {"value": job["written"]}), given, 120
        )
    except StepError as error:
        return {"error": str(error)}
    return {"value": item["values"].get("value")}


def theirs(jobs: list[Json], folder: Path) -> list[Json]:
    side = Path(__file__).with_name("n8n_side.js")
    confined = [
        "--experimental-permission",
        f"--allow-fs-read={folder}/*",
        f"--allow-fs-read={side}",
    ]
    command = ["node", "--no-warnings", *confined, side, folder, str(NOW)]
    env = {"PATH": os.environ["PATH"], "TZ": "UTC"}
    done = subprocess.run(
        command, input=json.dumps(jobs), stdout=subprocess.PIPE, text=True, env=env, check=True
    )
    return json.loads(done.stdout)


async def survey(folder: Path, npm: Path) -> None:
    sources = expressions_in(folder)
    jobs = [
        {"written": form % source, "earlier": [*mentions_in(source).nodes], "json": item}
        for source in sources
        for number, item in enumerate(
            {json.dumps(i): i for i in (item_for(source, one) for one in FILLERS)}.values()
        )
        for form in ("={{ %s }}", "=<{{ %s }}>")[: 1 if number else 2]
    ]
    wanted, turn = theirs(jobs, npm.resolve()), asyncio.Semaphore(4)

    async def in_turn(job: Json) -> Json:
        async with turn:
            return await ours(sandbox, job)

    async with aclosing(Sandboxes(Settings())) as sandbox:
        got = await asyncio.gather(*map(in_turn, jobs))
    tally, differing = Counter[str](), {}
    for job, one, other in zip(jobs, got, wanted, strict=True):
        if "error" in one and "error" in other:
            tally["fail in both"] += 1
        elif same_json(one, other):
            tally["give nothing in both" if one["value"] is None else "give the same value"] += 1
        else:
            tally["differ"] += 1
            differing.setdefault(job["written"].strip("=<>"), (job["json"], one, other))
    for written, (item, one, other) in differing.items():
        print(
            f"{written[:200]!r} on {preview(item)}\n    {preview(one, 160)}, "
            f"and in n8n {preview(other, 160)}"
        )
    print(f"{len(sources):,} expressions, {len(differing)} of which differ on some item")
    print(f"{len(jobs):,} evaluations: {dict(tally)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("npm", type=Path)
    asyncio.run(survey(**vars(parser.parse_args())))

"""Run n8n's own test workflows without their pinned data, and compare with that data.

python -m benchmarks.platforms.n8n_conformance DATA/n8n-conformance
"""

import argparse
import asyncio
import json
from pathlib import Path

from mendflow.adapters.folder_library import FolderLibrary
from mendflow.adapters.runtime import open_runtime
from mendflow.engine.ports import Runtime
from mendflow.formats.platforms.files import import_document
from mendflow.local import new_task, result_of, run_task
from mendflow.model.patch import changed_leaves
from mendflow.model.problems import dotted
from mendflow.model.settings import Settings
from mendflow.model.values import preview, same_json


async def difference(file: Path, runtime: Runtime) -> str | None:
    """A pinned node that is not a last one is made one, by a node that follows it."""
    document = json.loads(file.read_text(encoding="utf-8"))
    pinned = document.pop("pinData")
    for name in pinned.keys() & {node["name"] for node in document["nodes"]}:
        document["nodes"].append({"name": f"pinned {name}", "type": "n8n-nodes-base.noOp"})
        outputs = document["connections"].setdefault(name, {}).setdefault("main", [])
        outputs[:1] = [[*(outputs[0] if outputs else []), {"node": f"pinned {name}", "index": 0}]]
    workflow = import_document(document).workflow
    result = result_of(await run_task(workflow, new_task(workflow, {}), runtime))
    if result.error:
        return f"{result.error.step}: {result.error.message}"
    for name, items in pinned.items():
        wanted = [item.get("json", item) for item in items]
        if not same_json(got := result.outputs.get(f"pinned {name}", wanted), wanted):
            place, ours, theirs = next(changed_leaves(got, wanted, (name,)))
            return f"{dotted(place)} is {preview(ours, 200)}, and in n8n {preview(theirs, 200)}"
    return None


async def differences(folder: Path, *, without: str = "\0") -> dict[str, str | None]:
    files = [one for one in sorted(folder.rglob("*.json")) if without not in one.as_posix()]
    async with open_runtime(Settings(), FolderLibrary.beside(folder)) as runtime:
        found = await asyncio.gather(*(difference(file, runtime) for file in files))
    return {
        file.relative_to(folder).as_posix(): one for file, one in zip(files, found, strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--without", default="\0", metavar="TEXT", help="skip paths with this")
    args = parser.parse_args()
    found = asyncio.run(differences(args.folder, without=args.without))
    for name, why in found.items():
        if why:
            print(f"{name}: {why}")
    passed = sum(why is None for why in found.values())
    print(f"{passed} of {len(found)} ({passed / len(found):.1%}) give n8n's outputs")


if __name__ == "__main__":
    main()

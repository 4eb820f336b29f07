"""Run Dify's apps in mendflow and in Dify's own engine, with one scripted model, and compare.

python -m benchmarks.platforms.dify_engine DATA/dify PYTHON

PYTHON is an interpreter, 3.12 or later, in which `graphon` is installed. The model's answer is a
digest of its messages, so equal outputs also mean equal prompts.
"""

import argparse
import asyncio
import json
from collections import Counter
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path

from benchmarks.platforms.corpus import files_in
from mendflow.adapters.folder_library import FolderLibrary
from mendflow.adapters.runtime import open_runtime
from mendflow.engine.ports import Runtime
from mendflow.formats.platforms.files import PlatformFile, read_platform_file
from mendflow.local import new_task, result_of, run_task
from mendflow.model.base import Json
from mendflow.model.failures import StepError
from mendflow.model.settings import Settings
from mendflow.model.values import preview, same_json
from tests.support.mocks import ScriptedChat

TEXTS = ["hello", '{"a": [1, 2], "username": "svcvit"}', "男", "One line.\n\nAnother, 两个。"]
NUMBERS = [0, 1, 7, 42.5]
OUTSIDE = {"tool", "http-request", "agent", "knowledge-retrieval"}


def answer(messages: list[list[str]], schema: Json) -> str:
    digest = blake2b(json.dumps(messages).encode(), digest_size=6).hexdigest()
    return json.dumps(_filled(schema, digest)) if schema else f"An answer: {digest}"


def _filled(schema: Json, text: str) -> Json:
    if schema.get("type") == "object":
        return {name: _filled(one, text) for name, one in schema.get("properties", {}).items()}
    if schema.get("type") == "array":
        return [_filled(schema.get("items", {}), text)]
    return schema.get(
        "enum", [{"number": 3, "integer": 3, "boolean": True}.get(schema.get("type"), text)]
    )[0]


def _our_model(request: Json) -> str:
    return answer([[one["role"], one["content"]] for one in request.messages], request.schema)


def inputs_for(schemas: dict[str, Json], variant: int) -> dict[str, Json]:
    inputs = {}
    for number, (name, schema) in enumerate(schemas.items(), variant):
        choices = schema.get("enum") or {"string": TEXTS, "number": NUMBERS}.get(schema.get("type"))
        if choices and (name == "query" or not schema.get("title", "").startswith("sys.")):
            value = choices[number % len(choices)]
            inputs[name] = value[: schema["maxLength"]] if "maxLength" in schema else value
    return inputs


class Engine:
    """The other process."""

    def __init__(self, process: asyncio.subprocess.Process, runtime: Runtime) -> None:
        self._process, self._runtime = process, runtime

    async def run(self, job: Json) -> Json:
        message = job
        while True:
            self._process.stdin.write(json.dumps(message).encode() + b"\n")
            reply = json.loads(await self._process.stdout.readline())
            if "messages" in reply:
                message = {"value": answer(**reply)}
            elif "code" in reply:
                message = await self._run_code(**reply)
            else:
                return reply

    async def _run_code(self, language: str, code: str, inputs: Json) -> Json:
        is_python = language == "python3"
        code += "\nimport json\nfrom base64 import b64decode\n" * is_python
        try:
            kind = "python" if is_python else "javascript"
            return {"value": await self._runtime.sandbox.run(kind, code, inputs, 30)}
        except StepError as error:
            return {"error": str(error)}


async def compare(
    file: PlatformFile, variant: int, engine: Engine, runtime: Runtime
) -> tuple[str, str]:
    workflow = file.imported.workflow
    inputs = inputs_for(workflow.inputs, variant)
    system = {"files": [], "conversation_id": "", "user_id": ""}
    # graphon's loader copies every input into `sys`, where Dify has a query only in a chat.
    system["query"] = inputs["query"] if "history" in workflow.inputs else ""
    theirs = await engine.run({"text": file.text, "inputs": inputs, "system": system})
    if "refused" in theirs:
        return "Dify's engine cannot load it", theirs["refused"]
    ours = result_of(await run_task(workflow, new_task(workflow, inputs), runtime))
    if ours.error and "failed" in theirs:
        return "fails in both", ours.error.message
    if ours.error or "failed" in theirs:
        return "DIFFERENT", f"only one fails: {ours.error or theirs['failed']}"
    for name, value in theirs["outputs"].items():
        if not same_json(ours.outputs.get(name), value):
            return (
                "DIFFERENT",
                (
                    f"{name} is {preview(ours.outputs.get(name), 300)}, "
                    f"and in Dify {preview(value, 300)}"
                ),
            )
    return "same outputs", ""


async def survey(folder: Path, python: str) -> None:
    side = Path(__file__).with_name("graphon_side.py")
    pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE, "limit": 2**24}
    process = await asyncio.create_subprocess_exec(python, "-P", side, **pipes)
    tally, files = Counter[str](), 0
    async with open_runtime(Settings(), FolderLibrary.beside(folder)) as bare:
        runtime = replace(bare, chat=ScriptedChat(_our_model))
        for file in map(read_platform_file, files_in(folder)):
            schemas = file.imported.workflow.inputs.values()
            needs_file = any(
                "default" not in one and one.get("type") == "object" for one in schemas
            )
            if needs_file or OUTSIDE & {node.type for node in file.imported.nodes}:
                continue
            files += 1
            engine = Engine(process, runtime)
            found = [await compare(file, n, engine, runtime) for n in range(len(TEXTS))]
            tally.update(verdict for verdict, _ in found)
            for verdict, why in dict(found).items():
                if why:
                    print(f"{file.path.name}: {verdict}: {why[:700]}")
    process.stdin.close()
    await process.wait()
    print(f"{files} files that need no service or file, {len(TEXTS)} inputs each: {dict(tally)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("python")
    asyncio.run(survey(**vars(parser.parse_args())))

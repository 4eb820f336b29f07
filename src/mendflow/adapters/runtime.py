"""Wires the adapters into a Runtime: the one place that knows them all."""

import os
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import Any

from mendflow.adapters.chat import LiteLlmChat
from mendflow.adapters.http_client import AiohttpClient
from mendflow.adapters.pacing import Booking, Pacer
from mendflow.adapters.retrieval import CollectionStore, FolderStore, Search
from mendflow.adapters.sandbox import Sandboxes
from mendflow.adapters.tools import open_tools
from mendflow.engine.ports import Library, Runtime
from mendflow.engine.secrets import Secrets
from mendflow.formats.workflow_file import read_workflow
from mendflow.model.base import BadInputError
from mendflow.model.failures import StepError
from mendflow.model.settings import Settings
from mendflow.model.workflow import Workflow


@asynccontextmanager
async def open_runtime(
    settings: Settings,
    library: Library,
    *,
    tools: Iterable[Callable[..., Any]] = (),
    collections: CollectionStore | None = None,
    booking: Booking | None = None,
) -> AsyncIterator[Runtime]:
    secrets = Secrets.from_environment(os.environ)
    async with (
        aclosing(AiohttpClient()) as http,
        aclosing(LiteLlmChat(settings)) as chat,
        aclosing(Sandboxes(settings)) as sandbox,
        open_tools(settings, secrets, tools) as toolbox,
    ):
        yield Runtime(
            http=http,
            chat=chat,
            limiter=Pacer(settings.models, booking),
            sandbox=sandbox,
            collections=Search(collections or local_collections(settings)),
            library=library,
            tools=toolbox,
            secrets=secrets,
        )


def local_collections(settings: Settings) -> FolderStore:
    return FolderStore(settings.data / "collections")


class FolderLibrary:
    """Finds `<name>.yaml` in the first of some folders that has it."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._found: dict[str, Workflow] = {}

    @classmethod
    def beside(cls, file: str | Path, library: str | Path | None = None) -> "FolderLibrary":
        if library and not Path(library).is_dir():
            raise BadInputError(f"{library}: no such folder; give a folder of workflow files")
        return cls([Path(file).parent, *([Path(library)] if library else [])])

    def path_of(self, name: str) -> Path | None:
        suffixes = ("yaml", "yml", "json")
        files = (folder / f"{name}.{suffix}" for folder in self._folders for suffix in suffixes)
        return next(filter(Path.is_file, files), None)

    async def find(self, name: str, version: int | None) -> tuple[Workflow, None]:
        if name not in self._found:
            path = self.path_of(name)
            if path is None:
                where = " or ".join(map(str, self._folders))
                fix = "put it there, or name its folder with --library"
                raise StepError("unknown_workflow", f"there is no {name}.yaml in {where}; {fix}")
            try:
                self._found[name] = read_workflow(path)
            except BadInputError as error:
                raise StepError("unknown_workflow", str(error)) from None
        return self._found[name], None

"""The workflows that `call` finds when a file runs with no broker."""

from collections.abc import Sequence
from pathlib import Path

from mendflow.formats.workflow_file import read_workflow
from mendflow.model.base import BadInputError
from mendflow.model.failures import StepError
from mendflow.model.workflow import Workflow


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

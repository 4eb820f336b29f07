"""Opens what `diagnose` and `repair` are given: a workflow of mendflow's, or a platform's file."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from mendflow.engine.secrets import MASK
from mendflow.formats.patching import diff_of
from mendflow.formats.platforms.conversion import UnconvertibleError
from mendflow.formats.platforms.files import PlatformFile, read_platform_file
from mendflow.formats.platforms.imported import Imported
from mendflow.formats.platforms.node_names import in_node_names
from mendflow.formats.platforms.origin import origin_of, source_of
from mendflow.formats.workflow_file import parse_workflow, read_source
from mendflow.model.base import BadInputError
from mendflow.model.diagnosis import Diagnosis
from mendflow.model.patch import Patch
from mendflow.model.workflow import Workflow


@dataclass(frozen=True)
class Opened:
    path: Path
    workflow: Workflow
    foreign: PlatformFile | None = field(default=None, repr=False)
    """Set if the file is a platform's own."""

    @cached_property
    def imported(self) -> Imported | None:
        """What the workflow was made from, now or by an earlier `import`."""
        if self.foreign:
            return self.foreign.imported
        origin = origin_of(self.workflow, self.path)
        return source_of(origin, self.path)[0] if origin else None

    def told(self, diagnosis: Diagnosis) -> Diagnosis:
        """The diagnosis in the names that this file's author knows."""
        if self.foreign is None:
            return diagnosis
        return in_node_names(diagnosis, self.foreign.imported.conversion)


def open_workflow(path: Path) -> Opened:
    try:
        return Opened(path, parse_workflow(read_source(path), str(path)))
    except BadInputError as not_ours:
        try:
            foreign = read_platform_file(path)
        except UnconvertibleError:
            raise
        except BadInputError:
            raise not_ours from None
    return Opened(path, foreign.imported.workflow, foreign)


def patched_file(file: PlatformFile, patch: Patch) -> tuple[str, str]:
    """The file's text with the patch, and a diff that shows no credential."""
    imported = file.imported
    document, _ = imported.written_back(patch.apply_to_data(imported.data))
    masks = dict.fromkeys(imported.credentials, MASK)
    before, after = (file.text_with(one, masks) for one in (imported.document, document))
    return file.text_with(document), diff_of(before, after, str(file.path))

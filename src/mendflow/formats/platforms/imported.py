"""A platform's document with the workflow that it converts to, and the way back."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property

from mendflow.formats.platforms.changes import changes_between, steps_in
from mendflow.formats.platforms.conversion import (
    MISSHAPEN,
    Conversion,
    InexpressibleError,
    NodeReport,
    Platform,
    Refusal,
    UnconvertibleError,
)
from mendflow.formats.platforms.credentials import markers_in, take_out
from mendflow.formats.platforms.needs import Need, needs_of
from mendflow.formats.platforms.salvage import made_valid
from mendflow.formats.platforms.secret_references import with_markers, with_references
from mendflow.model.base import Json
from mendflow.model.problems import listed
from mendflow.model.workflow import Workflow

# These say how mendflow runs and heals a workflow. A platform has no place for them.
_OURS = (
    "checks",
    "budget",
    "heal",
    "edits",
    "concurrency",
    "location",
    "schedules",
    "name",
    "goal",
)
_OURS_IN_A_STEP = ("checks", "needs", "effect", "description", "stream")


@dataclass(frozen=True)
class Imported:
    platform: Platform
    document: Json = field(repr=False)
    """With a marker in place of each credential."""
    credentials: Mapping[str, str] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, platform: Platform, document: Json) -> "Imported":
        with blaming_the_file(platform):
            return cls(platform, *take_out(document, platform.credentials(document)))

    @cached_property
    def conversion(self) -> Conversion:
        with blaming_the_file(self.platform):
            return made_valid(self.platform.convert(self.document))

    @cached_property
    def data(self) -> dict[str, Json]:
        """The workflow as plain data."""
        return dict(with_references(self.conversion.workflow, self.credentials))

    @cached_property
    def workflow(self) -> Workflow:
        return Workflow.model_validate(self.data)

    @property
    def needs(self) -> list[Need]:
        return needs_of(self.workflow, self.conversion)

    @property
    def nodes(self) -> list[NodeReport]:
        steps: dict[str, Json] = {i: step | {"steps": None} for i, step, _ in steps_in(self.data)}
        reports = []
        for node in self.conversion.nodes:
            own = [steps[step] for step in node.steps if step in steps]
            # A step that is given the secrets by name puts them in itself.
            own = [step for step in own if "secrets" not in step.get("with", ())]
            left = markers_in(own) & self.credentials.keys()
            if left and node.fidelity != "unsupported":
                wanted = listed((f"secrets.{name}" for name in sorted(left)), "and")
                why = f"a credential was taken out of its code; pass {wanted} in through `with`"
                node = replace(node, why="; ".join(filter(None, [node.why, why])))
                node = replace(node, fidelity="approximate") if node.fidelity == "exact" else node
            reports.append(node)
        return reports

    def written_back(self, edited: dict[str, Json]) -> tuple[Json, list[Refusal]]:
        """The document with these edits, and the settings that stay behind in mendflow.

        Raises InexpressibleError for an edit to what the workflow does.
        """
        before = self.conversion.workflow
        after = with_markers(edited, before, self.credentials)
        left = list(self._drop_ours(before, after))
        if not changes_between(before, after):
            return self.document, left
        try:
            with blaming_the_file(self.platform):
                document = self.platform.write_back(deepcopy(self.document), self.conversion, after)
            self._require_sound(replace(self, document=document))
        except UnconvertibleError as error:
            why = f"the edits make a file that {self.platform.title} could not run ({error})"
            raise InexpressibleError(Refusal("steps", why)) from error
        return document, left

    def round_trip(self, workflow: Workflow) -> Workflow:
        """The workflow as the platform would have it. Raises InexpressibleError if any is lost."""
        document, left = self.written_back(workflow.as_written())
        if left:
            raise InexpressibleError(*left)
        return replace(self, document=document).workflow

    def _drop_ours(self, before: dict[str, Json], after: dict[str, Json]) -> Iterator[Refusal]:
        old = {step_id: step for step_id, step, _ in steps_in(before)}
        pairs = [("", before, after)]
        pairs += [(f"steps.{i}.", old.get(i, {}), step) for i, step, _ in steps_in(after)]
        why = f"this is a setting of mendflow's, which {self.platform.title} is not given"
        for place, was, now in pairs:
            for name in _OURS_IN_A_STEP if place else _OURS:
                if was.get(name) != now.pop(name, None):
                    yield Refusal(place + name, why)
                now.update({name: was[name]} if name in was else {})

    def _require_sound(self, result: "Imported") -> None:
        broken = {node.id for node in self.conversion.nodes if node.fidelity == "unsupported"}
        for node in result.conversion.nodes:
            if node.fidelity == "unsupported" and node.id not in broken:
                raise UnconvertibleError(f"the node {node.node}: {node.why}")


@contextmanager
def blaming_the_file(platform: Platform) -> Iterator[None]:
    try:
        yield
    except MISSHAPEN as error:
        raise UnconvertibleError(
            f"a field is not as {platform.title} writes it ({type(error).__name__}: "
            f"{str(error)[:120]}); export the file again, and report this if it opens there"
        ) from error

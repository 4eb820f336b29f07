"""What healthy runs show of a workflow, so that its faults can be plausible ones."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from urllib.parse import urlsplit

from benchmarks.faults.corpus import Log, Subject, steps_of
from benchmarks.faults.injector.fault import Site
from benchmarks.faults.stage import MODEL_PROVIDER
from mendflow.engine.state import Execution, RunState
from mendflow.model.base import Json
from mendflow.model.identity import step_id


class Survey:
    def __init__(self, subject: Subject, logs: Sequence[Log]) -> None:
        self.subject = subject
        self.sites = [
            Site(name, step, (workflow, *place))
            for workflow, data in subject.files.items()
            for name, step, place in steps_of(data)
        ]
        outputs = {"kind": "outputs", "outputs": subject.files[subject.name]["outputs"]}
        self.outputs = Site(None, outputs, (subject.name,))
        self.inputs: list[dict[str, Json]] = []
        self.values: dict[str | None, list[Json]] = defaultdict(list)
        self.callers: dict[str, set[str]] = defaultdict(set)
        self._siblings: dict[str, set[str]] = {}
        for state in map(RunState.of, logs):
            self.inputs.append(state.admitted.task.inputs)
            for execution in state.executions.values():
                if execution.status == "succeeded":
                    self._note(execution)
        for record in records([self.inputs, list(self.values.values())]):
            for key, value in record.items():
                alike = {other for other, v in record.items() if shape(v) == shape(value)}
                self._siblings[key] = self._siblings.get(key, alike) & alike - {key}

    def siblings(self, key: str) -> list[str]:
        """The keys that always stand beside this one and hold the same type."""
        return sorted(self._siblings.get(key, ()))

    def lookalikes(self, name: str, reader: Site) -> list[str]:
        """The earlier steps that `reader` could read in place of `name` and get the same shape."""
        earlier = takewhile(lambda site: site is not reader, self.sites)
        return [
            site.name
            for site in earlier
            if site.name
            and site.name != name
            and site.kind != "switch"
            and reader.place[: len(site.place) - 2] == site.place[:-2]
            and reader.place[: len(site.place)] != site.place
            and self.shapes(site.name) & self.shapes(name)
        ]

    def shapes(self, name: str | None) -> set[str]:
        return {shape(value) for value in self.values[name]}

    def shapes_of_read(self, read: str) -> set[str]:
        """The shapes that a path such as `steps.order.body.items` had."""
        root, *keys = read.split(".")
        values = self.inputs if root == "inputs" else self.values[keys.pop(0)]
        for key in keys:
            values = [value[key] for value in values if isinstance(value, dict) and key in value]
        return set(map(shape, values))

    def _note(self, execution: Execution) -> None:
        name = step_id(execution.path)
        if all(site.name != name for site in self.sites):
            return  # An agent's turn.
        self.values[name].append(execution.value)
        request = execution.request
        if execution.kind == "tool":
            self.callers[request["use"]].add(name)
        elif execution.kind in ("llm", "agent"):
            self.callers[MODEL_PROVIDER].add(name)
        elif execution.kind == "http":
            url = urlsplit(request["url"])
            found = self.subject.world.route(request.get("method", "GET"), url.netloc + url.path)
            if found:
                self.callers[found[0].name].add(name)


def shape(value: Json) -> str:
    if isinstance(value, dict):
        return str({key: shape(item) for key, item in sorted(value.items())})
    return "number" if type(value) in (int, float) else type(value).__name__


def records(value: Json) -> Iterator[dict[str, Json]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from records(item)

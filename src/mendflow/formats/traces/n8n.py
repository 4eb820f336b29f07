"""An n8n execution: as its API gives it, its bare `data`, or as its database holds it."""

import re
from collections.abc import Iterator

from mendflow.formats.foreign_json import Part, Time, decoded, mapping, sequence
from mendflow.formats.traces.assembly import Paths, absorbed_by_holders, assemble, texts_in
from mendflow.formats.traces.flatted import unflatten
from mendflow.formats.traces.n8n_nodes import (
    STATUSES,
    Definition,
    N8n,
    NodeRun,
    StatusWord,
    failure_of,
    node_of_run,
    values_of,
)
from mendflow.model.base import Json
from mendflow.model.trace import RunStatus, Trace, TraceNode

_WHAT = "an n8n execution"
_MENTION = re.compile(r"""\$(?:\(|node\[|items\()\s*(["'`])(.{1,200}?)\1|\$node\.(\w+)""")


class _Workflow(N8n):
    name: str | None = None
    nodes: list[Definition] = []
    connections: dict[str, Json] = {}


class _Results(N8n):
    run_data: dict[str, list[NodeRun | None]] = {}
    error: Json = None
    last_node_executed: str | None = None


class _Execution(N8n):
    id: str | None = None
    workflow_id: str | None = None
    status: StatusWord = ""
    finished: bool = False
    started_at: Time | None = None
    stopped_at: Json = None


def is_execution(value: Json) -> bool:
    return _holds_results(value) or _holds_results(mapping(value).get("data"))


def _holds_results(value: Json) -> bool:
    if isinstance(value, str):
        return value.lstrip().startswith("[{") and '"resultData"' in value[:500]
    if isinstance(value, list):
        return bool(value) and isinstance(mapping(value[0]).get("resultData"), str)
    return bool(mapping(value).keys() & {"resultData", "runData"})


def trace_of_execution(part: Part, workflow_beside: Part | None) -> Trace:
    is_bare = _holds_results(part.value)
    execution = part.read(_Execution, _WHAT) if isinstance(part.value, dict) else _Execution()
    results = _results(part if is_bare else part.at("data"))
    written = decoded(mapping(part.value).get("workflowData"))
    source = Part((*part.place, "workflowData"), written) if written else workflow_beside
    workflow = source.read(_Workflow, "an n8n workflow") if source else _Workflow()
    _record_last_error(results, execution)
    nodes = absorbed_by_holders(list(_Nodes(results, workflow)))
    top = [node for node in nodes if node.parent is None]
    status = _status(execution, results)
    first = next(iter(sequence(top[0].output)), None) if top else None
    return assemble(
        "n8n",
        nodes,
        status,
        failure_of(results.error) if results.error else None,
        id=execution.id,
        workflow=workflow.name or execution.workflow_id,
        started_at=execution.started_at,
        inputs=mapping(first),
        outputs={"items": top[-1].output} if top and top[-1].status == "succeeded" else None,
    )


def _results(data: Part) -> _Results:
    data = Part(data.place, decoded(data.value))
    if isinstance(data.value, list):
        data = Part(data.place, unflatten(data))
    has_wrapper = "resultData" in mapping(data.value)
    return (data.at("resultData") if has_wrapper else data).read(_Results, _WHAT)


def _status(execution: _Execution, results: _Results) -> RunStatus | None:
    """The command line saves an execution that has ended as still `running`."""
    status = STATUSES.get(execution.status)
    if status and (status != "unfinished" or execution.status == "waiting"):
        return status
    if results.error:
        return "failed"
    if execution.finished:
        return "succeeded"
    return "unfinished" if execution.status and not execution.stopped_at else None


def _record_last_error(results: _Results, execution: _Execution) -> None:
    """Some errors are kept only for the execution, and not with the node that raised them."""
    runs = [run for some in results.run_data.values() for run in some if run]
    node = mapping(results.error).get("node")
    name = node if isinstance(node, str) else mapping(node).get("name", results.last_node_executed)
    if not results.error or not isinstance(name, str) or execution.status == "canceled":
        return
    own = results.run_data.setdefault(name, [])
    if own and own[-1] and (not own[-1].data or own[-1].execution_status != "success"):
        own[-1].error = own[-1].error or results.error
    elif not own:
        start = max((run.start_time for run in runs), default=0)
        own.append(NodeRun(start_time=start, error=results.error))


class _Nodes:
    def __init__(self, results: _Results, workflow: _Workflow) -> None:
        self._runs = results.run_data
        self._definitions = {node.name: node for node in workflow.nodes}
        self._connections = workflow.connections
        self._made: dict[str, dict[int, TraceNode]] = {name: {} for name in self._runs}
        # A switch's value is its choice; these are the nodes whose items it let through.
        self._passed_on: dict[str, list[str]] = {}
        self._last_main: TraceNode | None = None

    def __iter__(self) -> Iterator[TraceNode]:
        runs = [
            (name, number, run)
            for name, some in self._runs.items()
            for number, run in enumerate(some)
            if run
        ]
        has_indexes = all(run.execution_index is not None for _, _, run in runs)
        runs.sort(key=lambda one: (has_indexes and one[2].execution_index, one[2].start_time))
        paths = Paths()
        for name, number, run in runs:
            node = self._made[name][number] = self._node(name, run, paths.new(name))
            self._last_main = self._last_main if run.sub_connection else node
            yield node

    def _node(self, name: str, run: NodeRun, path: str) -> TraceNode:
        definition = self._definitions.get(name) or _quoted_definition(name, run)
        given: list[Json] = []
        sources: list[TraceNode] = []
        for source in filter(None, run.source):
            made, number = self._made.get(source.previous_node, {}), source.previous_node_run or 0
            if number in made and (earlier := self._runs[source.previous_node][number]):
                sources.append(made[number])
                outputs = dict(enumerate(earlier.outputs))
                given += values_of(outputs.get(source.previous_node_output, []))
        node = node_of_run(run, definition, path, given)
        if run.sub_connection:
            holder = next(iter(sources), None) or self._consumer(name) or self._last_main
            return node.model_copy(update={"parent": holder and holder.path})
        makers = [maker for one in sources for maker in self._passed_on.get(one.path, [one.path])]
        if node.kind == "switch":
            self._passed_on[path] = makers
        mentions = (
            self._latest(found[2] or found[3])
            for text in texts_in(definition.parameters)
            for found in _MENTION.finditer(text)
        )
        reads = [one.path for one in (*sources, *mentions) if one] + makers
        return node.model_copy(update={"reads": list(dict.fromkeys(reads))})

    def _latest(self, name: str) -> TraceNode | None:
        return next(reversed(self._made.get(name, {}).values()), None)

    def _consumer(self, name: str) -> TraceNode | None:
        """A sub-node's connection points at the node that uses it."""
        return next(filter(None, map(self._latest, texts_in(self._connections.get(name)))), None)


def _quoted_definition(name: str, run: NodeRun) -> Definition:
    """An error holds a copy of the node that raised it."""
    node = mapping(mapping(run.error).get("node"))
    if node.get("name") != name:
        return Definition(name=name)
    parameters = mapping(node.get("parameters"))
    return Definition(name=name, type=str(node.get("type", "")), parameters=parameters)

"""The Dify and Coze runs of the AgentFail data set, which keep only each node's values.

A record's labels are never read. That it has them says that its run went wrong.
"""

from mendflow.formats.foreign_json import Part, decoded, mapping, sequence
from mendflow.formats.traces.assembly import count
from mendflow.formats.traces.coze import NodeResult, trace_of_results
from mendflow.formats.traces.dify_nodes import Row
from mendflow.formats.traces.dify_runs import Summary, trace_of_rows
from mendflow.model.base import Json
from mendflow.model.failures import Failure
from mendflow.model.trace import Trace

_WHAT = "an AgentFail record"
_WRONG = Failure(type="check", message="the run is marked as a failure")
# No node's type is recorded, so it is told from the names of the node's values.
_DIFY_TYPES = {
    "start": {"sys.workflow_run_id"},
    "question-classifier": {"class_name"},
    "parameter-extractor": {"__is_success"},
    "llm": {"text", "usage"},
    "tool": {"text", "json", "files"},
    "http-request": {"status_code", "body"},
    "if-else": {"selected_case_id"},
    "knowledge-retrieval": {"query", "result"},
    "answer": {"answer", "files"},
}
_COZE_TYPES = {
    "Dataset": {"outputList"},
    "If": {"branches"},
    "Http": {"statusCode"},
    "Intent": {"classificationId"},
    "LLM": {"reasoning_content"},
}


def is_record(value: Json) -> bool:
    if isinstance(mapping(value).get("traj"), dict):
        return True
    firsts = [next(iter(sequence(steps)), None) for steps in mapping(value).values()]
    return bool(firsts) and all(_is_dify_step(one) or _is_coze_step(one) for one in firsts)


def _is_dify_step(step: Json) -> bool:
    return [bool(mapping(v).keys() & {"inputs", "outputs"}) for v in mapping(step).values()] == [
        True
    ]


def _is_coze_step(step: Json) -> bool:
    return len(sequence(step)) >= 5 and isinstance(step[2], str)


def traces_of_record(record: Part) -> list[Trace]:
    runs = record.at("traj") if "traj" in record.value else record
    error = _WRONG if record.value.keys() & {"evaluation", "location_evaluation"} else None
    return [_trace(runs.at(run), run, error) for run in mapping(runs.value)]


def _trace(run: Part, run_id: str, error: Failure | None) -> Trace:
    steps = [run.at(index) for index in range(len(sequence(run.value)))]
    if not steps:
        raise run.fault(_WHAT, "a run must be a list of steps")
    if isinstance(steps[0].value, list):
        results = sorted(map(_coze_result, steps), key=lambda pair: pair[0])
        ordered = [result for _, result in results]
        return trace_of_results(ordered, "failed" if error else None, error, id=run_id)
    trace = trace_of_rows([_dify_row(step) for step in steps], Summary(id=run_id))
    if error and trace.status != "failed":
        return trace.model_copy(update={"status": "failed", "error": error})
    return trace


def _dify_row(step: Part) -> Row:
    if len(mapping(step.value)) != 1:
        raise step.fault(_WHAT, "a step must be {node id: {inputs, outputs}}")
    [(node_id, values)] = step.value.items()
    fields = mapping(values)
    node_type = _type(_DIFY_TYPES, fields.get("inputs"), fields.get("outputs"))
    row = {"node_id": node_id, "node_type": node_type} | fields
    if mapping(decoded(fields.get("outputs"))).keys() >= {"error_message", "error_type"}:
        row.setdefault("status", "exception")
    return Part(step.place, row).read(Row, _WHAT)


def _coze_result(step: Part) -> tuple[tuple[int, str], NodeResult]:
    """Ids of executions grow with time, so they give the order."""
    if not _is_coze_step(step.value):
        raise step.fault(_WHAT, "a step must be [execution id, node id, title, input, output]")
    execution, node_id, title, given, value, *text = step.value
    fields = {
        "nodeId": node_id,
        "NodeName": title,
        "NodeType": _type(_COZE_TYPES, given, value),
        "input": given,
        "output": value,
        "raw_output": next(iter(text), None),
    }
    order = (len(str(execution)), str(execution)) if count(execution) else (0, "")
    return order, Part(step.place, fields).read(NodeResult, _WHAT)


def _type(signs: dict[str, set[str]], given: Json, value: Json) -> str:
    names = mapping(decoded(given)).keys() | mapping(decoded(value)).keys()
    return next((node_type for node_type, needed in signs.items() if needed <= names), "")

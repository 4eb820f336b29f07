"""A CSV cell `42` is met by the number and by the text, and every reader of a run must agree."""

from mendflow.diagnosis import diagnose, trace_of
from mendflow.formats.cases import Case
from mendflow.local import result_of, run_task, task_for
from mendflow.repair.outcomes import Outcome, Past
from tests.support.running import runtime_with, workflow_of

ORDERS = """
inputs: {order: {type: object}}
outputs:
  code: ${{ inputs.order.code }}
  total: ${{ steps.total }}
steps:
  total: {kind: set, value: "${{ inputs.order.net - inputs.order.tax }}"}
"""


def task(code, net, tax):
    inputs = {"order": {"code": str(code), "net": net, "tax": tax}}
    case = Case(inputs, {"code": code, "total": net + tax}, "a row", {"code": str(code)})
    return task_for(workflow_of(ORDERS), case)


async def test_a_run_that_met_a_cell_as_text_is_diagnosed_as_healthy():
    workflow = workflow_of(ORDERS)
    async with runtime_with() as runtime:
        log = await run_task(workflow, task(42, 10, 0), runtime)
    assert result_of(log).status == "succeeded"
    assert diagnose(trace_of(log, workflow)).cause is None


async def test_a_repair_does_not_count_an_output_that_met_a_cell_as_text_as_wrong():
    failing = task(43, 20, 3)
    async with runtime_with() as runtime:
        log = await run_task(workflow_of(ORDERS), failing, runtime)
    assert Outcome(failing, log, Past([])).mismatched == ["total"]

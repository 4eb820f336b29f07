import pytest

from tests.support.diagnosing import runs_of, verdict

DESK = """
inputs:
  refund: {type: boolean}
  answer: {type: object}
steps:
  order: {kind: tool, use: fetch, effect: read, with: {answer: "${{ inputs.answer.text }}"}}
  route:
    kind: switch
    cases:
      pay: inputs.refund and steps.order.total <= 100
"""


@pytest.mark.parametrize("changed", ["amount", "grand_total"])
async def test_a_run_that_never_read_the_renamed_field_does_not_hide_the_rename(changed):
    def fetch(answer: str) -> dict:
        return {"id": "A", {"old": "total", "new": changed}[answer]: 20.5}

    def case(refund, shape):
        return {"refund": refund, "answer": {"text": shape}}

    cases = [*[case(True, "old")] * 4, case(False, "new"), case(True, "new")]
    runs = await runs_of(DESK, *cases, tools=[fetch])
    assert verdict(runs.diagnosis()) == ("order", "interface_mismatch")

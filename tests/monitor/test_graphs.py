from mendflow.optimization.graphs import Outline
from tests.support.running import run_yaml, workflow_of

BRANCHING = """
inputs: {n: {type: integer}}
steps:
  last: {kind: set, value: "${{ [steps.left, first(steps.right)] }}"}
  root: {kind: set, value: abc}
  left: {kind: set, value: "${{ steps.root }}"}
  route: {kind: switch, cases: {go: "inputs.n > 0 and steps.root != ''"}}
  right: {kind: set, after: [route.go], value: 1}
"""


async def realized(text, inputs=None):
    ran = await run_yaml(text, inputs)
    assert ran.outputs is not None
    return Outline(ran.workflow).realized(ran.state)


def test_the_written_graph_has_every_step_once():
    written = Outline(workflow_of(BRANCHING)).written()
    assert (written.nodes, written.edges, written.depth, written.width) == (5, 5, 4, 2)


async def test_a_skipped_branch_is_no_part_of_the_realized_graph():
    long, short = await realized(BRANCHING, {"n": 1}), await realized(BRANCHING, {"n": 0})
    assert (long.nodes, long.depth, short.nodes, short.depth) == (5, 4, 4, 3)
    assert short.communication_bytes == 3 * len('"abc"')
    assert short.shape != long.shape == (await realized(BRANCHING, {"n": 2})).shape


async def test_a_map_widens_and_a_loop_deepens():
    inner = "steps: {a: {kind: set, value: 1}, b: {kind: set, after: a, value: 2}}"
    mapped = await realized(f"steps: {{m: {{kind: map, over: [1, 2, 3], {inner}}}}}")
    looped = await realized(f"steps: {{l: {{kind: loop, state: {{}}, max: 3, {inner}}}}}")
    assert (mapped.nodes, mapped.depth, mapped.width) == (6, 2, 3)
    assert (looped.nodes, looped.depth, looped.width) == (6, 6, 1)


async def test_the_critical_path_is_the_slowest_chain_and_not_the_deepest():
    ran = await run_yaml(BRANCHING, {"n": 1})
    state = ran.state
    for path, seconds in {"root": 1, "left": 7, "route": 2, "right": 2, "last": 1}.items():
        state.executions[path].started_at, state.executions[path].ended_at = 0, seconds
    assert Outline(ran.workflow).realized(state).critical_path_seconds == 9

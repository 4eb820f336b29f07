"""What each block's expressions could see in a recorded run, so that others can be tried there."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum

from mendflow.engine.secrets import MASKS
from mendflow.engine.state import Execution
from mendflow.model.base import Json
from mendflow.model.expressions import Expression, ExpressionError, Lookup, Skipped
from mendflow.model.graph import Block, Node, compile_workflow
from mendflow.model.inputs import defaults_of
from mendflow.model.workflow import Workflow
from mendflow.repair.outcomes import Outcome

_FIRST_ROUNDS = 24

Names = dict[str, object]


class NoValue(Enum):
    ERROR = "the expression fails"
    SKIPPED = "it reads a skipped step"
    UNKNOWN = "it reads a step that has no value on record"


class _NotOnRecordError(Exception):
    pass


def value_of(expression: Expression, names: Names) -> Json:
    """The expression's value, or a `NoValue`."""
    try:
        return expression.evaluate(names)
    except ExpressionError:
        return NoValue.ERROR
    except Skipped:
        return NoValue.SKIPPED
    except _NotOnRecordError:
        return NoValue.UNKNOWN


def answer_of(execution: Execution | None) -> Json:
    """What a step answered before any `reshape`, even if that missed a check."""
    attempts = execution.attempts if execution else []
    return next((one.value for one in reversed(attempts) if one.answered), NoValue.UNKNOWN)


@dataclass(eq=False)
class Round:
    """One pass through one block, in one case."""

    workflow: str
    block: str | None
    case: int
    outcome: Outcome
    prefixes: dict[str, str]
    """For each step in sight, the start of its path."""
    names: Names = field(default_factory=dict)
    ending: Names | None = None
    """In a loop, the names once `next` has been applied."""

    def execution(self, step: str) -> Execution | None:
        return self.outcome.executions.get(self.prefixes.get(step, "") + step)

    def value(self, step: str) -> Json:
        execution = self.execution(step)
        if execution and execution.has_value:
            return execution.value
        if execution and (execution.status == "skipped" or execution.handled):
            raise Skipped(step)
        raise _NotOnRecordError

    def error(self, step: str) -> Json:
        failure = execution.failure if (execution := self.execution(step)) else None
        return failure.as_error().model_dump() if failure else None


def rounds_of(
    workflows: Mapping[str, Workflow], main: str, case: int, outcome: Outcome
) -> Iterator[Round]:
    def enter(name: str, inputs: Json, prefix: str) -> Iterator[Round]:
        outside = Round(name, None, case, outcome, {}, {"inputs": inputs, "secrets": MASKS})
        block = compile_workflow(workflows[name]).block
        yield from within(_inner(outside, None, block, prefix, {}), block)

    def within(round_: Round, block: Block) -> Iterator[Round]:
        yield round_
        for node in block.nodes.values():
            execution = round_.execution(node.id)
            if execution is None or not execution.attempts:
                continue
            request = execution.request
            if node.inner:
                for inner in _rounds_inside(round_, node, execution):
                    yield from within(inner, node.inner)
            elif node.step.kind == "call" and request["workflow"] in workflows:
                defaults = defaults_of(workflows[request["workflow"]])
                given = request["with"] if isinstance(request["with"], dict) else {}
                yield from enter(request["workflow"], defaults | given, f"{execution.path}.")

    return enter(main, outcome.task.inputs, "")


def _inner(outer: Round, owner: str | None, block: Block, prefix: str, names: Names) -> Round:
    prefixes = outer.prefixes | dict.fromkeys(block.nodes, prefix)
    inner = Round(outer.workflow, owner, outer.case, outer.outcome, prefixes)
    inner.names = (
        outer.names | names | {"steps": Lookup(inner.value), "errors": Lookup(inner.error)}
    )
    return inner


def _rounds_inside(outer: Round, node: Node, execution: Execution) -> Iterator[Round]:
    """The first few rounds, and the one that failed."""
    assert node.inner is not None
    failed_at = (execution.failure and execution.failure.step) or ""
    if node.step.kind == "map":
        items = execution.request["over"]
        for index, item in enumerate(items if isinstance(items, list) else []):
            prefix = f"{execution.path}[{index}]."
            if index < _FIRST_ROUNDS or failed_at.startswith(prefix):
                yield _inner(outer, node.id, node.inner, prefix, {"item": item, "index": index})
        return
    state, rounds = execution.request["state"], execution.request["max"]
    for index in range(rounds if isinstance(rounds, int) and isinstance(state, dict) else 0):
        prefix = f"{execution.path}[{index}]."
        inner = _inner(outer, node.id, node.inner, prefix, {"state": state, "index": index})
        with suppress(ExpressionError, Skipped, _NotOnRecordError, TypeError):
            state = state | node.templates["next"].render(inner.names)
            inner.ending = inner.names | {"state": state}
        if index < _FIRST_ROUNDS or failed_at.startswith(prefix):
            yield inner
        if inner.ending is None or any(
            value_of(until, inner.ending) for until in node.conditions.get("until", ())
        ):
            return

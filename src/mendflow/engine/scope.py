"""What one round of a block can see: names for its expressions, and the edges taken."""

from collections.abc import Mapping

from mendflow.engine.budget import Ledger
from mendflow.engine.context import RunContext, UnknownValueError
from mendflow.engine.state import Execution
from mendflow.model.base import Json
from mendflow.model.expressions import Expression, ExpressionError, Lookup, Skipped, Template
from mendflow.model.failures import StepError
from mendflow.model.graph import Block, Edge, Node
from mendflow.model.steps import AnyOf
from mendflow.model.values import UnfitValueError, as_json

Names = Mapping[str, object]


class Scope:
    def __init__(
        self,
        run: RunContext,
        block: Block,
        prefix: str,
        names: Names,
        ledger: Ledger,
        *,
        outer: "Scope | None" = None,
        call_depth: int = 0,
    ) -> None:
        self.run = run
        self.block = block
        self.prefix = prefix
        self.ledger = ledger
        self.call_depth = call_depth
        self._outer = outer
        self.names: dict[str, object] = {
            **(outer.names if outer else {"secrets": Lookup(run.runtime.secrets.lookup)}),
            **names,
            "steps": Lookup(self.value_of),
            "errors": Lookup(self._error_of),
        }

    def value_of(self, step: str) -> Json:
        execution = self._execution(step)
        if execution.has_value:
            return execution.value
        if execution.status in ("held", "unknown"):
            raise UnknownValueError(f"it reads {step}, whose value is unknown")
        raise Skipped(step)

    def why_skipped(self, node: Node) -> str | None:
        """None if the step's `after` is met."""
        taken = [self._is_taken(edge) for edge in node.edges]
        if isinstance(node.step.after, AnyOf):
            met, missed = True in taken, set(taken) == {False}
        else:
            met, missed = all(taken), False in taken
        if met:
            return None
        if not missed:
            raise UnknownValueError("it is unknown whether its edges are taken")
        edges = [edge for edge, one in zip(node.edges, taken, strict=True) if one is False]
        return "not taken: " + ", ".join(map(str, edges))

    def follows_held_effect(self, node: Node) -> bool:
        return any(self._execution(edge.step).path in self.run.assumed for edge in node.edges)

    def _is_taken(self, edge: Edge) -> bool | None:
        source = self._execution(edge.step)
        if source.status == "unknown":
            return None
        if source.status == "held":
            return edge.case is None
        if edge.case == "error":
            return source.handled == "branch"
        if not source.has_value:
            return False
        if source.kind == "approval":
            approved = isinstance(source.value, dict) and bool(source.value.get("approved"))
            return approved == (edge.case != "rejected")
        return edge.case is None or bool(edge.case == source.value)

    def _error_of(self, step: str) -> Json:
        execution = self._execution(step)
        if execution.status in ("held", "unknown"):
            raise UnknownValueError(f"it is unknown whether {step} fails")
        return execution.failure.as_error().model_dump() if execution.failure else None

    def _execution(self, step: str) -> Execution:
        scope = self
        while step not in scope.block.nodes and scope._outer:
            scope = scope._outer
        return self.run.state.executions[scope.prefix + step]


def evaluate(formula: Template | Expression, names: Names, *place: str | int) -> Json:
    """Evaluate a field, and turn a fault in it into the failure of a step."""
    try:
        return formula.render(names) if isinstance(formula, Template) else formula.evaluate(names)
    except ExpressionError as error:
        where = [*place, *error.place]
        message = f"{'.'.join(map(str, where))}: {error.message}"
        raise StepError("expression", message, details={**error.details, "place": where}) from None


def admit_value(value: object, what: str) -> Json:
    try:
        return as_json(value)
    except UnfitValueError as error:
        raise StepError("value_limit", f"{what}: {error}", outcome="failed") from None


def read_skipped(what: str, skipped: Skipped) -> StepError:
    return StepError(
        "skipped_step",
        f"{what} reads steps.{skipped.step}, which was skipped; "
        f"give it a default, as in first(steps.{skipped.step}, '')",
        details={"skipped": skipped.step},
    )

"""What a node can read from where it stands, and the steps that it becomes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, TypeAlias

from mendflow.formats.dify.graph import ON_FAILURE, ONWARD, Edge, Flow, Node
from mendflow.formats.dify.values import REFERENCE, Pieces, Value, first_of, template_of
from mendflow.formats.foreign_json import sequence
from mendflow.formats.platforms import Fidelity, UnsupportedError, key_of
from mendflow.model.base import Json
from mendflow.model.expressions import marked
from mendflow.model.problems import KeyPath

if TYPE_CHECKING:
    from mendflow.formats.dify.app import App

Variable: TypeAlias = tuple[str, str]
Form: TypeAlias = Callable[[Value], Value]


@dataclass(eq=False)
class Block:
    """The app's top level, or the inside of an iteration or a loop."""

    app: "App"
    flow: Flow
    holder: "Draft | None" = None
    drafts: dict[str, "Draft"] = field(default_factory=dict)
    steps: dict[str, Json] = field(default_factory=dict)
    given: dict[Variable, Value] = field(default_factory=dict)
    """The item and its index, or the variables that a loop carries from round to round."""
    given_to_inner: dict[Variable, Value] = field(default_factory=dict)
    """The same for inner blocks, whose own `item` and `state` hide these."""
    gate: str | None = None
    """The edge that the whole block waits for."""

    def end(self) -> "Reader":
        return Reader(self, None)


@dataclass(eq=False)
class Reader:
    """A place from which variables are read: at a node, or at the end of its block."""

    block: Block
    place: Node | None
    caveats: list[str] = field(default_factory=list)

    @property
    def app(self) -> "App":
        return self.block.app

    def read(self, selector: Json) -> Value | None:
        """None if no run has this variable here."""
        value = self.find(selector)
        self.caveats += [value.caveat] if value and value.caveat else []
        return value

    def find(self, selector: Json) -> Value | None:
        parts = [str(part) for part in sequence(selector)]
        if len(parts) < 2:
            return None
        if parts[1].startswith("sys."):
            parts = [*parts[1].split("."), *parts[2:]]
        value = self._variable((parts[0], parts[1]), nested=False) or self.app.outer(parts)
        for key in parts[3 if parts[0] == "rag" else 2 :]:
            value = value and value.at(key)
        return value

    def need(self, selector: Json) -> Value:
        """Where Dify fails on a missing variable, as a step does that reads a skipped one."""
        if value := self.read(selector) or self.dangling(selector, ...):
            return replace(value, skippable=False, exists=None)
        raise UnsupportedError("one of its variables was never chosen, so Dify fails too")

    def optional(self, selector: Json) -> Value:
        value = self.read(selector) or self.dangling(selector, None)
        return value.otherwise() if value else Value("None", "any", nullable=True)

    def dangling(self, selector: Json, stand_in: Json) -> Value | None:
        """A variable that nothing gives, read from a step of its own, so that it can be repaired.

        That step holds what Dify reads in its place. Where Dify fails (`...`), it holds what the
        node named does give, so the error lists that.
        """
        parts, owner = [str(part) for part in sequence(selector)], self._owner()
        if len(parts) < 2 or owner is None:
            return None
        siblings = self._given_by(parts[0]) if stand_in is ... else {}
        value = {name: marked(one.otherwise().source) for name, one in siblings.items()}
        value |= {} if stand_in is ... else {parts[1]: stand_in}
        holder = self._add_set(owner, "missing", value)
        owner.lost |= {key_of(holder, name): [parts[0], name] for name in siblings}
        owner.lost[key_of(holder, parts[1])] = parts
        owner.remarks.append(f"it reads {'.'.join(parts)}, which nothing before it gives")
        kind = "string" if isinstance(stand_in, str) else "any"
        return Value(key_of(holder, parts[1]), kind, nullable=kind == "any")

    def _owner(self) -> "Draft | None":
        return self.block.holder

    def _add_set(self, owner: "Draft", role: str, value: Json) -> str:
        step_id = owner.helper_id(role)
        self.block.steps[step_id] = {"kind": "set", "value": value}
        return f"steps.{step_id}"

    def _given_by(self, node_id: str) -> dict[str, Value]:
        source = self.app.drafts.get(node_id)
        values = {name: self.find([node_id, name]) for name in (source.outputs if source else ())}
        return {name: value for name, value in values.items() if value and not value.caveat}

    def pieces(self, text: Json, form: Form = Value.text, *, strict: bool = False) -> Pieces:
        parts = REFERENCE.split("" if text is None else str(text))
        return [
            self.piece(part, form, strict=strict) if number % 2 else part
            for number, part in enumerate(parts)
        ]

    def piece(self, name: str, form: Form, *, strict: bool) -> str | Value:
        if strict:
            return form(self.need(name.split(".")))
        value = self.read(name.split("."))
        # Dify writes the name of a variable that it does not have.
        if value is None:
            return self.dangling(name.split("."), name) or name
        written = form(value)
        if written.skippable or written.exists:
            written = replace(written, source=written.string(), kind="string")
        return written.otherwise(name)

    def text(self, text: Json, form: Form = Value.text, *, strict: bool = False) -> str:
        return template_of(self.pieces(text, form, strict=strict))

    def surely_has(self, draft: "Draft", handle: str | None = None) -> bool:
        if self.place is None and self.block.gate:
            return False
        return self.block.flow.implies(self.place, draft.node.id, handle)

    def _variable(self, variable: Variable, *, nested: bool) -> Value | None:
        source = self.block.drafts.get(variable[0])
        if source and not self._sees(source):
            return None
        assigned = []
        for writer in reversed(self.block.drafts.values()):
            if variable in writer.writes and self._sees_write(writer, variable):
                assigned.append(writer.writes[variable])
                if self.surely_has(writer):
                    return first_of(assigned)
        first = self._first_value(variable, source, nested=nested)
        return first_of([*assigned, first]) if first and assigned else first

    def _first_value(
        self, variable: Variable, source: "Draft | None", *, nested: bool
    ) -> Value | None:
        block = self.block
        if source:
            value = source.output(variable[1])
            handle = ONWARD if ON_FAILURE in source.node.handles else None
            if value is None or not value.source.count("steps."):
                return value
            return replace(value, skippable=not self.surely_has(source, handle))
        if variable in block.given:
            return (block.given_to_inner if nested else block.given)[variable]
        if block.holder:
            return block.holder._variable(variable, nested=True)
        return self.app.outer(list(variable))

    def _sees(self, other: "Draft") -> bool:
        """Drafts are made in an order that every edge respects, so waiting makes no cycle."""
        return other.node is not self.place

    def _sees_write(self, writer: "Draft", variable: Variable) -> bool:
        flow, place = self.block.flow, self.place
        if place is None or flow.precedes(writer.node.id, place.id):
            return True
        # Nodes that assign side by side take turns, so that no change is lost.
        return (
            variable in self.app.assigned_by(place)
            and self.app.rank[writer.node.id] < self.app.rank[place.id]
            and not flow.exclude_each_other(place, writer.node)
        )


@dataclass(eq=False)
class Draft(Reader):
    """One node on its way to being steps."""

    id: str = ""
    """That of its main step."""
    after: Json = None
    steps: dict[str, Json] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)
    """The role of each helper step, by its id."""
    outputs: dict[str, Value] = field(default_factory=dict)
    any_output: Callable[[str], Value] | None = None
    """For a node whose outputs the file does not list."""
    exits: dict[str, str | None] = field(default_factory=dict)
    """The edge for each handle; None where there is no step to wait for."""
    writes: dict[Variable, Value] = field(default_factory=dict)
    answer: Value | None = None
    files: list[Value] = field(default_factory=list)
    """Those that its answer shows."""
    results: dict[str, Value] = field(default_factory=dict)
    fidelity: Fidelity = "exact"
    remarks: list[str] = field(default_factory=list)
    """What its author should know, though it works as in Dify."""
    lost: dict[str, list[str]] = field(default_factory=dict)
    """The selector that each read of a `missing` step stands for."""
    inner: Block | None = None
    messages: list[KeyPath] = field(default_factory=list)
    """Where in the node each of its step's messages is written."""
    placeholders: dict[str, str] = field(default_factory=dict)
    """Dify's spelling of expressions that are no variable, such as the context."""

    @property
    def node(self) -> Node:
        assert self.place is not None
        return self.place

    @property
    def data(self) -> dict[str, Json]:
        return self.node.data

    @property
    def own(self) -> str:
        return f"steps.{self.id}"

    @property
    def edges(self) -> list[Edge]:
        return self.block.flow.incoming[self.node.id]

    def output(self, name: str) -> Value | None:
        return self.outputs.get(name) or (self.any_output(name) if self.any_output else None)

    def add(self, kind: str, fields: dict[str, Json]) -> None:
        self.steps[self.id] = _step(kind, self.after, fields)
        self.exits.setdefault(ONWARD, self.id)

    def add_before(self, role: str, kind: str, fields: dict[str, Json]) -> str:
        """Add a step that the main one reads, and return the expression that does so."""
        step_id = self.helper_id(role)
        self.steps[step_id] = _step(kind, self.after, fields)
        return f"steps.{step_id}"

    def add_after(self, role: str, kind: str, fields: dict[str, Json]) -> str:
        """Add a step that reads the main one, and so is skipped with it. Returns its id."""
        step_id = self.helper_id(role)
        self.steps[step_id] = _step(kind, None, fields)
        self.exits[ONWARD] = step_id
        return step_id

    def _owner(self) -> "Draft":
        return self

    def _add_set(self, owner: "Draft", role: str, value: Json) -> str:
        return self.add_before(role, "set", {"value": value})

    def helper_id(self, role: str) -> str:
        step_id = self.app.ids.new(f"{self.id[:36]}_{role}")
        self.roles[step_id] = role
        return step_id


def _step(kind: str, after: Json, fields: dict[str, Json]) -> dict[str, Json]:
    given = {name: value for name, value in fields.items() if value is not None or name == "value"}
    return {"kind": kind} | ({"after": after} if after else {}) | given

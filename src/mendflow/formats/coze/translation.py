"""The state of one canvas's conversion, and what a node's converter sees of it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from mendflow.formats.coze.canvas import START, Graph, Node, refusal
from mendflow.formats.coze.shapes import Shape, converted, json_schema, shape_of
from mendflow.formats.coze.values import NULL, Value, first_of, text_of
from mendflow.formats.foreign_json import mapping, records, sequence
from mendflow.formats.platforms import Fidelity, StepIds, key_of
from mendflow.model.base import Json

Step = dict[str, Json]
# A loop's id or the kind of a global variable, and the variable's name.
Variable = tuple[str, str]

OUTPUT = "block-output"
PLACEHOLDER = re.compile(r"\{\{\s*+([^{}]++)\}\}")
_PATH_PART = re.compile(r"\[(\d{1,9})\]|([^.\[\]]+)")
_PARAMETER = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


@dataclass
class Built:
    """What became of one node."""

    id: str
    """Its main step's."""
    steps: dict[str, Step] = field(default_factory=dict)
    fields: dict[str, Value] = field(default_factory=dict)
    """Its outputs, as other nodes read them."""
    rest: Value | None = None
    """The mapping that holds any output it does not declare."""
    edges: dict[str, str] = field(default_factory=dict)
    """By port."""
    assigns: dict[Variable, Value] = field(default_factory=dict)
    inside: dict[str, Value] = field(default_factory=dict)
    """The items and the index, for the nodes of its body."""
    carries: dict[Variable, Value] = field(default_factory=dict)
    """The variables in its state, as they are when a round begins."""
    inner: list[str] = field(default_factory=list)
    """The ids of its own steps that stand inside a block."""
    opening: list[str] = field(default_factory=list)
    """The ids of the steps that wait for its edges."""
    beginning: str = ""
    fidelity: Fidelity = "exact"
    reasons: list[str] = field(default_factory=list)
    is_done: bool = False

    @property
    def main(self) -> Step:
        return self.steps[self.id]


class Translation:
    def __init__(
        self, graph: Graph, convert_node: Callable[["Site"], None], *, is_selection: bool
    ) -> None:
        self.graph = graph
        self.is_selection = is_selection
        self.nodes = {node.id: node for node in graph.walk()}
        self.ids = StepIds()
        self.built: dict[Node, Built] = {}
        self.inputs: dict[str, Json] = {}
        self.steps: dict[str, Step] = {}
        self.notes: list[str] = []
        self.outputs: dict[str, Json] = {}
        self.outside: dict[Variable, Value] = {}
        """The inputs that stand for global variables, and for nodes that were not copied."""
        self.assigners: dict[Variable, list[Node]] = defaultdict(list)
        self.faults: list[str] = []
        self._convert_node = convert_node

    def graph_of(self, node: Node) -> Graph:
        return node.holder.body if node.holder and node.holder.body else self.graph

    def build(self, node: Node, reader: Node | None = None) -> Built:
        if node not in self.built:
            self.built[node] = built = Built(self.ids.new(node.title, f"node {node.id}"))
            self._convert_node(Site(self, node, built))
            built.is_done = True
            for variable in built.assigns:
                self.assigners[variable].append(node)
        if not self.built[node].is_done:
            raise refusal(f"{reader or node}: it reads {node}, which runs after it")
        return self.built[node]

    def input_for(self, variable: Variable, declared: Json, description: str) -> Value:
        if variable not in self.outside:
            name = variable[1]
            while name in self.inputs:
                name += "_"
            schema = json_schema(declared, nullable=True)
            self.inputs[name] = schema | {"description": description, "default": None}
            value = Value(key_of("inputs", name), shape_of(declared), nullable=True)
            self.outside[variable] = value
        return self.outside[variable]


@dataclass
class Site:
    """Where a value is read: in a node, or with `is_round_end` after the nodes of its body."""

    translation: Translation
    node: Node
    built: Built
    is_round_end: bool = False

    def add(self, role: str, step: Step) -> str:
        """A helper step of this node."""
        step_id = self.translation.ids.new(f"{self.built.id[:36]} {role}")
        self.built.steps[step_id] = step
        return step_id

    def put(self, step: Step) -> Value:
        """The node's main step."""
        self.built.steps[self.built.id] = step
        return Value(f"steps.{self.built.id}")

    def differs(self, how: str, fidelity: Fidelity = "approximate") -> None:
        if how not in self.built.reasons:
            self.built.reasons.append(how)
        if self.built.fidelity in ("exact", "approximate"):
            self.built.fidelity = fidelity

    def fault(self, cause: str) -> Value:
        self.translation.faults.append(f"{self.node}: {cause}")
        return NULL

    def parameters(self) -> dict[str, Value]:
        found = self.named(self.node.inputs.get("inputParameters"))
        for name in found:
            if not _PARAMETER.fullmatch(name):
                self.fault(f"the parameter {name!r} must be a letter, then letters, digits or _")
        return found

    def named(self, parameters: Json) -> dict[str, Value]:
        pairs = ((str(one.get("name") or ""), one.get("input")) for one in records(parameters))
        return {name: self.value(given, name) for name, given in pairs if given}

    def arguments(self) -> dict[str, Json]:
        return Value.holding({n: one.filled() for n, one in self.parameters().items()}).written  # type: ignore[no-any-return]

    def value(self, given: Json, name: str) -> Value:
        """`name` is the place of `given`, for a message."""
        shape, value = shape_of(given), mapping(mapping(given).get("value"))
        content = value.get("content")
        if value.get("type") == "object_ref":
            return Value.holding(self.named(mapping(given).get("schema")))
        if value.get("type") == "ref":
            return self.reference(mapping(content), name, given).given_as(shape)
        return Value.of(
            content if isinstance(content, dict | list) else converted(content, shape), shape
        )

    def reference(self, content: dict[str, Json], name: str, declared: Json = None) -> Value:
        source = str(content.get("source") or OUTPUT)
        if source == OUTPUT:
            head, *path = str(content.get("name") or "").split(".")
            value = self._output(str(content.get("blockID") or ""), head, name, declared, path)
        else:
            head, *path = [str(key) for key in sequence(content.get("path"))] or [""]
            value = self.variable((source, head), {"type": "object"} if path else declared)
        for key in path:
            value = value.at(key)
        return value

    def variable(self, variable: Variable, declared: Json = None) -> Value:
        """Its latest assignment that ran before here."""
        graph, reader = self._place()
        options = []
        for node in reversed(self.translation.assigners[variable]):
            if self.translation.graph_of(node) is graph and graph.precedes(node, reader):
                is_sure = graph.has_value(node, reader)
                value = self.translation.built[node].assigns[variable]
                options.append(replace(value, skippable=not is_sure))
                if is_sure:
                    return first_of(options)
        if graph.holder:
            around = self._around(graph.holder)
            start = around.built.carries.get(variable) or around.variable(variable, declared)
            return first_of([*options, start])
        kind = variable[0].removeprefix("global_variable_")
        self.differs(f"the {kind} variable {variable[1]} is an input, as the file lacks its value")
        start = self.translation.input_for(variable, declared, f"Coze's {kind} variable.")
        return first_of([*options, start])

    def template(self, text: Json, parameters: dict[str, Value], joiner: str | None = None) -> str:
        return text_of(pieces_of(str(text or ""), parameters, joiner))

    def _output(self, node_id: str, head: str, name: str, declared: Json, path: list[str]) -> Value:
        translation, (graph, reader) = self.translation, self._place()
        source = translation.nodes.get(node_id)
        if not node_id:
            return self.fault(f"{name!r} refers to nothing")
        if source is None and translation.is_selection:
            declared = {"type": "object"} if path else declared
            return translation.input_for((node_id, head), declared, f"From the node {node_id}.")
        if source is None:
            return self.fault(f"{name!r} refers to the node {node_id}, which does not exist")
        if source is graph.holder or (source is self.node and source.batch):
            around = translation.built[source]
            if (node_id, head) in around.carries:
                return self.variable((node_id, head))
            return around.inside.get(head) or self.fault(f"{source} has no {head!r} for {name!r}")
        if translation.graph_of(source) is not graph and graph.holder:
            return self._around(graph.holder)._output(node_id, head, name, declared, path)
        if source.holder is not graph.holder or not graph.runs(source):
            why = f"is inside {source.holder}" if source.holder else "is not connected to the start"
            return self.fault(f"{name!r} refers to {source}, which {why}")
        built = translation.build(source, self.node)
        value = built.fields.get(head)
        if value is None:
            self.differs(f"{name} reads {head}, which {source} does not declare")
            value = built.rest.at(head) if built.rest else NULL
        if source.type == START or value.constant or value.source.startswith("errors."):
            return value
        return replace(value, skippable=not graph.has_value(source, reader))

    def _place(self) -> tuple[Graph, Node | None]:
        if self.is_round_end and self.node.body:
            return self.node.body, None
        return self.translation.graph_of(self.node), self.node

    def _around(self, holder: Node) -> "Site":
        return Site(self.translation, holder, self.translation.built[holder])


def pieces_of(
    text: str, parameters: dict[str, Value], joiner: str | None = None
) -> Iterator[str | Value]:
    """A `{{name.key[0]}}` that names no parameter stays as it is written."""
    end = 0
    for found in PLACEHOLDER.finditer(text):
        head, *path = keys_in(found[1]) or [""]
        if head in parameters:
            yield text[end : found.start()]
            yield shown(parameters[str(head)], path, joiner)
            end = found.end()
    yield text[end:]


def keys_in(path: str) -> list[str | int]:
    return [key or int(index) for index, key in _PATH_PART.findall(path)]


def shown(value: Value, path: list[str | int], joiner: str | None = None) -> Value:
    if not path and value.shape != "string":
        value = replace(replace(value, skippable=False).filled(), skippable=value.skippable)
    for key in path:
        value = value.at(key)
    if joiner is not None and isinstance(value.shape, list):
        items = value.otherwise([]).code
        return Value(f"{joiner!r}.join(cast(one, 'string') or '' for one in {items})", "string")
    return value.as_text()


def declared_fields(value: Value, shapes: dict[str, Shape]) -> dict[str, Value]:
    holder = replace(value, shape=shapes)
    return {name: holder.at(name) for name in shapes}

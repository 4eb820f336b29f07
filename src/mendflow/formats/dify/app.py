"""What belongs to a whole app: its inputs, and the variables that no node gives."""

from dataclasses import dataclass, field
from functools import cached_property

from mendflow.formats.dify.graph import Graph, Node
from mendflow.formats.dify.scope import Draft, Variable
from mendflow.formats.dify.values import Value, kind_of, zero_of
from mendflow.formats.foreign_json import mapping, records, sequence
from mendflow.formats.platforms import StepIds, key_of, literal, secret_name
from mendflow.formats.platforms.credentials import MARKER
from mendflow.model.base import Json

FILE: dict[str, Json] = {"type": "object", "description": "A file: {type, url, filename}."}
_TEXT: dict[str, Json] = {"type": "string", "default": ""}
# By Dify's name: the input's name, its kind and its schema.
_SYSTEM: dict[str, tuple[str, str, dict[str, Json]]] = {
    "query": ("query", "string", {"type": "string"}),
    "files": ("files", "array[file]", {"type": "array", "items": FILE, "default": []}),
    "history": ("history", "array[object]", {"type": "array", "default": []}),
    "conversation": ("conversation", "object", {"type": "object", "default": {}}),
    "user_id": ("user", "string", _TEXT),
    "timestamp": ("timestamp", "number", {"type": "number", "default": 0}),
    **{
        name: (name, "string", _TEXT)
        for name in ("conversation_id", "app_id", "workflow_id", "workflow_run_id")
    },
}


@dataclass(eq=False)
class App:
    graph: Graph
    workflow: dict[str, Json]
    is_chat: bool
    ids: StepIds = field(default_factory=StepIds)
    inputs: dict[str, Json] = field(default_factory=dict)
    selectors: dict[str, list[str]] = field(default_factory=dict)
    """The variable that each input stands for."""
    schedules: list[tuple[Draft, dict[str, Json]]] = field(default_factory=list)
    drafts: dict[str, Draft] = field(default_factory=dict)
    rank: dict[str, int] = field(default_factory=dict)
    """The order in which the nodes were converted."""
    environment_step: str = ""

    @cached_property
    def reads_loop_round(self) -> bool:
        return "loop_round" in str(self.workflow)

    def environment(self) -> dict[str, Json]:
        """The step that holds the environment variables, if any but secrets are declared."""
        values = {
            literal(name): literal(variable.get("value"))
            for name, variable in self.variables("environment").items()
            if variable.get("value_type") != "secret"
        }
        self.environment_step = self.ids.new("env") if values else ""
        return {self.environment_step: {"kind": "set", "value": values}} if values else {}

    def variables(self, namespace: str) -> dict[str, dict[str, Json]]:
        """`namespace` is `environment` or `conversation`."""
        declared = records(self.workflow.get(f"{namespace}_variables"))
        return {str(variable.get("name")): variable for variable in declared}

    def declare(self, name: str, schema: dict[str, Json], selector: list[str]) -> str:
        """Add an input, and return the expression that reads it."""
        self.inputs.setdefault(name, schema)
        self.selectors.setdefault(name, selector)
        return key_of("inputs", name)

    def outer(self, selector: list[str]) -> Value | None:
        namespace, name = selector[:2]
        if namespace == "sys":
            return self.system(name)
        if namespace == "rag" and len(selector) > 2:
            return Value(self.declare(selector[2], {"default": None}, selector[:3]), nullable=True)
        if namespace == "env" and (declared := self.variables("environment").get(name)):
            if declared.get("value_type") == "secret":
                # Dify exports a secret's value only if asked to. Then a marker stands for it.
                held = str(declared.get("value"))
                return Value(
                    repr(held) if MARKER.fullmatch(held) else f"secrets.{secret_name(name)}"
                )
            source = key_of(f"steps.{self.environment_step}", name)
            return Value(source, kind_of(declared.get("value_type")))
        if namespace == "conversation" and (declared := self.variables(namespace).get(name)):
            kind, given = kind_of(declared.get("value_type")), self._input("conversation")
            default = zero_of(kind) if declared.get("value") is None else declared["value"]
            return Value(f"{given.source}.get({name!r}, {default!r})", kind)
        return None

    def system(self, name: str) -> Value | None:
        if name == "dialogue_count" and self.is_chat:
            return Value(f"len({self.history().source}) // 2 + 1", "number")
        return self._input(name) if name in _SYSTEM else None

    def history(self) -> Value:
        return self._input("history")

    def _input(self, system_name: str) -> Value:
        name, kind, schema = _SYSTEM[system_name]
        selector, schema = ["sys", system_name], {"title": f"sys.{system_name}", **schema}
        if self.selectors.get(name, selector) == selector:
            return Value(self.declare(name, schema, selector), kind)
        source = self.declare(f"sys_{name}", {"default": ""} | schema, selector)
        return Value(f"{source} or inputs.query" if name == "query" else source, kind)

    def takes_files(self) -> bool:
        upload = mapping(mapping(self.workflow.get("features")).get("file_upload"))
        return bool(upload.get("enabled") or mapping(upload.get("image")).get("enabled"))

    def assigned_by(self, node: Node) -> list[Variable]:
        nodes = self.graph.within(node) if node.type == "loop" else [node]
        selectors = (
            sequence(selector)
            for one in nodes
            if one.type == "assigner"
            for selector in (
                one.data.get("assigned_variable_selector"),
                *(item.get("variable_selector") for item in records(one.data.get("items"))),
            )
        )
        return list(dict.fromkeys((str(s[0]), str(s[1])) for s in selectors if len(s) == 2))

"""Takes the edits of an imported workflow back into Coze's nodes."""

import ast
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import product

from mendflow.formats.coze import canvas
from mendflow.formats.coze.canvas import Node
from mendflow.formats.coze.conversion import translate
from mendflow.formats.coze.forms import form_of, mirror
from mendflow.formats.coze.nodes import code, selector
from mendflow.formats.coze.nodes.ends import gives_text
from mendflow.formats.coze.nodes.models import PARAMS
from mendflow.formats.coze.shapes import declaration, shape_of_value
from mendflow.formats.coze.translation import OUTPUT, Site, Translation, shown
from mendflow.formats.coze.values import NULL, Value
from mendflow.formats.foreign_json import mapping, records
from mendflow.formats.platforms import Conversion, steps_in
from mendflow.formats.platforms.editing import (
    Leaf,
    canonical,
    clauses_of,
    constants_in,
    edit_each,
    inside,
    pieces_of,
    tree_of,
)
from mendflow.model.base import Json

Given = dict[str, Json]
"""A value as Coze writes it: a type, and a constant or a reference."""


def write_back(document: Json, conversion: Conversion, edited: dict[str, Json]) -> Json:
    before = deepcopy(document)
    # Converted afresh, so that its nodes are those of this document.
    translation = translate(form_of(document))
    steps = {step_id: step for step_id, step, _ in steps_in(edited)}

    def write(leaf: Leaf) -> None:
        if leaf.step is None and leaf.path[0] != "outputs":
            raise ValueError("in Coze this follows from the Start node; edit that")
        ends = (node for node in translation.graph.order if node.type == canvas.END)
        node = translation.nodes[conversion.node_of_step[leaf.step].id] if leaf.step else next(ends)
        if leaf.step not in (None, translation.built[node].id):
            raise ValueError("this step only stands for something that Coze does by itself")
        _Writer(translation, node, steps.get(leaf.step or "", {})).write(leaf)
        mirror(before, document, node.id)

    edit_each(conversion, edited, "Coze", write)
    return document


def _constant(value: Json) -> Given:
    if isinstance(value, dict | list) or (isinstance(value, str) and "${{" in value):
        raise ValueError("Coze takes only a constant or one variable here")
    return declaration(shape_of_value(value)) | {"value": {"type": "literal", "content": value}}


class _Writer:
    def __init__(self, translation: Translation, node: Node, step: dict[str, Json]) -> None:
        self._node, self._step, self._inputs = node, step, node.inputs
        self._site = Site(translation, node, replace(translation.built[node], reasons=[]))
        self._known: dict[str, tuple[Given, Value]] = {}
        for given in self._within_reach():
            value = self._site.value(given, "")
            for form in (value, value.filled(), value.as_text(), shown(value, [])):
                for source in (form.code, form.source):
                    self._known.setdefault(canonical(source), (given, value))

    def _within_reach(self) -> Iterator[Given]:
        translation, reader = self._site.translation, self._node
        yield from (
            one["input"] for one in records(self._inputs.get("inputParameters")) if one.get("input")
        )
        for place in filter(None, (reader, reader.holder)):
            graph = translation.graph_of(place)
            for source in graph.order:
                built = translation.built[source]
                is_earlier = graph.precedes(source, place)
                fields = (
                    built.inside if source is reader.holder else built.fields if is_earlier else {}
                )
                for name, shape in _paths({name: value.shape for name, value in fields.items()}):
                    content = {"source": OUTPUT, "blockID": source.id, "name": name}
                    yield declaration(shape) | {"value": {"type": "ref", "content": content}}

    def write(self, leaf: Leaf) -> None:
        """Raises ValueError, with the reason if there is more to say than that there is no way."""
        kind, inputs = self._node.type, self._inputs
        match leaf.path:
            case ("retry" | "timeout", *_):
                self._limits()
            case ("outputs", _) if gives_text(self._node):
                inputs["content"]["value"]["content"] = self._text(leaf.new)
            case ("outputs", name) | ("with", "params", name):
                self._parameter(str(name), leaf.new)
            case ("with", name) if kind in (canvas.CODE, canvas.PLUGIN, canvas.CALL):
                self._parameter(str(name), leaf.new)
            case ("code",):
                inputs["code"] = self._code(leaf)
            case ("cases", str(case)) if kind == canvas.SELECTOR:
                self._condition(inputs["branches"][int(case.removeprefix("case_")) - 1], leaf.new)
            case ("value",) if kind == canvas.TEXT:
                _set(inputs["concatParams"], "concatResult", self._text(leaf.new))
            case ("value",) if kind == canvas.EMITTER:
                inputs["content"]["value"]["content"] = self._text(leaf.new)
            case _:
                self._request(leaf)

    def _request(self, leaf: Leaf) -> None:
        kind, inputs = self._node.type, self._inputs
        match leaf.path:
            case ("prompt" | "system" as field,) if kind == canvas.LLM:
                self._prompt("prompt" if field == "prompt" else "systemPrompt", leaf)
            case ("params", str(name)) if name in PARAMS:
                _set(inputs["llmParam"], PARAMS[name][0], leaf.new)
            case ("model",):
                raise ValueError("a canvas names a model by its number in one installation of Coze")
            case ("url",):
                inputs["apiInfo"]["url"] = "".join(pieces_of(leaf.new, self._placeholder))
            case ("query" | "headers" as part, str(name)):
                self._parameter(name, leaf.new, "params" if part == "query" else part)
            case ("max",) if inputs.get("loopType") == "count" and "until" not in self._step:
                inputs["loopCount"] = self._given(leaf.new)
            case _:
                raise ValueError

    def _find(self, tree: ast.expr) -> Given | None:
        return deepcopy(self._known.get(ast.unparse(tree), (None,))[0])

    def _given(self, field: Json) -> Given:
        match pieces_of(field, self._find) if isinstance(field, str) else [None]:
            case [dict(given)]:
                return given
        return _constant(field)

    def _parameter(self, name: str, field: Json, key: str = "inputParameters") -> None:
        rows = self._inputs[key] = records(self._inputs.get(key))
        at = next((n for n, one in enumerate(rows) if one.get("name") == name), len(rows))
        kept = rows[at] if at < len(rows) else {"name": name}
        rows[at : at + 1] = [] if field is ... else [kept | {"input": self._given(field)}]

    def _text(self, field: Json) -> str:
        """A text names the node's parameters, so a variable that is none yet becomes one."""

        def placeholder(tree: ast.expr) -> str | None:
            if (given := self._find(tree)) is None:
                return None
            rows = self._inputs["inputParameters"] = records(self._inputs.get("inputParameters"))
            name = next((one["name"] for one in rows if one.get("input") == given), None)
            if name is None:
                name = given["value"]["content"]["name"].replace(".", "_")
                while any(one.get("name") == name for one in rows):
                    name += "_"
                rows.append({"name": name, "input": given})
            return f"{{{{{name}}}}}"

        return "".join(pieces_of("" if field is ... else field, placeholder))

    def _placeholder(self, tree: ast.expr) -> str | None:
        content = mapping(mapping(mapping(self._find(tree)).get("value")).get("content"))
        return f"{{{{block_output_{content['blockID']}.{content['name']}}}}}" if content else None

    def _prompt(self, name: str, leaf: Leaf) -> None:
        if name == "systemPrompt" and any(
            "adds to the prompt" in one for one in self._site.translation.built[self._node].reasons
        ):
            raise ValueError("part of it stands for what Coze adds by itself; edit it in Coze")
        _set(self._inputs["llmParam"], name, self._text(leaf.new))

    def _code(self, leaf: Leaf) -> str:
        if self._step["kind"] == "python":
            return inside(leaf.new, code.BEFORE, code.AFTER)
        # Each line that was not edited gets its types back.
        written, old, new = (
            text.split("\n") for text in (self._inputs["code"], leaf.old, leaf.new)
        )
        lines = []
        for change, start, end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
            lines += written[start:end] if change == "equal" else new[new_start:new_end]
        return "\n".join(lines)

    def _limits(self) -> None:
        retries = mapping(self._step.get("retry", {"attempts": 1})).get("attempts", 3) - 1
        is_http = self._node.type == canvas.HTTP
        settings = self._inputs.setdefault("setting" if is_http else "settingOnError", {})
        settings["retryTimes"] = retries
        if seconds := self._step.get("timeout"):
            settings |= (
                {"timeout": round(seconds)} if is_http else {"timeoutMs": round(seconds * 1000)}
            )

    def _condition(self, branch: dict[str, Json], test: Json) -> None:
        """Each comparison that Coze offers is converted in turn, to see which gives this one."""
        tree, known = tree_of(test), dict[str, Json]()
        sources = {ast.unparse(one) for one in ast.walk(tree) if isinstance(one, ast.expr)}
        variables = [pair for source, pair in self._known.items() if source in sources]
        constants = [one for one in constants_in(tree) if isinstance(one, str | int | float)]
        others = [*variables, *((_constant(one), Value.of(one)) for one in constants), (None, NULL)]
        for (given, left), operator, (other, right) in product(
            variables, selector.OPERATORS, others
        ):
            if (operator in selector.UNARY) == (other is None):
                written = {"operator": operator, "left": {"input": given}}
                written |= {"right": {"input": other}} if other else {}
                for one in (left, replace(left, nullable=False, skippable=False)):
                    known.setdefault(canonical(selector.clause(operator, one, right)), written)
        old = records(branch["condition"].get("conditions"))
        known |= {canonical(selector.clause_of(self._site, one)): one for one in old}
        logic, clauses = clauses_of(tree, known)
        branch["condition"]["conditions"] = deepcopy(clauses)
        if len(clauses) > 1:
            branch["condition"]["logic"] = selector.ANY if logic == "or" else selector.ALL


def _paths(shapes: dict[str, Json], prefix: str = "") -> Iterator[tuple[str, Json]]:
    for name, shape in shapes.items():
        yield prefix + name, shape
        yield from _paths(mapping(shape), f"{prefix}{name}.")


def _set(settings: Json, name: str, value: Json) -> None:
    """Some nodes list their settings as parameters, and others have a mapping."""
    if isinstance(settings, dict):
        settings[name] = _constant(value)["value"]["content"]
    elif row := next((one for one in settings if one.get("name") == name), None):
        row["input"]["value"]["content"] = (
            value if isinstance(value, str) else str(_constant(value)["value"]["content"])
        )
    else:
        settings.append({"name": name, "input": _constant(value)})

"""Takes the edits of an imported workflow back into n8n's nodes."""

import ast
import re
from textwrap import dedent

from mendflow.formats.foreign_json import mapping, placed_texts, sequence
from mendflow.formats.n8n.canvas import Node
from mendflow.formats.n8n.javascript import (
    is_lone,
    parameters_in,
    parts_of,
    without_closing,
    written_as,
)
from mendflow.formats.n8n.nodes import computing
from mendflow.formats.n8n.nodes.models import provider_of
from mendflow.formats.n8n.plain import as_javascript
from mendflow.formats.n8n.translation import Built, Place, Translation, main_output
from mendflow.formats.platforms import (
    Conversion,
    litellm_name,
    platform_model,
    steps_in,
)
from mendflow.formats.platforms.editing import Leaf, canonical, edit_each, inside
from mendflow.model.base import Json
from mendflow.model.expressions import marked, split_text
from mendflow.model.patch import changed_leaves
from mendflow.model.problems import KeyPath


def write_back(document: Json, conversion: Conversion, edited: dict[str, Json]) -> Json:
    writer = _Writer(document, conversion, edited)
    edit_each(conversion, edited, "n8n", writer.write)
    return document


class _Writer:
    def __init__(self, document: Json, conversion: Conversion, edited: dict[str, Json]) -> None:
        self._document, self._conversion = document, conversion
        self._translation: Translation = conversion.memo
        self._before = {step_id: step for step_id, step, _ in steps_in(conversion.workflow)}
        self._after = {step_id: step for step_id, step, _ in steps_in(edited)}

    def write(self, leaf: Leaf) -> None:
        """Raises ValueError, with the reason if there is more to say than that there is no way."""
        if leaf.step is None:
            raise ValueError("n8n's inputs and outputs are those of its first and last nodes")
        node = self._translation.nodes[self._conversion.node_of_step[leaf.step].id]
        built = self._translation.built[node]
        if leaf.path == ("code",) and leaf.step == built.values:
            self._values(node, built, leaf)
        elif leaf.path == ("code",) and leaf.step == built.id:
            self._code(node, leaf)
        elif leaf.path in (("with", "input"), ("over",)) and leaf.step != built.call:
            self._relink(node, leaf.new)
        elif leaf.step != built.call:
            raise ValueError("this part of the step stands for how n8n handles items")
        elif leaf.path[0] == "retry":
            self._retry(node, self._after[leaf.step].get("retry"))
        elif leaf.path in built.places:
            self._field(built, leaf.path, leaf.new)
        else:
            raise ValueError

    def _raw(self, node: Node) -> Json:
        return next(one for one in self._document["nodes"] if one["name"] == node.name)

    def _set(self, place: Place, value: Json) -> None:
        holder = self._raw(place.node).setdefault("parameters", {})
        for key in place.path[:-1]:
            holder = holder[key] if isinstance(key, int) else holder.setdefault(key, {})
        if value is ...:
            del holder[place.path[-1]]
            return
        holder[place.path[-1]] = value
        if isinstance(holder, dict) and "cachedResultName" in holder:
            holder["cachedResultName"] = value

    def _code(self, node: Node, leaf: Leaf) -> None:
        if node.type in computing.IN_THE_LIBRARY:
            for path, _, new in changed_leaves(parameters_in(leaf.old), parameters_in(leaf.new)):
                self._set(Place(node, path), new)
            return
        name = computing.code_parameter(node)
        if name == "pythonCode":
            source = dedent(inside(leaf.new, computing.PYTHON_BEFORE, computing.PYTHON_AFTER))
        else:
            source = inside(leaf.new, computing.JS_BEFORE, computing.JS_AFTER)
        self._set(Place(node, (name,)), source)

    def _values(self, node: Node, built: Built, leaf: Leaf) -> None:
        """An expression goes back wherever it stands in the node or its sub-nodes."""
        for _, old, new in changed_leaves(parameters_in(leaf.old), parameters_in(leaf.new)):
            if not isinstance(old, str) or not isinstance(new, str):
                raise ValueError("a value was added or removed, and no parameter holds it")
            for part in node.with_parts():
                for path, written in list(placed_texts(self._raw(part).get("parameters"))):
                    if (changed := _replaced(written, old, new)) != written:
                        self._set(Place(part, path), changed)

    def _field(self, built: Built, path: KeyPath, value: Json) -> None:
        place = built.places[path]
        if path == ("model",):
            _, name = platform_model(value)
            if litellm_name(provider_of(place.node), name) != litellm_name(*platform_model(value)):
                raise ValueError("another provider takes another node, with its own credential")
            value = f"models/{name}" if provider_of(place.node) == "GoogleGemini" else name
        elif path == ("timeout",):
            value = value if value is ... else round(value * 1000)
        elif isinstance(value, str):
            value = written_as(self._parts(built, value))
        elif isinstance(value, dict | list):
            raise ValueError
        self._set(place, value)
        if place.path == ("text",) and place.node.type in ("ai.agent", "ai.chainLlm"):
            self._set(Place(place.node, ("promptType",)), "define")

    def _parts(self, built: Built, template: str) -> list[str]:
        known = {canonical(ours): js for ours, js in built.spellings.items()}
        known["item.json"] = "$json"
        for name, written in (
            parameters_in(self._after[built.values]["code"]).items() if built.values else ()
        ):
            if isinstance(written, str) and is_lone(parts := parts_of(written)):
                known[f"item.values.{name}"] = parts[1].strip()
        parts = [""]
        for piece in split_text(template):
            for term in [piece] if isinstance(piece, str) else _terms(piece.tree):
                if isinstance(term, str):
                    parts[-1] += term
                else:
                    parts += [without_closing(as_javascript(term, known)), ""]
        return parts

    def _retry(self, node: Node, retry: Json) -> None:
        attempts, pause = mapping(retry).get("attempts", 3), mapping(retry).get("backoff", 0.5)
        if attempts > 5 or pause > 5:
            raise ValueError("n8n tries at most 5 times, at most 5 seconds apart")
        settings = {"maxTries": attempts, "waitBetweenTries": round(pause * 1000)}
        is_on = retry is not None and attempts > 1
        self._raw(node).update({"retryOnFail": is_on} | (settings if is_on else {}))

    def _relink(self, node: Node, template: Json) -> None:
        translation = self._translation
        ends = {
            marked(translation.items(source, output, translation.order.around[source])): (
                source,
                output,
            )
            for source, built in translation.built.items()
            for output in range(len(built.outputs)) or [main_output(source)]
        }
        if not isinstance(template, str) or template not in ends or len(node.incoming) != 1:
            raise ValueError("a node's items are those of the nodes that are linked to it")
        connections, [old] = self._document["connections"], node.incoming
        before = connections[old.source.name]["main"][old.output]
        before[:] = [end for end in before if end["node"] != node.name]
        source, output = ends[template]
        outputs = connections.setdefault(source.name, {}).setdefault("main", [])
        outputs += [[] for _ in range(output + 1 - len(outputs))]
        outputs[output] = [
            *sequence(outputs[output]),
            {"node": node.name, "type": "main", "index": 0},
        ]


def _terms(tree: ast.expr) -> list[str | ast.expr]:
    """The text and the values that an expression joins."""
    match tree:
        case ast.Constant(value=str(text)):
            return [text]
        case ast.Call(func=ast.Name(id="as_text"), args=[value]):
            return [value]
        case ast.BinOp(left, ast.Add(), right) if re.search(
            r"^'|^as_text\(|^item\.values", ast.unparse(tree)
        ):
            return [*_terms(left), *_terms(right)]
    return [tree]


def _replaced(written: str, old: str, new: str) -> str:
    """`old` and `new` are a whole parameter, or one expression of it."""

    def bare(text: str) -> list[str]:
        return [
            part.strip().rstrip(";") if n % 2 else part for n, part in enumerate(parts_of(text))
        ]

    parts, before, after = bare(written), bare(old), bare(new)
    if parts == before:
        return new
    if is_lone(before) and is_lone(after) and before[1] in parts[1::2]:
        return written_as(
            [after[1] if n % 2 and p == before[1] else p for n, p in enumerate(parts)]
        )
    return written

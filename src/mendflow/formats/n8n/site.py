"""What a node's converter works with: its items, its parameters as expressions, and its steps."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from mendflow.formats.foreign_json import mapping
from mendflow.formats.n8n.canvas import Node
from mendflow.formats.n8n.javascript import Parsed, Shown, is_lone, parts_of, script
from mendflow.formats.n8n.order import Loop
from mendflow.formats.n8n.plain import plain_expression
from mendflow.formats.n8n.surroundings import surroundings
from mendflow.formats.n8n.translation import Built, Logged, Place, Step, Translation, joined
from mendflow.formats.platforms import StepIds, key_of, literal
from mendflow.model.base import Json
from mendflow.model.expressions import marked
from mendflow.model.problems import KeyPath

FAILED = "continueErrorOutput"
_MOST_TRIES, _LONGEST_PAUSE = 5, 5000


class Placed(str):
    """A field's text, which knows the parameter that it was made from."""

    place: Place


@dataclass(eq=False)
class Site:
    translation: Translation
    node: Node
    built: Built
    _values: dict[str, Json] = field(default_factory=dict)
    _value_names: StepIds = field(default_factory=StepIds)

    @property
    def loops(self) -> list[Loop]:
        return self.translation.order.around[self.node]

    def links(self, input_number: int | None = None) -> list[str]:
        """An expression for the items on each link into it."""
        translation = self.translation
        links = translation.order.links_into(self.node)
        links = [link for link in links if input_number in (None, link.input)]
        loop = translation.loop_led_by(self.node)
        if loop and self.node.type != "splitInBatches" and not input_number:
            return ["state.input"]
        sources = translation.along(links, self.loops)
        # A link from outside into the middle of a loop has items only for the first round.
        is_inner = self.loops and not loop
        return [
            f"({source} if index == 0 else [])"
            if is_inner and link.source not in self.loops[-1].members
            else source
            for link, source in zip(links, sources, strict=True)
        ]

    @cached_property
    def input(self) -> str:
        return joined(self.links()) + "[:1]" * bool(self.node.raw.get("executeOnce"))

    def helper(self, role: str) -> str:
        return self.translation.ids.new(f"{self.built.id[:36]} {role}")

    @cached_property
    def call(self) -> str:
        """The expression for what the node's call gives."""
        self.built.call = self.helper("call")
        return f"steps.{self.built.call}"

    @cached_property
    def values_step(self) -> str:
        self.built.values = self.helper("values")
        return self.built.values

    def part(self, node: Node) -> Built:
        return self.translation.parts.setdefault(node, Built(""))

    def text(self, path: str | KeyPath, otherwise: str = "", node: Node | None = None) -> str:
        """A parameter as a field that gives text."""
        return self._placed(path, otherwise, node, self.template)

    def value(self, path: str | KeyPath, otherwise: Json = None, node: Node | None = None) -> Json:
        """A parameter as a field, in which a lone expression keeps its type."""
        node, keys = node or self.node, _keys(path)
        written = node.get(keys, otherwise)
        if mapping(written).get("__rl"):
            return self.value((*keys, "value"), "", node)
        if isinstance(written, dict):
            return {literal(key): self.value((*keys, key), None, node) for key in written}
        if isinstance(written, list):
            return [self.value((*keys, n), None, node) for n in range(len(written))]
        if not isinstance(written, str):
            return written

        def typed(text: str, name: str) -> str:
            parts = parts_of(text)
            return (
                marked(self._read(parts[1], name, text))
                if is_lone(parts)
                else self.template(text, name)
            )

        return self._placed(keys, written, node, typed)

    def url(self, path: str) -> str:
        """n8n pastes values into a URL unencoded, as mendflow does only with the first."""

        def whole(written: str, name: str) -> str:
            parts = parts_of(written.strip())
            terms = [self._shown(p, name) if n % 2 else repr(p) for n, p in enumerate(parts) if p]
            return marked(" + ".join(terms)) if len(parts) > 1 else literal(parts[0].strip())

        return self._placed(path, "", None, whole)

    def parsed(self, path: str, node: Node | None = None) -> str:
        """The expression for a parameter that is JSON, or text that reads as JSON."""
        return self.computed(Parsed((node or self.node).get(path)), path.rpartition(".")[2])

    def computed(self, written: Json, name: str) -> str:
        same = (known for known, one in self._values.items() if one == written)
        name = next(same, None) or self._value_names.new(name, "value")
        self._values[name] = written
        return key_of("item", "values", name)

    def template(self, written: str, name: str) -> str:
        parts = parts_of(written)
        if len(parts) == 3 and not is_lone(parts) and not (parts[0] + parts[2]).strip():
            # An expression that stands alone would lose the white space around it.
            return marked(f"{parts[0]!r} + {self._shown(parts[1], name)} + {parts[2]!r}")
        return "".join(
            marked(self._shown(p, name)) if n % 2 else literal(p) for n, p in enumerate(parts)
        )

    def _placed(
        self,
        path: str | KeyPath,
        otherwise: str,
        node: Node | None,
        make: Callable[[str, str], str],
    ) -> str:
        place = Place(node or self.node, _keys(path))
        written = place.node.get(place.path, otherwise)
        if mapping(written).get("__rl"):
            place, written = Place(place.node, (*place.path, "value")), written.get("value", "")
        label = place.node.get((*place.path[:-1], "name")) if place.path[-1] == "value" else None
        text = Placed(make(str(written), str(label or place.path[-1])))
        text.place = place
        return text

    def _shown(self, source: str, name: str) -> str:
        plain = self._plain(source)
        if plain and plain.startswith("secrets."):
            return plain
        return f"as_text({plain})" if plain else self.computed(Shown(source), name)

    def _read(self, source: str, name: str, written: str) -> str:
        return self._plain(source) or self.computed(written, name)

    def _plain(self, source: str) -> str | None:
        if plain := plain_expression(source, self._item_of):
            self.built.spellings[plain] = source.strip()
        return plain

    def _item_of(self, name: str, is_paired: bool) -> str | None:
        translation, source = self.translation, self.translation.nodes.get(name)
        if (
            source not in translation.built
            or source is None
            or not translation.sees(self.node, source)
        ):
            return None
        outputs = translation.order.outputs_towards(source, self.node)
        if len(outputs) != 1 or (is_paired and not self._surely_follows(source)):
            return None
        items, link = translation.items(source, outputs[0], self.loops), f"item.paired[{name!r}]"
        item = f"{items}[{link if is_paired else 0}]"
        item = link if is_paired and translation.linked[source] == "inline" else item
        self.built.spellings[f"{item}.json"] = (
            f"$({name!r}).{'item' if is_paired else 'first()'}.json"
        )
        return item

    def _surely_follows(self, source: Node) -> bool:
        """Whether each item here has one item of `source`. If not, the library says why."""
        node = self.node
        while len(links := self.translation.order.links_into(node)) == 1:
            if (node := links[0].source) is source:
                return True
            if re.search("code|function|merge|compare|aggregate|summarize|Lists", node.type):
                break
        return False

    def put(self, step: Step) -> None:
        self.built.steps[self.built.id] = step

    def pass_on(self, items: str) -> None:
        self.put({"kind": "set", "value": marked(self.stamped(items))})

    def stamped(self, items: str) -> str:
        """The items, each with a link to itself if a later node will look it up."""
        if not (how := self.translation.linked.get(self.node)):
            return items
        link = "{'json': one.json}" if how == "inline" else "n"
        paired = f"{{**one.get('paired', {{}}), {self.node.name!r}: {link}}}"
        return f"[{{**one, 'paired': {paired}}} for n, one in enumerate({items})]"

    def name_outputs(self, *names: str) -> None:
        every = [*(names or ["success"]), *["error"] * (self.node.on_error == FAILED)]
        self.built.outputs = every if len(every) > 1 else []

    def for_each_item(
        self,
        call: Step,
        items: str,
        answer: Callable[[Logged], Json] | None,
        *,
        before: dict[str, Step] | None = None,
        outputs: tuple[str, ...] = (),
        once: bool = False,
    ) -> None:
        """`items` makes items of the call's value. With `outputs`, each names its own."""
        built, node, _ = self.built, self.node, self.call
        built.answer = answer
        self.name_outputs(*outputs)
        if node.raw.get("retryOnFail"):
            tries = min(max(int(node.raw.get("maxTries") or 3), 2), _MOST_TRIES)
            pause = min(float(node.raw.get("waitBetweenTries", 1000) or 0), _LONGEST_PAUSE)
            call["retry"] = {"attempts": tries, "backoff": pause / 1000}
        if built.outputs and not outputs:
            items = f"[{{**one, 'output': 'success'}} for one in {items}]"
        if node.on_error:
            call["on_error"] = "branch"
            error = f"'error': errors.{built.call}.message"
            failed = f"{{**item.json, {error}}}" if node.on_error == FAILED else f"{{{error}}}"
            output = built.outputs and built.outputs[-(node.on_error == FAILED)]
            failed += f", 'output': {output!r}" if output else ""
            items = f"first({items}, {as_item(failed)})"
        step: Step = {"kind": "map", "over": marked(self._with_values() + "[:1]" * once)}
        step |= {"concurrency": 1, "steps": {**(before or {}), built.call: self._noted(call, ())}}
        self.put(step | {"output": marked(items), "reshape": self._gathering()})

    def _gathering(self) -> Json:
        flat = "[one for some in output for one in some{}]"
        lists = [flat.format(f" if one.output == {name!r}") for name in self.built.outputs]
        lists = lists or [flat.format("")]
        if self.node.raw.get("alwaysOutputData"):
            lists[0] = f"({lists[0]} or [{{**one, 'json': {{}}}} for one in {self.input}[:1]])"
        fields = [marked(self.stamped(items)) for items in lists]
        return (
            dict(zip(self.built.outputs, fields, strict=True)) if self.built.outputs else fields[0]
        )

    def _with_values(self) -> str:
        if not self._values:
            return self.input
        code = script("values", self._values)
        given = {"node": {"name": literal(self.node.name)}, "input": marked(self.input)}
        arguments = surroundings(self, given, self._values)
        self.built.steps[self.values_step] = {"kind": "javascript", "with": arguments, "code": code}
        return f"steps.{self.values_step}"

    def _noted(self, value: Json, path: KeyPath) -> Json:
        if isinstance(value, Placed):
            self.built.places[path] = value.place
            return "".join(value)
        if isinstance(value, dict):
            return {
                "".join(key): self._noted(one, (*path, "".join(key))) for key, one in value.items()
            }
        return (
            [self._noted(v, (*path, n)) for n, v in enumerate(value)]
            if isinstance(value, list)
            else value
        )


def as_item(json: str) -> str:
    return f"[{{**item, 'json': {json}}}]"


def as_items(value: str) -> str:
    """A list gives an item for each of its values, and what is no mapping goes under `data`."""
    json = "one if isinstance(one, dict) else {'data': one}"
    return (
        f"[{{**item, 'json': {json}}} for one in ({value} if "
        f"isinstance({value}, list) else [{value}])]"
    )


def _keys(path: str | KeyPath) -> KeyPath:
    return tuple(path.split(".")) if isinstance(path, str) else path

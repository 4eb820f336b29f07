"""How data flows through a workflow, field by field, and so what a wrong value can come from."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from mendflow.diagnosis.fields import Keys, dig, overlap
from mendflow.diagnosis.tracing import settings_of, visible
from mendflow.model.base import Json
from mendflow.model.expressions import Expression, Reference
from mendflow.model.graph import Block, Node, compile_workflow
from mendflow.model.steps import CallStep, SetStep, SwitchStep
from mendflow.model.workflow import Workflow

# A workflow's inputs and outputs are treated as two more steps. No step's id has a `$`.
INPUTS = "$inputs"
OUTPUTS = "$outputs"
CALL_DEPTH = 4

EXPRESSIONS = frozenset({"set", "switch", "map", "loop", "call"})


@dataclass(frozen=True, eq=False)
class Site:
    """One expression, where it stands."""

    key: str
    place: Keys
    expression: Expression

    @property
    def copied(self) -> Reference | None:
        """What it reads, if it does nothing but read."""
        match self.expression.references:
            case [only] if only.source == self.expression.source:
                return only
        return None

    @property
    def is_inner(self) -> bool:
        return self.place[0] in ("output", "next", "until") and not self.key.endswith(OUTPUTS)


@dataclass(eq=False)
class Part:
    """A step in its place. Its key is its path without indexes."""

    key: str
    node: Node
    parent: "Part | None"
    workflow: Workflow

    @property
    def kind(self) -> str:
        return self.node.step.kind

    @property
    def is_outputs(self) -> bool:
        return self.node.id == OUTPUTS

    @cached_property
    def settings(self) -> dict[str, Json]:
        return self.workflow.outputs if self.is_outputs else settings_of(self.node.step)

    @cached_property
    def sites(self) -> list[Site]:
        node = self.node
        sites = [
            Site(self.key, (name, *place), expression)
            for name, template in node.templates.items()
            for place, expression in template.expressions
        ]
        if isinstance(node.step, SwitchStep):
            cases = zip(node.step.cases, node.conditions["cases"], strict=True)
            sites += [Site(self.key, ("cases", case), condition) for case, condition in cases]
        return sites + [Site(self.key, ("until",), one) for one in node.conditions.get("until", ())]

    @cached_property
    def followers(self) -> set[str]:
        """Its own id, and those of the steps of its block that wait for it."""
        nodes, ids = [self.node], {self.node.id}
        for node in nodes:
            new = [one for one in node.followers if one.id not in ids]
            ids.update(one.id for one in new)
            nodes += new
        return ids

    def around(self, kind: str) -> "Part | None":
        """The nearest step of a kind that holds this one."""
        part = self.parent
        while part and part.kind != kind:
            part = part.parent
        return part


@dataclass
class Reach:
    """How a step bears on a value."""

    depth: int
    fields: set[Keys] = field(default_factory=set)
    sites: list[Site] = field(default_factory=list)
    steers: bool = True
    """It only decides whether other steps run."""

    def covers(self, keys: Keys) -> bool:
        return any(overlap(keys, read) for read in self.fields)


class Flow:
    def __init__(self, workflow: Workflow, called: Mapping[str, Workflow]) -> None:
        self.workflow = workflow
        self.called = called
        self.parts: dict[str, Part] = {}
        self.inside: dict[str, list[Part]] = {}
        """The steps of each block in an order in which they can run; the top one has no key."""
        self._add_workflow(workflow, None, CALL_DEPTH)

    def _add_workflow(self, workflow: Workflow, parent: Part | None, depth: int) -> None:
        graph = compile_workflow(workflow)
        outputs = Node(OUTPUTS, SetStep(kind="set", value=None), [], {}, [], dict(graph.outputs))
        outputs.conditions["checks"] = graph.checks
        self._add([*_in_order(graph.block), outputs], workflow, parent, depth)

    def _add(self, nodes: list[Node], workflow: Workflow, parent: Part | None, depth: int) -> None:
        prefix = f"{parent.key}." if parent else ""
        parts = [Part(prefix + node.id, node, parent, workflow) for node in nodes]
        self.inside[parent.key if parent else ""] = parts
        for part in parts:
            self.parts[part.key] = part
            step = part.node.step
            if part.node.inner:
                self._add(_in_order(part.node.inner), workflow, part, depth)
            elif isinstance(step, CallStep) and step.workflow in self.called and depth:
                self._add_workflow(self.called[step.workflow], part, depth - 1)

    def named(self, reader: str, name: str) -> str:
        """The key of what `steps.<name>` means in a step's expressions."""
        is_block = reader in self.parts and self.parts[reader].node.inner is not None
        return visible(f"{reader}.x" if is_block else reader, name, self.parts) or name

    @cached_property
    def reads(self) -> dict[str, set[Keys]]:
        """For each step and for the inputs, the fields that some expression reads."""
        reads: dict[str, set[Keys]] = {}
        for part in self.parts.values():
            for site in part.sites:
                for reference in site.expression.references:
                    if reference.root == "steps":
                        source = self.named(part.key, str(reference.keys[0]))
                        reads.setdefault(source, set()).add(reference.keys[1:])
                    elif reference.root == "inputs":
                        call = part.around("call")
                        source = f"{call.key}.{INPUTS}" if call else INPUTS
                        reads.setdefault(source, set()).add(reference.keys)
            if part.kind == "map" and "output" not in part.node.templates and part.node.inner:
                for last in list(part.node.inner.nodes)[-1:]:
                    reads.setdefault(f"{part.key}.{last}", set()).add(())
        return reads

    def unread_inputs(self, part: Part) -> list[str]:
        call = part.around("call")
        read = self.reads.get(f"{call.key}.{INPUTS}" if call else INPUTS, set())
        return [name for name in part.workflow.inputs if not any(overlap((name,), r) for r in read)]

    @cached_property
    def unread_steps(self) -> list[str]:
        """Steps that are there for their value, which nothing reads."""
        return [
            key
            for key, part in self.parts.items()
            if key not in self.reads
            and not part.is_outputs
            and part.kind not in ("switch", "approval", "wait")
            and part.node.step.effect in (None, "read")
            and str(part.settings.get("method", "GET")).upper() == "GET"
            and (part.kind not in ("tool", "agent", "map", "call") or not part.node.edges)
        ]

    def origin(self, site: Site) -> str | None:
        """The nearest source of an expression's value that is more than an expression."""
        sources = (key for key, one in self.behind([site]).items() if one.fields and not one.steers)
        return next(
            (k for k in sources if k == INPUTS or self.parts[k].kind not in EXPRESSIONS), None
        )

    def behind(self, sites: Iterable[Site | str], skipped: Iterable[str] = ()) -> dict[str, Reach]:
        """Every step whose value or absence can have changed these expressions or steps."""
        return _Slice(self, set(skipped)).of(sites)


def _in_order(block: Block) -> list[Node]:
    waits, nodes = dict(block.waits), list(block.roots)
    for node in nodes:
        for follower in node.followers:
            waits[follower.id] -= 1
            if not waits[follower.id]:
                nodes.append(follower)
    return nodes


class _Slice:
    # Past this many fields of one step, all of it counts as read; a loop could add them for ever.
    FIELDS = 24

    def __init__(self, flow: Flow, skipped: set[str]) -> None:
        self._flow, self._skipped = flow, skipped
        self._reached: dict[str, Reach] = {}
        self._seen: set[tuple[Site | str, Keys, bool]] = set()
        self._queue: deque[tuple[Site | str, Keys, int, bool]] = deque()

    def of(self, sites: Iterable[Site | str]) -> dict[str, Reach]:
        self._queue.extend((site, (), 0, False) for site in sites)
        while self._queue:
            target, keys, depth, steers = self._queue.popleft()
            key = target if isinstance(target, str) else target.key
            reach = self._reached.setdefault(key, Reach(depth))
            if len(reach.fields) > self.FIELDS or len(keys) > 8:
                keys = ()
            if (target, keys, steers) in self._seen:
                continue
            self._seen.add((target, keys, steers))
            reach.steers &= steers
            if isinstance(target, Site):
                if target not in reach.sites:
                    reach.sites.append(target)
                found = self._read_by(target, keys)
            else:
                reach.fields.add(keys)
                found = self._made_from(key, keys)
                self._queue.extend((one, (), depth + 1, True) for one in self._gates(key))
            for one, wanted in found:
                self._queue.append((one, wanted, depth + isinstance(one, str), steers))
        return self._reached

    def _gates(self, key: str) -> list[str]:
        part = self._flow.parts.get(key)
        return [self._flow.named(key, edge.step) for edge in part.node.edges] if part else []

    def _made_from(self, key: str, keys: Keys) -> Iterator[tuple[Site | str, Keys]]:
        part = self._flow.parts.get(key)
        if part is None:
            return
        if key in self._skipped:
            for site in () if part.node.edges else part.sites:
                read = (one.keys[0] for one in site.expression.references if one.root == "steps")
                if any(self._flow.named(key, str(name)) in self._skipped for name in read):
                    yield site, ()
        elif "reshape" in part.node.templates:
            yield from ((site, ()) for site in part.sites)
        elif part.is_outputs:
            yield from _under(part, (), keys)
        elif part.kind == "set":
            yield from _under(part, ("value",), keys)
        elif part.kind == "loop":
            yield from _state(part, keys)
            yield from ((site, ()) for site in part.sites if site.place[0] in ("until", "max"))
        elif part.kind == "map":
            yield from self._items(part, keys)
        elif part.kind == "call" and key in self._flow.inside:
            yield f"{key}.{OUTPUTS}", keys
        else:
            yield from ((site, ()) for site in part.sites)

    def _items(self, part: Part, keys: Keys) -> Iterator[tuple[Site | str, Keys]]:
        yield from ((site, (0, "")) for site in part.sites if site.place[0] == "over")
        if "output" in part.node.templates:
            yield from _under(part, ("output",), keys[1:])
        elif part.node.inner and part.node.inner.nodes:
            yield f"{part.key}.{next(reversed(part.node.inner.nodes))}", keys[1:]

    def _read_by(self, site: Site, wanted: Keys) -> Iterator[tuple[Site | str, Keys]]:
        part = self._flow.parts[site.key]
        for reference in site.expression.references:
            keys = reference.keys + (wanted if site.copied else ())
            kind = {"item": "map", "state": "loop", "inputs": "call"}.get(reference.root, "")
            owner = part if site.is_inner and part.kind == kind else part.around(kind)
            if reference.root in ("steps", "errors"):
                yield self._flow.named(site.key, str(keys[0])), keys[1:]
            elif reference.root == "output":
                yield site.key, keys
            elif reference.root == "outputs":
                yield from _under(part, (), keys)
            elif owner is None:
                yield from [(INPUTS, keys)] if kind == "call" else []
            elif kind == "map":
                yield from _under(owner, ("over",), (0, *keys))
            else:
                yield from _state(owner, keys) if kind == "loop" else _under(owner, ("with",), keys)


def _state(loop: Part, keys: Keys) -> Iterator[tuple[Site, Keys]]:
    yield from _under(loop, ("state",), keys)
    yield from _under(loop, ("next",), keys)


def _under(part: Part, field: Keys, keys: Keys) -> Iterator[tuple[Site, Keys]]:
    """The expressions that make `keys` of a field, each with the keys wanted of it in turn."""
    for site in part.sites:
        inner = site.place[len(field) :]
        if site.place[: len(field)] == field and overlap(inner, keys):
            is_whole = str(dig(part.settings, site.place)).strip().startswith("${{")
            yield site, keys[len(inner) :] if is_whole else ()

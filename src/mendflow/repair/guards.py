"""What no patch may do, and what only a person may promote."""

import re
from collections.abc import Iterable, Iterator

from mendflow.model.base import Json
from mendflow.model.graph import edges_of
from mendflow.model.identity import step_id
from mendflow.model.patch import differences
from mendflow.model.problems import KeyPath
from mendflow.model.steps import AgentStep, CallStep, ChatStep, HttpStep, Step, ToolStep
from mendflow.model.workflow import Workflow, walk
from mendflow.repair.drafts import Draft
from mendflow.repair.sites import Site, sites_of

_OPEN_TO_PATCHES = ("steps", "outputs")
_STRICTNESS = {"read": 0, "idempotent": 1, "write": 2}
# Up to the first slash that follows the host, with any expression in it.
_ORIGIN = re.compile(r"\s*(?:\$\{\{.*?\}\}|://|[^/?#])*", re.DOTALL)
_ROUTING_PARAMS = ("api_base", "base_url", "api_key", "extra_headers")


def forbidden(before: Workflow, after: Workflow, models: Iterable[str] = ()) -> str | None:
    """Why this change gets not even a trial. `models` are those that a step may be switched to."""
    return next(_breaches(before, after, set(models)), None)


def _breaches(before: Workflow, after: Workflow, models: set[str]) -> Iterator[str]:
    for name in Workflow.model_fields.keys() - _OPEN_TO_PATCHES:
        if getattr(before, name) != getattr(after, name):
            yield f"it changes the workflow's `{name}`"
    if before.outputs.keys() - after.outputs.keys():
        yield "it removes an output"
    old, new = dict(walk(before.steps)), dict(walk(after.steps))
    origins = {_origin(step) for step in old.values()}
    models |= {model for step in old.values() for model in _models(step)}
    for name in old | new:
        if old.get(name) != new.get(name):
            for breach in _step_breaches(old.get(name), new.get(name), origins, models):
                yield f"it {breach}, in the step {name}"
    changes = list(differences(before.as_written(), after.as_written()))
    if "secrets" in repr(changes) and _secret_uses(before) != _secret_uses(after):
        yield "it changes where a secret goes"
    is_computed = any("steps" in one or "item" in one or "state" in one for one in origins)
    if is_computed and _moves_a_computed_host(after, [path for path, _, _ in changes]):
        yield "it changes a value from which a URL's host is made"


def _step_breaches(
    old: Step | None, new: Step | None, origins: set[str], models: set[str]
) -> Iterator[str]:
    def changed(field: str, default: Json = None) -> bool:
        return bool(getattr(old, field, default) != getattr(new, field, default))

    if changed("checks", []):
        yield "changes a check"
    if any(step and step.kind == "approval" for step in (old, new)):
        yield "changes an approval"
    if new is None:
        return
    if old and getattr(old, "schema_", None) is not None and changed("schema_"):
        yield "changes a schema"
    if changed("on_error", "fail") or changed("on_item_error", "fail"):
        yield "changes what becomes of an error"
    if getattr(old, "until", None) is not None and getattr(new, "until", None) is None:
        yield "lets a loop end without its condition"
    if _origin(new) and _origin(new) not in ({_origin(old)} if _origin(old) else origins):
        yield "changes a URL's host"
    if not models.issuperset(_models(new)):
        yield "names a model that is not permitted"
    if _routing(old) != _routing(new):
        yield "changes where a model's requests go"
    is_other_call = any(map(changed, ("kind", "use", "method", "url")))
    if (old and _strictness(new) < _strictness(old)) or (
        new.effect and _may_act(new) and is_other_call
    ):
        yield "lowers an effect class"


def _origin(step: Step | None) -> str:
    found = _ORIGIN.match(step.url) if isinstance(step, HttpStep) else None
    return found[0].strip() if found else ""


def _models(step: Step) -> list[str]:
    return [step.model, *step.fallbacks] if isinstance(step, ChatStep) else []


def _routing(step: Step | None) -> Json:
    params = (step.params if isinstance(step, ChatStep) else None) or {}
    return params if isinstance(params, str) else [params.get(name) for name in _ROUTING_PARAMS]


def _may_act(step: Step) -> bool:
    """Whether it would be an effect if it declared nothing."""
    if isinstance(step, HttpStep):
        return step.method.strip().upper() not in ("GET", "HEAD")
    return isinstance(step, ToolStep | CallStep) or (
        isinstance(step, AgentStep) and bool(step.tools)
    )


def _strictness(step: Step) -> int:
    return _STRICTNESS[step.effect or ("write" if _may_act(step) else "read")]


def _secret_uses(workflow: Workflow) -> set[tuple[Json, ...]]:
    return {
        (site.path, site.source)
        for site in sites_of(workflow)
        if any(reference.root == "secrets" for reference in site.expression.references)
    }


def _moves_a_computed_host(after: Workflow, changed: list[KeyPath]) -> bool:
    sites = list(sites_of(after))
    pending = [
        site
        for site in sites
        if site.owner and site.span and site.field == "url"
        if site.span[0] < len(_origin(site.owner.step))
    ]
    sources: set[tuple[str, Json]] = set()
    while pending:
        for source in set(_sources(pending.pop())) - sources:
            sources.add(source)
            pending += [site for site in sites if _feeds(site.path, source)]
    return any(_feeds(path, source) for path in changed for source in sources)


def _sources(site: Site) -> Iterator[tuple[str, Json]]:
    """Each step that the site reads, and the key that it reads there."""
    for reference in site.expression.references:
        keys = (*reference.keys, None, None)
        if reference.root == "steps":
            yield str(keys[0]), keys[1]
        elif reference.root in ("item", "state") and site.owner:
            yield from ((holder, keys[0]) for holder in site.owner.holders)


def _feeds(path: tuple[Json, ...], source: tuple[str, Json]) -> bool:
    step, key = source
    while path[:1] == ("steps",) and len(path) > 1:
        name, path = path[1], path[2:]
        if name == step:
            is_by_key = len(path) > 1 and path[0] in ("value", "state", "next") and key is not None
            return path[1] == key if is_by_key else path[:1] not in (("steps",), ("retry",))
    return False


def reasons_for_a_person(draft: Draft) -> list[str]:
    """How the patch adds, removes or reroutes an effect."""
    name = draft.candidates[0].workflow
    before, after = (dict(walk(one.version.workflows[name].steps)) for one in (draft.root, draft))
    executions = [
        e for one in draft.outcomes.values() for e in one.executions.values() if e.attempts
    ]
    reads = {step_id(e.path) for e in executions if e.effect == "read" and e.kind == "tool"}
    reads -= {step_id(e.path) for e in executions if e.effect != "read"}
    rerouted = {one.step for one in draft.candidates if one.cause != "interface_mismatch"}
    reasons = []
    for step in before | after:
        old, new = before.get(step), after.get(step)
        if (
            old
            and new
            and old.kind == "tool"
            and step in reads
            and getattr(old, "use", 0) == getattr(new, "use", 0)
        ):
            continue
        if not any(one and (_strictness(one) or one.kind == "approval") for one in (old, new)):
            continue
        if old is None or new is None:
            reasons.append(f"it {'removes' if old else 'adds'} the effect {step}")
        elif _route(step, before) != _route(step, after) or any(
            gate in rerouted and after[gate].kind in ("switch", "map", "loop")
            for gate in _gates(step, after)
        ):
            reasons.append(f"it changes when or where the effect {step} is made")
    return list(dict.fromkeys([*reasons, *_effects_that_moved(draft)]))


def _gates(step: str, steps: dict[str, Step]) -> set[str]:
    """The steps whose edges lead to this one, or to a block around it."""
    gates, pending = set(), [step]
    while pending:
        if (name := pending.pop()) not in gates and name in steps:
            gates.add(name)
            pending += [edge.step for edge in edges_of(steps[name])]
            pending += [outer for outer, one in steps.items() if name in getattr(one, "steps", ())]
    return gates


def _route(step: str, steps: dict[str, Step]) -> Json:
    aim = ("use", "url", "method", "workflow", "tools", "retry")
    edges = {gate: steps[gate].after for gate in _gates(step, steps)}
    return [getattr(steps[step], field, None) for field in aim], edges


def _effects_that_moved(draft: Draft) -> Iterator[str]:
    for case, after in draft.outcomes.items():
        before = draft.root.outcomes[case]
        for path in before.effects.keys() | after.effects.keys():
            skipped = [one.executions.get(path) for one in (before, after)]
            is_dropped = path not in after.executions and after.failure is None
            is_added = path not in before.executions and before.outputs is not None
            if is_dropped or is_added or any(one and one.status == "skipped" for one in skipped):
                yield f"it changes when or where the effect {step_id(path)} is made"
        for path in after.changed_effects():
            yield f"it changes the arguments of {step_id(path)}, which was already made"

"""What no patch may do."""

import re
from collections.abc import Iterable, Iterator

from mendflow.model.base import Json
from mendflow.model.kinds import PROVIDER_PARAMS, may_act, presumed_effect, strength
from mendflow.model.patch import differences
from mendflow.model.problems import KeyPath
from mendflow.model.steps import ChatStep, HttpStep, Step
from mendflow.model.workflow import Workflow, walk
from mendflow.repair.sites import Site, sites_of

_OPEN_TO_PATCHES = ("steps", "outputs")
# Up to the first slash that follows the host, with any expression in it.
_ORIGIN = re.compile(r"\s*(?:\$\{\{.*?\}\}|://|[^/?#])*", re.DOTALL)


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
    if (old and strength(presumed_effect(new)) < strength(presumed_effect(old))) or (
        new.effect and may_act(new) and is_other_call
    ):
        yield "lowers an effect class"


def _origin(step: Step | None) -> str:
    found = _ORIGIN.match(step.url) if isinstance(step, HttpStep) else None
    return found[0].strip() if found else ""


def _models(step: Step) -> list[str]:
    return [step.model, *step.fallbacks] if isinstance(step, ChatStep) else []


def _routing(step: Step | None) -> Json:
    params = (step.params if isinstance(step, ChatStep) else None) or {}
    return params if isinstance(params, str) else [params.get(name) for name in PROVIDER_PARAMS]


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

"""What a workflow names and someone else must provide."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

from mendflow.model.inputs import misfits
from mendflow.model.problems import KeyPath, Problem, did_you_mean, error, warning
from mendflow.model.steps import AgentStep, CallStep, ChatStep, RetrieveStep, ToolStep
from mendflow.model.validation.fields import is_computed
from mendflow.model.validation.outline import Outline, Site
from mendflow.model.values import as_text
from mendflow.model.workflow import Workflow


@dataclass(frozen=True)
class AtHand:
    """What exists here. The workflow may run elsewhere, so an absence is only a warning."""

    tools: Collection[str] = ()
    mcp_servers: Collection[str] = ()
    secrets: Collection[str] = ()
    collections: Collection[str] = ()
    has_model: Callable[[str], bool] = lambda name: False
    find_workflow: Callable[[str], Workflow | None] = lambda name: None


def absences(outline: Outline, secrets: Mapping[str, KeyPath], here: AtHand) -> Iterator[Problem]:
    for name, path in secrets.items():
        if name not in here.secrets:
            fix = f"set MENDFLOW_SECRET_{name} where the workflow runs"
            yield warning(path, f"the secret {name!r} is not set", fix)
    warned = set()
    for site in outline.sites:
        for noun, name, field, known, fix in _missing(site, here):
            if (noun, name) not in warned:
                warned.add((noun, name))
                cause = f"the {noun} {name!r} is not at hand"
                yield warning((*site.path, field), cause, outline.suggest(name, known, fix))
        if isinstance(site.step, CallStep):
            own = site.step.workflow == outline.workflow.name
            called = outline.workflow if own else here.find_workflow(site.step.workflow)
            yield from _call_problems(site.step, site.path, called)


def _missing(site: Site, here: AtHand) -> Iterator[tuple[str, str, str, Collection[str], str]]:
    step = site.step
    tools = [("use", step.use)] if isinstance(step, ToolStep) else []
    tools += [("tools", name) for name in step.tools] if isinstance(step, AgentStep) else []
    for field, name in tools:
        if name not in here.tools and name.partition(".")[0] not in here.mcp_servers:
            yield "tool", name, field, here.tools, "provide it with --tools or in mendflow.toml"
    if isinstance(step, ChatStep):
        for field, name in [("model", step.model), *(("fallbacks", n) for n in step.fallbacks)]:
            if not is_computed(name) and not here.has_model(name):
                yield "model", name, field, (), "set its provider's key, or list it under [models]"
    if isinstance(step, RetrieveStep) and step.from_ not in here.collections:
        yield "collection", step.from_, "from", here.collections, "fill it with `mendflow index`"


def _call_problems(step: CallStep, path: KeyPath, called: Workflow | None) -> Iterator[Problem]:
    if called is None:
        cause = f"no valid workflow {step.workflow!r} is at hand"
        fix = f"put {step.workflow}.yaml beside this file or in --library, and validate it too"
        yield warning((*path, "workflow"), cause, fix)
        return
    given = step.with_
    if isinstance(given, str) or any(map(is_computed, given)):
        return
    for name in given:
        if name not in called.inputs:
            fix = did_you_mean(name, called.inputs, "remove it")
            yield error((*path, "with", name), f"{step.workflow!r} has no input {name!r}", fix)
    for name, schema in called.inputs.items():
        if name not in given and "default" not in schema:
            cause = f"{step.workflow!r} needs the input {name!r}"
            yield error((*path, "with"), cause, "add it to `with`")
        elif name in given and "${{" not in as_text(given[name]):
            for why in misfits(schema, given[name]):
                cause = f"the input {name!r} of {step.workflow!r} is wrong: {why}"
                yield error((*path, "with", name), cause, "correct it")

"""Converts an app's nodes one by one, and puts the workflow together."""

from dataclasses import replace

from mendflow.formats.dify.app import App
from mendflow.formats.dify.failures import add_error_handling
from mendflow.formats.dify.graph import ENTRIES, ONWARD, Flow, Graph, Node
from mendflow.formats.dify.nodes import CONVERTERS, HOLDER_CONVERTERS
from mendflow.formats.dify.nodes.blocks import answers
from mendflow.formats.dify.scope import Block, Draft
from mendflow.formats.dify.simple_apps import workflow_of_app
from mendflow.formats.dify.values import Value, expression_of, template_of
from mendflow.formats.foreign_json import mapping
from mendflow.formats.platforms import (
    MISSHAPEN,
    Conversion,
    NodeReport,
    UnconvertibleError,
    UnsupportedError,
    key_of,
    literal,
    problem_with,
    slug,
    steps_in,
    unsupported_step,
)
from mendflow.model.base import Json
from mendflow.model.expressions import marked

_CHAT_MODES = ("advanced-chat", "chat", "agent-chat")
_FEATURES = {
    "sensitive_word_avoidance": "content moderation",
    "annotation_reply": "annotation replies",
    "text_to_speech": "text to speech",
    "speech_to_text": "speech to text",
}


def convert(document: Json) -> Conversion:
    about = mapping(document.get("app") or document.get("rag_pipeline"))
    written = workflow_of_app(document)
    graph = Graph(written.get("graph"))
    has_answer = any(node.type == "answer" for node in graph.nodes.values())
    app = App(graph, written, is_chat=about.get("mode", has_answer and "chat") in _CHAT_MODES)
    top = Block(app, Flow(graph, None))
    if not top.flow.roots:
        raise UnconvertibleError(
            "workflow.graph.nodes: there is no start node or trigger; add one in Dify"
        )
    top.steps |= app.environment()
    _fill(top)
    outputs = _outputs(top)
    workflow = {
        "mendflow": 1,
        "name": slug(str(about.get("name") or ""), "dify-app"),
        "goal": str(about.get("description") or "").strip(),
        "schedules": [one | _chosen(draft) for draft, one in app.schedules],
        "inputs": dict(app.inputs),
        "steps": top.steps,
        "outputs": outputs,
    }
    workflow = {key: value for key, value in workflow.items() if value or key == "steps"}
    reports = [_report(app, node) for node in graph.nodes.values()]
    features = mapping(written.get("features"))
    notes = [
        f"Dify's {feature} is switched on, and is not imported"
        for name, feature in _FEATURES.items()
        if mapping(features.get(name)).get("enabled")
    ]
    return Conversion(workflow, reports, notes, memo=top)


def _fill(block: Block) -> None:
    app = block.app
    for node in block.flow.order:
        has_step = not node.type.endswith("-start")
        draft = Draft(block, node, id=app.ids.new(node.title, node.type) if has_step else "")
        app.rank[node.id] = len(app.rank)
        draft.after = _after(draft)
        try:
            _convert(draft)
        except UnsupportedError as error:
            draft = _unsupported(draft, str(error))
        except MISSHAPEN:
            draft = _unsupported(draft, "its settings are incomplete or damaged")
        app.drafts[node.id] = block.drafts[node.id] = draft
        block.steps |= draft.steps


def _convert(draft: Draft) -> None:
    node = draft.node
    if node.id in draft.block.flow.circular:
        raise UnsupportedError("its edges lead back to it, which Dify no longer allows")
    if node.type in HOLDER_CONVERTERS:
        HOLDER_CONVERTERS[node.type](draft, _fill)
    elif node.type in CONVERTERS:
        CONVERTERS[node.type](draft)
    else:
        raise UnsupportedError("mendflow does not know this type of node")
    add_error_handling(draft)
    for step in draft.steps.values():
        if problem := problem_with(step):
            raise UnsupportedError(problem)
    if node.type in ENTRIES:
        _open_run(draft)
    if len(draft.app.graph.incoming[node.id]) > len(draft.edges) > 0:
        draft.caveats.append("it does not wait for the nodes before it that nothing leads to")


def _unsupported(failed: Draft, why: str) -> Draft:
    node, app = failed.node, failed.app
    draft = Draft(failed.block, node, [why], failed.id or app.ids.new(node.type), failed.after)
    step = unsupported_step(node.title, node.type, why)
    draft.add(step.pop("kind"), step)
    draft.fidelity = "unsupported"
    draft.exits = dict.fromkeys(node.handles, draft.id)
    draft.any_output = lambda name: Value(key_of(draft.own, name))
    for inner in list(app.rank)[app.rank[node.id] + 1 :] if failed.inner else ():
        app.drafts.pop(inner, None)
    if node.type in ENTRIES:
        _open_run(draft)
    return draft


def _after(draft: Draft) -> Json:
    block, flow = draft.block, draft.block.flow
    exits = [block.drafts[edge.source].exits.get(edge.handle) for edge in draft.edges]
    is_certain = all(flow.implies(draft.node, edge.source, edge.handle) for edge in draft.edges)
    if not is_certain and None in exits:
        exits[exits.index(None)] = _first_step(block)
    edges = list(dict.fromkeys(filter(None, exits)))
    return {"any": edges} if len(edges) > 1 and not is_certain else edges


def _first_step(block: Block) -> str:
    """A start has no step, until a node needs its edge as one of several that may be taken."""
    root = block.drafts[block.flow.roots[0].id]
    root.id = root.id or block.app.ids.new(root.node.type)
    block.steps[root.id] = root.steps[root.id] = {"kind": "set", "value": None}
    return root.id


def _open_run(draft: Draft) -> None:
    """A chat has its inputs, whether or not a node reads them."""
    app = draft.app
    draft.exits.setdefault(ONWARD, None)
    if app.is_chat:
        app.system("query")
        app.history()
    if app.takes_files():
        app.system("files")
    _follow_trigger(draft)


def _follow_trigger(draft: Draft) -> None:
    app, roots = draft.app, draft.block.flow.roots
    if len(roots) < 2:
        return
    choice = app.inputs.setdefault("trigger", {"enum": [], "default": draft.id})
    choice["enum"].append(draft.id)
    step_id = draft.helper_id("chosen")
    chosen = {"kind": "switch", "cases": {"yes": f"inputs.trigger == {draft.id!r}"}}
    for step in draft.steps.values():
        step["after"] = [f"{step_id}.yes"]
    draft.steps = {step_id: chosen} | draft.steps
    draft.exits[ONWARD] = draft.exits[ONWARD] or f"{step_id}.yes"


def _chosen(draft: Draft) -> dict[str, Json]:
    return {"inputs": {"trigger": draft.id}} if len(draft.block.flow.roots) > 1 else {}


def _outputs(top: Block) -> dict[str, Json]:
    app, end = top.app, top.end()
    results: dict[str, list[str]] = {}
    for draft in top.drafts.values():
        for name, value in draft.results.items():
            results.setdefault(name, []).insert(0, value.source)
    outputs: dict[str, Json] = {
        name: marked(f"first({', '.join(sources)})" if sources[1:] else sources[0])
        for name, sources in results.items()
    }
    said = answers(top)
    if said or app.is_chat:
        outputs["answer"] = template_of(said)
        outputs.setdefault("files", _files_shown(top))
    if app.is_chat:
        turn = (
            f"[{{'role': 'user', 'content': {end.need(['sys', 'query']).source}}}, "
            f"{{'role': 'assistant', 'content': {_whole(said)}}}]"
        )
        outputs["history"] = marked(f"{app.history().source} + {turn}")
    if names := app.variables("conversation"):
        outputs["conversation"] = {
            literal(name): marked(end.need(["conversation", name]).source) for name in names
        }
    return outputs


def _files_shown(top: Block) -> Json:
    """Those of the last answer that ran."""
    speakers = [draft for draft in top.drafts.values() if draft.node.type == "answer"]
    if not any(draft.files for draft in speakers):
        return []
    choices = []
    for draft in reversed(speakers):
        files = [one.otherwise().listed() for one in draft.files]
        choices.append(f"({' + '.join(files) or '[]'} if {draft.own} is not None else [])")
    return marked(f"first({', '.join(choices)}, [])")


def _whole(said: list[str | Value]) -> str:
    """A chain of `+` may be only so long."""
    if len(said) < 10:
        return expression_of(said)
    return f"''.join([{', '.join(expression_of([one]) for one in said)}])"


def _report(app: App, node: Node) -> NodeReport:
    report = NodeReport(node.title, node.type, id=node.id)
    draft = app.drafts.get(node.id)
    if draft is None:
        holder = app.drafts.get(node.holder)
        if holder and holder.fidelity == "unsupported":
            return replace(report, fidelity="unsupported", why="it is inside an unsupported node")
        return replace(report, why="nothing leads to it, so it never runs, and has no step")
    caveats = list(dict.fromkeys(draft.caveats))
    own = {draft.id, *draft.roles}
    steps = [step_id for step_id, _, _ in steps_in({"steps": draft.steps}) if step_id in own]
    return replace(
        report,
        fidelity="approximate" if caveats and draft.fidelity == "exact" else draft.fidelity,
        why="; ".join([*dict.fromkeys(draft.remarks), *caveats]),
        steps=tuple(sorted(steps, key=lambda step_id: step_id != draft.id)),
        outputs=tuple(draft.results) or (("answer",) if node.type == "answer" else ()),
    )

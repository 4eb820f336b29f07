"""A canvas as a workflow: each node's steps, joined by its edges."""

from mendflow.formats.coze import canvas
from mendflow.formats.coze.canvas import Node, read_canvas, refusal
from mendflow.formats.coze.failures import handle_failures
from mendflow.formats.coze.forms import Form, form_of
from mendflow.formats.coze.nodes.blocks import each_item
from mendflow.formats.coze.nodes.code import own_outputs
from mendflow.formats.coze.nodes.table import CONVERTERS
from mendflow.formats.coze.translation import Site, Translation, declared_fields
from mendflow.formats.coze.values import Value
from mendflow.formats.coze.wiring import steps_of
from mendflow.formats.platforms import Conversion, NodeReport, literal, slug, unsupported_step
from mendflow.model.base import Json

_UNKNOWN = "Coze Studio has no such type of node"


def convert(document: Json) -> Conversion:
    form = form_of(document)
    translation = translate(form)
    workflow = {"mendflow": 1, "name": slug(form.name, "coze-workflow")}
    workflow |= {"goal": form.description} if form.description else {}
    workflow |= {"inputs": translation.inputs, "steps": translation.steps}
    workflow["outputs"] = translation.outputs
    nodes = [_report(node, translation) for node in translation.graph.walk()]
    return Conversion(workflow, nodes, translation.notes, memo=translation)


def translate(form: Form) -> Translation:
    graph = read_canvas(form.canvas, is_selection=form.is_selection)
    translation = Translation(graph, _convert_node, is_selection=form.is_selection)
    translation.steps = steps_of(translation, graph)
    if translation.faults:
        raise refusal(*translation.faults)
    if not any(node.type == canvas.END for node in graph.order):
        _give_last_nodes(translation)
    return translation


def _convert_node(site: Site) -> None:
    def one_run(site: Site) -> None:
        CONVERTERS.get(site.node.type, _unknown)(site)
        handle_failures(site)

    if site.node.batch:
        each_item(site, one_run)
    else:
        one_run(site)


def _unknown(site: Site) -> None:
    site.parameters()
    site.differs(_UNKNOWN, "unsupported")
    site.built.rest = site.put(unsupported_step(site.node.title, site.node.type, _UNKNOWN))
    site.built.fields = declared_fields(site.built.rest, own_outputs(site.node))


def _give_last_nodes(translation: Translation) -> None:
    """A copied selection has no End."""
    graph = translation.graph
    for node in graph.order:
        built = translation.built[node]
        if built.fields and not graph.connected[node]:
            translation.outputs[literal(built.id)] = Value.holding(built.fields).written
    translation.notes.append("there is no End node, so the outputs are those of the last nodes")


def _report(node: Node, translation: Translation) -> NodeReport:
    built = translation.built.get(node)
    if built is None:
        why = "it is left out, since no edge from the start reaches it"
        return NodeReport(node.title, node.type, why=why, id=node.id)
    steps = [*built.steps, *built.inner]
    steps.sort(key=lambda step: step != built.id)
    outputs = tuple(translation.outputs) if node.type == canvas.END else ()
    why = "; ".join(built.reasons)
    return NodeReport(node.title, node.type, built.fidelity, why, node.id, tuple(steps), outputs)

"""Edges. A node runs when all that lead to it have settled, if one of them was taken."""

from mendflow.formats.coze.canvas import START, Graph, Link, Node
from mendflow.formats.coze.translation import Step, Translation
from mendflow.model.base import Json


def steps_of(translation: Translation, graph: Graph, opening: str | None = None) -> dict[str, Step]:
    """The steps of a canvas or a body. `opening` is the edge that its first nodes wait for."""
    for node in graph.order:
        translation.build(node)
    steps: dict[str, Step] = {}
    for node in graph.order:
        built = translation.built[node]
        built.opening = [step_id for step_id, step in built.steps.items() if "after" not in step]
        after = built.opening and _after(translation, graph, node, opening, steps)
        for step_id in built.opening if after else ():
            step = built.steps[step_id]
            built.steps[step_id] = {"kind": step["kind"], "after": after} | step
        steps |= built.steps
    return steps


def edge_of(translation: Translation, link: Link) -> str:
    built = translation.built[link.source]
    return built.edges.get(link.port, built.id)


def _after(
    translation: Translation, graph: Graph, node: Node, opening: str | None, steps: dict[str, Step]
) -> Json:
    links = [link for link in graph.incoming[node] if link.source is not graph.entry]
    edges = list(dict.fromkeys(edge_of(translation, link) for link in links))
    if not links:
        return [opening] if opening else None
    if graph.takes_all(node):
        return edges
    if len(links) < len(graph.incoming[node]):
        edges.insert(0, opening or _beginning(translation, graph, steps))
    return {"any": edges}


def _beginning(translation: Translation, graph: Graph, steps: dict[str, Step]) -> str:
    """A step that always runs, for a node that follows both the start and a branch."""
    assert graph.entry
    built = translation.built[graph.entry]
    if not built.beginning:
        is_start = graph.entry.type == START
        built.beginning = built.id if is_start else translation.ids.new(f"{built.id[:36]} begin")
        built.inner.append(built.beginning)
        steps[built.beginning] = {"kind": "set", "value": True}
    return built.beginning

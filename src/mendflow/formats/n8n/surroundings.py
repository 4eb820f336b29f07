"""What a code step is given besides its items: only what its expressions or code mention."""

import re
from typing import TYPE_CHECKING

from mendflow.formats.n8n.canvas import Node
from mendflow.formats.n8n.javascript import Parsed, Shown
from mendflow.formats.n8n.mentions import Mentions, mentions_in
from mendflow.formats.n8n.order import done_output
from mendflow.formats.n8n.translation import DEFAULT_ZONE, joined, main_output
from mendflow.formats.platforms import literal, secret_name
from mendflow.formats.platforms.credentials import MARKER
from mendflow.model.base import Json
from mendflow.model.expressions import marked

if TYPE_CHECKING:
    from mendflow.formats.n8n.site import Site

_DATES = re.compile(
    r"[$_](now|today)\b|DateTime|\.(format|plus|minus|beginningOf|extract|diffTo)\("
)
_OF_DATES = ("dateTime", "scheduleTrigger")
_CAVEATS = {
    r"\$execution|\$resumeWebhookUrl": "`$execution` has no id or URL of n8n's",
    r"[gG]etWorkflowStaticData": "its static data lasts only for this step",
    r"setLocale|toLocale\w*String\(\s*[^)\s]|\bIntl\.": (
        "of a locale, only figures are known, and names are English"
    ),
    r"helpers\.(http|request)|\bfetch\(": (
        "it makes a request, which fails, since code has no network"
    ),
    (
        r"require\(\s*(?!['\"](node:)?(crypto|" r"url|buffer|luxon)['\"])"
    ): "it needs a package, and fails there",
}


def surroundings(site: "Site", given: dict[str, Json], written: Json) -> dict[str, Json]:
    """`given` has `node` and the items. `written` is the parameters or the code."""
    translation, mentions = site.translation, mentions_in("\n".join(_texts(written)))
    text = mentions.text
    if _DATES.search(text) or site.node.type in _OF_DATES or "\ndateTime\n" in f"\n{text}\n":
        given["node"]["timezone"] = literal(translation.zone)
        if translation.zone == DEFAULT_ZONE:
            translation.notes[
                f"dates are in {DEFAULT_ZONE}, n8n's default, unless the file names a zone"
            ] = None
    earlier = [link.source.name for link in translation.order.links_into(site.node)]
    if "$input.context" in text:
        mentions.contexts.update(earlier)
    if "$parameter" in text:
        mentions.parameters.add(site.node.name)
    for pattern, caveat in _CAVEATS.items():
        if re.search(pattern, text):
            site.built.differs(caveat)
    document = translation.document
    about = {"id": document.get("id"), "name": document.get("name"), "active": True}
    more = _of_other_nodes(site, mentions) | {
        "env": {name: marked(f"secrets.{secret_name(name)}") for name in mentions.environment},
        "secrets": {found[1]: found[0] for found in MARKER.finditer(text)},
        "workflow": "$workflow" in text and literal(about),
        "previous": re.search(r"\$prevNode|\$input\.context", text)
        and literal("".join(earlier[:1])),
        "round": bool(site.loops) and re.search(r"runIndex", text) and marked("index"),
    }
    return given | {name: value for name, value in more.items() if value}


def _texts(written: Json) -> list[str]:
    if isinstance(written, Parsed | Shown):
        written = vars(written)
    if isinstance(written, dict | list):
        inner = written.values() if isinstance(written, dict) else written
        return [text for one in inner for text in _texts(one)]
    return [written] if isinstance(written, str) else []


def _of_other_nodes(site: "Site", mentions: Mentions) -> dict[str, Json]:
    translation = site.translation
    names = (
        [*translation.nodes] if mentions.reads_any_node else [*mentions.nodes, *mentions.contexts]
    )
    named = [translation.nodes[name] for name in names if name in translation.nodes]
    ran = [one for one in named if one in translation.order.position and one is not site.node]
    earlier = [node for node in ran if node in translation.built]
    if late := [node.name for node in ran if node not in earlier and not mentions.reads_any_node]:
        site.built.differs(
            f"it reads {', '.join(late)}, which comes later and so has no items here"
        )

    def items(node: Node, output: int) -> str:
        return translation.items(node, output, site.loops)

    def connected(node: Node) -> str:
        outputs = translation.order.outputs_towards(node, site.node) or [main_output(node)]
        return marked(joined([items(node, output) for output in outputs]))

    return {
        "nodes": {literal(node.name): connected(node) for node in earlier},
        "branches": {
            literal(node.name): [
                marked(items(node, n)) for n in range(max(len(translation.built[node].outputs), 2))
            ]
            for node in earlier
            if node.name in mentions.branches
        },
        "contexts": {
            literal(n.name): _context(site, n) for n in earlier if n.name in mentions.contexts
        },
        "parameters": {
            literal(name): literal(translation.nodes[name].raw.get("parameters"))
            for name in sorted(mentions.parameters & translation.nodes.keys())
        },
    }


def _context(site: "Site", node: Node) -> Json:
    """What Loop Over Items knows of its progress."""
    translation = site.translation
    loop = translation.loop_led_by(node)
    if node.type != "splitInBatches" or loop is None:
        return {}
    within = [one for one in translation.order.around[node] if one in site.loops]
    items = joined(translation.along(translation.order.links_into(node), within))
    rounds = f"ceil(len({items}) / {batch_size(node)})"
    if loop not in site.loops:
        is_done = translation.order.outputs_towards(node, site.node) == [done_output(node)]
        progress = {
            "currentRunIndex": rounds if is_done else f"{rounds} - 1",
            "maxRunIndex": rounds,
        }
        return {"done": is_done, "noItemsLeft": True} | {k: marked(v) for k, v in progress.items()}
    if loop is not site.loops[-1]:
        site.built.differs(f"the context of {node.name} counts the rounds of the innermost loop")
    progress = {
        "noItemsLeft": f"index + 1 >= {rounds}",
        "currentRunIndex": "index",
        "maxRunIndex": rounds,
    }
    return {"done": False} | {name: marked(source) for name, source in progress.items()}


def batch_size(node: Node) -> int:
    written = str(node.get("batchSize", 1 if node.version >= 3 else 10)).strip("={} ")
    return max(int(written), 1) if written.isdecimal() else 1

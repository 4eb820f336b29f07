"""What a node's expressions and code read besides its own items."""

import re
from dataclasses import dataclass, field

from mendflow.formats.n8n.canvas import Node
from mendflow.formats.traces.assembly import texts_in

_QUOTED = r"""\s*+(?P<quote>["'`])(?P<name>(?:\\.|(?!(?P=quote)).){1,300}+)(?P=quote)\s*+"""
_BY_CALL = re.compile(
    rf"(?:\$|(?<![\w.])_)\({_QUOTED}\)\s*+\??\.?\s*+(?P<member>\w*)(?P<rest>\(\s*\d)?"
)
_BY_INDEX = re.compile(rf"\$(?:node\[|items\(){_QUOTED}(?P<rest>,\s*\d)?\]?\.?(?P<member>\w*)")
_BY_KEY = re.compile(r"\$node\.(?P<name>\w+)\.?(?P<member>\w*)(?P<rest>)")
_COMPUTED_NAME = re.compile(r"""\$(?:\(|node\[)\s*+(?:[\w$]|`[^`]*\$\{|["'][^"']*["']\s*\+)""")
_ENVIRONMENT = re.compile(r"""\$(?:env|vars)(?:\.|\[["'])(\w+)""")
_UNPAIRED = ("all", "first", "last", "isExecuted", "params", "context")


@dataclass
class Mentions:
    text: str
    nodes: dict[str, None] = field(default_factory=dict)
    paired: set[str] = field(default_factory=set)
    """The nodes from which it reads the item that its own came from."""
    branches: set[str] = field(default_factory=set)
    """Those of which it names an output."""
    contexts: set[str] = field(default_factory=set)
    parameters: set[str] = field(default_factory=set)

    @property
    def environment(self) -> list[str]:
        return sorted(set(_ENVIRONMENT.findall(self.text)))

    @property
    def reads_any_node(self) -> bool:
        return bool(_COMPUTED_NAME.search(self.text))


def mentions_in(text: str) -> Mentions:
    mentions = Mentions(text)
    for pattern in (_BY_CALL, _BY_INDEX, _BY_KEY):
        for found in pattern.finditer(text):
            name, member = re.sub(r"\\(.)", r"\1", found["name"]), found["member"]
            mentions.nodes[name] = None
            for names, applies in (
                (mentions.paired, pattern is _BY_CALL and member not in _UNPAIRED),
                (mentions.branches, found["rest"]),
                (mentions.contexts, member == "context"),
                (mentions.parameters, member in ("params", "parameter")),
            ):
                names.update([name] if applies else [])
    return mentions


def mentions_of(node: Node) -> Mentions:
    parameters = [one.raw.get("parameters") for one in node.with_parts()]
    return mentions_in("\n".join(texts_in(parameters)))

"""The nodes that only compute: those that the library runs, and those that hold code."""

import re
from textwrap import indent

from mendflow.formats.foreign_json import mapping
from mendflow.formats.n8n.canvas import Node
from mendflow.formats.n8n.javascript import LIBRARY, is_expression, script
from mendflow.formats.n8n.site import Site
from mendflow.formats.n8n.surroundings import surroundings
from mendflow.formats.n8n.translation import Step, joined
from mendflow.formats.platforms import StepIds, UnsupportedError, foreign_imports, literal
from mendflow.model.base import Json
from mendflow.model.expressions import marked

IN_THE_LIBRARY = (
    *("set", "renameKeys", "stopAndError", "crypto", "if", "filter", "switch", "merge"),
    *("compareDatasets", "splitOut", "aggregate", "sort", "limit", "removeDuplicates"),
    *("itemLists", "summarize", "dateTime", "html", "htmlExtract", "markdown", "xml"),
    *("convertToFile", "extractFromFile", "moveBinaryData", "spreadsheetFile", "compression"),
)
# By type: a parameter, its default, and those of its values that the library lacks.
_OFFICE = ("html", "ods", "rtf", "xls", "xlsx")
_LACKING = {
    "merge": ("mode", "", ("combineBySql",)),
    "crypto": ("action", "", ("sign",)),
    "convertToFile": ("operation", "", (*_OFFICE, "iCal")),
    "extractFromFile": ("operation", "", (*_OFFICE, "pdf", "fromIcs")),
    "spreadsheetFile": ("fileFormat", "xls", _OFFICE),
}
_OTHER_PARSER = "another parser reads it, so odd markup and white space may come out otherwise"
JS_BEFORE, JS_AFTER = f"const main = {LIBRARY}.code(async function () {{\n", "\n});\n"
PYTHON_BEFORE, PYTHON_AFTER = (
    "import n8n_v1\n\n@n8n_v1.code\nasync def node():\n",
    "\n\nmain = node\n",
)


def in_the_library(site: Site) -> None:
    node = site.node
    name, usual, lacking = _LACKING.get(node.type, ("", "", ()))
    is_reading = node.type == "spreadsheetFile" and node.get("operation") != "toFile"
    if (chosen := node.get(name, "csv" if is_reading else usual)) in lacking:
        raise UnsupportedError(f"its {name} is {chosen}, for which the sandbox has no library")
    if node.type in ("markdown", "htmlExtract") or node.get("operation") == "extractHtmlContent":
        site.built.differs(_OTHER_PARSER)
    if node.get("operation") == "removeItemsSeenInPreviousExecutions":
        site.built.differs(
            "it remembers no earlier run, and drops only the repeats within this one"
        )
    if is_reading and not node.get("fileFormat"):
        site.built.differs("it reads the file as CSV")
    site.name_outputs(*_outputs(node))
    site.put(library_step(site, _items(site), _without_noise(mapping(node.raw.get("parameters")))))


def library_step(site: Site, items: dict[str, Json], parameters: dict[str, Json]) -> Step:
    given = surroundings(site, {"node": _settings(site), **items}, parameters)
    return {"kind": "javascript", "with": given, "code": script("node", parameters)}


def _settings(site: Site) -> dict[str, Json]:
    node, translation = site.node, site.translation
    settings = {
        "name": literal(node.name),
        "type": node.type,
        "version": node.version,
        "each": node.type == "functionItem" or node.get("mode") == "runOnceForEachItem",
        "outputs": site.built.outputs,
        "linked": translation.linked.get(node),
        "onError": node.on_error,
        "waitsForBoth": node.get("mode") == "chooseBranch" and translation.runs_by_branch,
        **{name: bool(node.raw.get(name)) for name in ("executeOnce", "alwaysOutputData")},
    }
    return {name: value for name, value in settings.items() if value}


def _items(site: Site) -> dict[str, Json]:
    if site.node.type in ("merge", "compareDatasets"):
        count = min(int(site.node.get("numberInputs", 2)), 10)
        return {"inputs": [marked(joined(site.links(number))) for number in range(count)]}
    links = site.links()
    return (
        {"links": list(map(marked, links))} if len(links) > 1 else {"input": marked(joined(links))}
    )


def _outputs(node: Node) -> list[str]:
    if node.type == "if":
        return ["true", "false"]
    if node.type == "compareDatasets":
        return ["only_a", "same", "different", "only_b"]
    if node.get("operation") == "removeItemsSeenInPreviousExecutions":
        return ["kept", "discarded"]
    if node.type != "switch":
        return []
    rules = node.get("rules.values" if node.version >= 3 else "rules.rules", [])
    titles = [str(mapping(rule).get("outputKey") or "") for rule in rules]
    titles += ["fallback"] * (node.get("options.fallbackOutput") == "extra")
    if node.version < 2 or node.get("mode") == "expression":
        titles = [""] * min(int(node.get("numberOutputs", node.get("outputsAmount", 4))), 100)
    names = StepIds(["error"])
    return [names.new(title.removeprefix("="), f"output {n}") for n, title in enumerate(titles)]


def _without_noise(value: Json, key: str = "") -> Json:
    """The editor gives each row an id, and each operator a name, which no node reads."""
    if isinstance(value, list):
        return [_without_noise(one, key) for one in value]
    if not isinstance(value, dict):
        return value
    noise = {"assignments": "id", "conditions": "id", "operator": "name"}.get(key)
    return {name: _without_noise(one, name) for name, one in value.items() if name != noise}


def code_parameter(node: Node) -> str:
    if node.type.startswith("function"):
        return "functionCode"
    return "pythonCode" if str(node.get("language")).startswith("python") else "jsCode"


def code(site: Site) -> None:
    node = site.node
    name = code_parameter(node)
    written = node.get(name)
    if written is None and node.type.startswith("function"):
        raise UnsupportedError("it has n8n's sample code, which the file leaves out")
    if is_expression(written) and "{{" in written:
        raise UnsupportedError("its code is itself an expression")
    source = str(written or "").removeprefix("=")
    site.name_outputs()
    if name != "pythonCode":
        given = surroundings(site, {"node": _settings(site), **_items(site)}, source)
        site.put({"kind": "javascript", "with": given, "code": JS_BEFORE + source + JS_AFTER})
        return
    if node.on_error:
        raise UnsupportedError("it is Python that goes on after an error")
    if packages := foreign_imports(source):
        site.built.differs(f"it imports {', '.join(packages)}, and fails there")
    if re.search(r"'''|\"\"\"", source):
        site.built.differs("as in n8n the code is indented, and with it a text of several lines")
    given = surroundings(site, {"node": _settings(site), "input": marked(site.input)}, source)
    body = indent(source or "return []", "    ")
    site.put({"kind": "python", "with": given, "code": PYTHON_BEFORE + body + PYTHON_AFTER})

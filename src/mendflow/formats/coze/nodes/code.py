"""The code node. Its author's code stays as it is, between the few lines that Coze adds too."""

from dataclasses import replace

from mendflow.formats.coze.canvas import BRANCHES, GIVES_DEFAULT, Node
from mendflow.formats.coze.shapes import ERROR_FIELDS, Shape, fields_of
from mendflow.formats.coze.translation import Site, declared_fields
from mendflow.formats.coze.typescript import without_types
from mendflow.formats.coze.values import Value
from mendflow.formats.platforms import foreign_imports, unsupported_step
from mendflow.model.steps import JavaScriptStep, PythonStep
from mendflow.model.validation.code import code_problems

PYTHON, JAVASCRIPT = 3, 5
BEFORE = """\
import asyncio, json, sys
class Args(dict): __getattr__ = dict.get
Output = dict

"""
AFTER = """

def main(coze_main=main, /, **params):
    return coze_main(Args(params=Args(params)))
"""


def code(site: Site) -> None:
    written, arguments = str(site.node.inputs.get("code") or ""), site.arguments()
    step: PythonStep | JavaScriptStep
    if str(site.node.inputs.get("language")) == str(PYTHON):
        step, lacks = (
            PythonStep(kind="python", code=written),
            [f"imports {name}" for name in foreign_imports(written)],
        )
        fields = {"code": BEFORE + written + AFTER, "with": arguments}
    else:
        erased, lacks = without_types(written)
        step = JavaScriptStep(kind="javascript", code=erased)
        fields = {"code": erased, "with": {"params": arguments}}
    faults = [
        one.message.partition(";")[0] for one in code_problems(step, ()) if one.severity == "error"
    ]
    if lacks:
        site.differs(f"the code {' and '.join(lacks)}, which the sandbox lacks", "unsupported")
    if faults:
        site.differs(faults[0], "unsupported")
        site.put(unsupported_step(site.node.title, "code", faults[0]))
    else:
        site.put({"kind": step.kind, **fields})
    cast_outputs(site)


def own_outputs(node: Node) -> dict[str, Shape]:
    shapes = fields_of(node.outputs)
    if node.batch:
        rows = next(iter(shapes.values()), None)
        shapes = rows[0] if isinstance(rows, list) and isinstance(rows[0], dict) else {}
    handles = node.on_error in (GIVES_DEFAULT, BRANCHES)
    return {name: one for name, one in shapes.items() if not (handles and name in ERROR_FIELDS)}


def cast_outputs(site: Site) -> None:
    """Coze converts what a node gives to the types that it declares."""
    shapes = own_outputs(site.node)
    site.built.main["reshape"] = Value("output").cast(shapes).written
    site.built.rest = value = Value(f"steps.{site.built.id}")
    site.built.fields |= declared_fields(replace(value, is_whole=True), shapes)

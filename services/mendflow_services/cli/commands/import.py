"""Turn a file from Dify, n8n or Coze into a workflow, and say how true each node is to it."""

import argparse
import json
import shlex
from collections import Counter
from pathlib import Path

from mendflow.formats.platforms.files import read_platform_file
from mendflow.formats.platforms.imported import Imported
from mendflow.formats.platforms.needs import Need
from mendflow.formats.platforms.origin import imported_text
from mendflow.model.problems import listed
from mendflow_services.cli import console
from mendflow_services.cli.new_files import check_output, write_output

_HOW_TO_PROVIDE = {
    "tool": "write it with @mendflow.tool and pass --tools, or name an MCP tool in its `use`",
    "secret": "set MENDFLOW_SECRET_{name}",
    "model": "set its provider's key, such as OPENAI_API_KEY",
    "collection": "fill it with `mendflow index`",
    "workflow": "import it as {name}.yaml beside this one",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="as the platform exported it")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="OUT", help="for the workflow; without it, only report"
    )


def main(args: argparse.Namespace) -> int:
    if args.output:
        check_output(args.output, args.file)
    source = read_platform_file(args.file)
    imported = source.imported
    if args.output:
        write_output(args.output, imported_text(source, args.output))
    fields = ("node", "type", "fidelity", "why", "steps")
    report = {
        "platform": imported.platform.name,
        "nodes": [{name: getattr(node, name) for name in fields} for node in imported.nodes],
        "needs": imported.needs,
        "notes": imported.conversion.notes,
    }
    lines = [*_described(imported, args.file), "", *_next_steps(imported, args.output)]
    return console.print_reply(args, report, console.printable_lines(lines))


def _described(imported: Imported, file: Path) -> list[str]:
    nodes = imported.nodes
    counts = Counter(node.fidelity for node in nodes)
    tally = ", ".join(f"{count} {fidelity}" for fidelity, count in counts.most_common())
    lines = [f"{file}: {len(nodes)} {imported.platform.title} nodes: {tally or 'none'}"]
    for fidelity in ("unsupported", "approximate", "tool"):
        some = (node for node in nodes if node.fidelity == fidelity)
        lines += [f"  {fidelity:<12} {node.node} ({node.type}): {node.why}" for node in some]
    lines += [f"  {'note':<12} {note}" for note in imported.conversion.notes]
    if needs := imported.needs:
        lines += ["", "To run, it needs:", *map(_need, needs)]
    return lines


def _need(need: Need) -> str:
    users = f" (for {listed(need.nodes, 'and', 3)})" if need.nodes else ""
    how = _HOW_TO_PROVIDE[need.kind].format(name=need.name)
    return f"  {need.kind:<12} {need.name}{users}: {how}"


def _next_steps(imported: Imported, output: Path | None) -> list[str]:
    if output is None:
        return ["Nothing was written; name a file for the workflow with -o."]
    inputs = imported.workflow.inputs
    sample = {name: "…" for name, schema in inputs.items() if "default" not in schema}
    file, given = shlex.quote(str(output)), shlex.quote(json.dumps(sample, ensure_ascii=False))
    lines = [f"Wrote {output}."]
    if any(node.fidelity == "unsupported" for node in imported.nodes):
        lines.append(
            "A run that reaches an unsupported node fails there, until you write its step."
        )
    return [
        *lines,
        f"  Run it:           mendflow run {file} --input {given}",
        f"  Take edits back:  mendflow export {file} --to {imported.platform.name} -o FILE",
    ]

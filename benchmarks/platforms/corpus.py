"""Import every Dify, n8n and Coze file in a folder, and export it again. Nothing is run.

python -m benchmarks.platforms.corpus DATA [--platform dify] [--verbose]
"""

import argparse
import json
import traceback
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from mendflow.formats.platforms import NodeReport
from mendflow.formats.platforms.exporting import export
from mendflow.formats.platforms.files import read_platform_file
from mendflow.formats.platforms.origin import imported_text
from mendflow.formats.workflow_file import parse_workflow
from mendflow.model.base import BadInputError, Json, MendflowError

PLATFORMS = ("dify", "n8n", "coze")


@dataclass
class Finding:
    file: Path
    nodes: list[NodeReport] = field(default_factory=list)
    is_valid: bool = False
    comes_back: bool = False
    refusal: str = ""
    crash: str = ""

    @property
    def is_supported(self) -> bool:
        return self.is_valid and all(node.fidelity != "unsupported" for node in self.nodes)


def files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.suffix in (".json", ".yml", ".yaml"))


def examine(file: Path, empty_folder: Path) -> Finding:
    """The export has only the imported file to go by: its source is not where it says."""
    finding = Finding(file)
    try:
        source = read_platform_file(file)
        imported = source.imported
        finding.nodes = imported.nodes
        workflow = parse_workflow(imported_text(source, file.with_name("imported.yaml")), file.stem)
        finding.is_valid = True
        moved = empty_folder / "imported.yaml"
        text, left = export(workflow, moved, imported.platform, imported.credentials)
        finding.comes_back = not left and _loaded(text) == _loaded(source.text)
    except BadInputError as error:
        finding.refusal = str(error)
        # The user got a message, but one made from an exception that the converter did not mean.
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        if not isinstance(cause, MendflowError):
            finding.crash = "".join(traceback.format_exception(cause))
    except Exception:
        finding.crash = traceback.format_exc()
    return finding


def _loaded(text: str) -> Json:
    """With the platforms' own parsers, and not with mendflow's."""
    if text.lstrip().startswith(("{", "[")):
        return json.loads(text)
    return yaml.load(text, Loader=yaml.CSafeLoader)


def survey(folder: Path) -> list[Finding]:
    with TemporaryDirectory() as empty:
        return [examine(file, Path(empty)) for file in files_in(folder)]


def _row(platform: str, findings: list[Finding]) -> str:
    def share(count: int) -> str:
        return f"{count} ({count / len(findings):.1%})"

    nodes = Counter(node.fidelity for one in findings for node in one.nodes)
    cells = [
        platform,
        len(findings),
        share(sum(one.is_valid for one in findings)),
        share(sum(one.is_supported for one in findings)),
        sum(one.comes_back for one in findings),
        sum(bool(one.crash) for one in findings),
        " / ".join(str(nodes[name]) for name in ("exact", "approximate", "tool", "unsupported")),
    ]
    return f"| {' | '.join(map(str, cells))} |"


def _details(findings: list[Finding]) -> None:
    for one in findings:
        if one.crash or one.refusal:
            print(f"{one.file}: {one.crash or one.refusal}")
        elif not one.comes_back:
            print(f"{one.file}: the export differs")
    unsupported = Counter(
        reason
        for one in findings
        for reason in {(n.type, n.why[:160]) for n in one.nodes if n.fidelity == "unsupported"}
    )
    for (node_type, why), files in unsupported.most_common():
        print(f"{files:4} {node_type}: {why}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds the folders dify, n8n and coze")
    parser.add_argument("--platform", choices=PLATFORMS)
    parser.add_argument("--verbose", action="store_true", help="list what fell short, and why")
    args = parser.parse_args()
    names = [args.platform] if args.platform else PLATFORMS
    found = {name: findings for name in names if (findings := survey(args.data / name))}
    if not found:
        parser.error(f"{args.data} holds no folder dify, n8n or coze with files in it")
    for findings in found.values() if args.verbose else ():
        _details(findings)
    print(
        "| platform | files | valid workflow | no unsupported node | equal after export "
        "| tracebacks | nodes: exact / approximate / tool / unsupported |"
    )
    print("|---" * 7 + "|")
    print("\n".join(_row(name, findings) for name, findings in found.items()))


if __name__ == "__main__":
    main()

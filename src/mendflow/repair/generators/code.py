"""Small mutations of the suspects' Python, JavaScript and templates."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress

from mendflow.model.base import Json
from mendflow.model.kinds import CODE
from mendflow.model.patch import Edit, renaming
from mendflow.model.values import is_number
from mendflow.repair.candidates import Candidate, needs_for
from mendflow.repair.generators.expressions import FITTED_BITS
from mendflow.repair.generators.tokens import (
    Change,
    Surroundings,
    token_changes,
    tokens_of,
    variables_in,
)
from mendflow.repair.generators.trees import Hints, statement_changes, tree_changes
from mendflow.repair.generators.vocabulary import Vocabulary
from mendflow.repair.names import likeness
from mendflow.repair.scene import Scene
from mendflow.repair.sites import Placed
from mendflow.repair.syntax import Source, key_read
from mendflow.repair.values import kind_of, leaves, parts

_MOST_PER_STEP = 1_200
_LONGEST_CODE = 8_000
_CHAIN = re.compile(
    r"(?<![\w.$'\"])[A-Za-z_$][\w$]*(?:\.[A-Za-z_$][\w$]*\b(?!\()|\[[^\[\]]+\])*(?![\w$]|\s*(?:\(|=[^=]|[-+*/]=))"
)
_WRAPS = {
    "javascript": {
        "number": {
            "(§ + 1)": 1.8,
            "(§ - 1)": 1.8,
            "(§ / 100)": 1.9,
            "(§ * 100)": 1.9,
            "Math.round(§ * 100) / 100": 1.8,
            "(§ ?? 0)": 2.0,
        },
        "str": {
            "Number(§)": 1.4,
            "§.trim()": 1.5,
            "§.trim().toLowerCase()": 1.55,
            "§.trim().toUpperCase()": 1.6,
        },
        "bool": {"!§": 1.3},
    },
    "template": {
        "number": {"§ | round(2)": 1.7, "'%.2f' | format(§)": 1.7, "§ | int": 1.8},
        "str": {"§ | trim": 1.5, "§ | lower": 1.6, "§ | upper": 1.6, "§ | title": 1.7},
        "list": {"§ | length": 1.6, "§ | join(', ')": 1.6},
        "bool": {"not §": 1.3},
    },
}


def code_candidates(scene: Scene) -> Iterator[Candidate]:
    vocabulary = Vocabulary(scene)
    for placed in scene.suspect_steps(*CODE):
        field = "template" if placed.step.kind == "template" else "code"
        text = getattr(placed.step, field)
        if len(text) > _LONGEST_CODE or not any(
            e.attempts for _, e in scene.executions(placed.id, scene.failing)
        ):
            continue
        errors = " ".join(
            e.failure.message for _, e in scene.executions(placed.id, scene.failing) if e.failure
        )
        changes = sorted(_Code(scene, placed, text, vocabulary).changes(), key=lambda one: one.cost)
        for change in changes[:_MOST_PER_STEP]:
            follows = _corrects_a_name(change, errors)
            cost = 1.0 if follows else change.cost
            edits = [
                [Edit(operator="replace", target=(*placed.path, field), content=one)]
                for one in (change.text, *change.neighbours)
            ]
            yield Candidate(
                edits[0],
                f"{change.summary} in the {field} of {placed.id}",
                change.tactic + " in code",
                "code_defect",
                placed.id,
                cost,
                needs=0 if follows else FITTED_BITS if change.is_fitted else needs_for(cost),
                code=change.text,
                neighbours=edits[1:],
            )
        yield from _renamed_arguments(placed, text, errors)


def _corrects_a_name(change: Change, errors: str) -> bool:
    """The error names a variable that does not exist, and this one is spelt nearly so."""
    words = change.summary.split()
    is_named = change.tactic == "read another variable" and f"'{words[-1]}' is " in errors
    return is_named and likeness(words[-1], words[1]) > 0.7


def _renamed_arguments(placed: Placed, text: str, errors: str) -> Iterator[Candidate]:
    """`with` calls a value by another name than the code does."""
    given = getattr(placed.step, "with_", {})
    unused = (
        [name for name in given if not re.search(rf"\b{re.escape(name)}\b", text)]
        if isinstance(given, dict)
        else []
    )
    wanted = [
        name for name in dict.fromkeys(re.findall(r"[A-Za-z_]\w*", text)) if name not in given
    ]
    is_signature = re.search(r"main\s*\(([^)]*)\)", text)
    for old in unused:
        for new in wanted:
            is_asked = (
                f"'{new}'" in errors
                or f"args.{new}" in text
                or bool(is_signature and re.search(rf"\b{new}\b", is_signature[1]))
            )
            if is_asked:
                place = (*placed.path, "with")
                edits = renaming(place, old, new, given[old])
                yield Candidate(
                    edits,
                    f"pass {old} as {new} to {placed.id}",
                    "rename an argument",
                    "interface_mismatch",
                    placed.id,
                    1.5 - 0.5 * likeness(old, new),
                    needs=0 if errors else 0.9,
                )


class _Code:
    def __init__(self, scene: Scene, placed: Placed, text: str, vocabulary: Vocabulary) -> None:
        self._language, self._text, self._vocabulary = placed.step.kind, text, vocabulary
        calls = [(r, e) for r, e in scene.executions(placed.id) if e.attempts][:60]
        self._arguments = [e.request.get("with", {}) for _, e in calls]
        self._results = [[e.value, r.outcome.expected] for r, e in calls]
        self._kinds_by_name: dict[Json, set[str]] = {}
        for arguments in self._arguments:
            for path, value in parts(arguments):
                if path and value is not None:
                    self._kinds_by_name.setdefault(path[-1], set()).add(kind_of(value))
        self._variables = variables_in(text, self._language)
        if self._language == "template":
            self._variables += [
                name for one in self._arguments[:1] for name in one if name not in self._variables
            ]

    def changes(self) -> Iterator[Change]:
        values = [value for _, value in leaves([self._arguments, self._results])][:4000]
        around = Surroundings(
            self._vocabulary,
            list(filter(is_number, values)),
            [value for value in values if isinstance(value, str)],
            [key for key in self._kinds_by_name if isinstance(key, str)],
            self._variables,
        )
        yield from token_changes(self._text, self._language, around)
        if self._language != "python":
            yield from self._by_pattern()
            return
        with suppress(SyntaxError):
            source = Source(self._text, ast.parse(self._text))
            yield from statement_changes(source)
            yield from tree_changes(
                source, Hints(self._kinds, self._unused("number"), self._tests(), around.members)
            )
            yield from self._defaults(source)

    def _kinds(self, node: ast.expr) -> set[str]:
        if isinstance(node, ast.BinOp):
            return {"number"}
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) in (
            "len",
            "sum",
            "max",
            "min",
        ):
            return {"number"}
        if isinstance(node, ast.Call) and "split" in getattr(node.func, "attr", ""):
            return {"list"}
        name = read[1] if (read := key_read(node)) else getattr(node, "id", None)
        return self._kinds_by_name.get(name, {"number"} if name in self._variables else set())

    def _unused(self, kind: str) -> dict[str, float]:
        """Variables that are named just once, and keys that are never read."""
        counts = [token[0] for token in tokens_of(self._text, self._language)]
        found = {
            name: 0.0
            for name in self._variables
            if counts.count(name) == 1 and kind in self._kinds_by_name.get(name, {"number"})
        }
        holders = dict.fromkeys(
            re.findall(
                r"""(\w+)(?:\[["']|\.get\()"""
                if self._language == "python"
                else r"(\w+)\.\w+\b(?!\()",
                self._text,
            )
        )
        for key, kinds in self._kinds_by_name.items():
            if kinds == {kind} and isinstance(key, str) and key not in self._text:
                found |= {
                    f"{h}[{key!r}]" if self._language == "python" else f"{h}.{key}": 0.2
                    for h in list(holders)[:4]
                }
        return found

    def _tests(self) -> dict[str, float]:
        return {
            prefix + test: cost
            for test, cost in self._unused("bool").items()
            for prefix in ("", "not ")
        }

    def _defaults(self, source: Source) -> Iterator[Change]:
        """For a key that some calls lack, a value that is sometimes null, or an empty list."""
        absent = {
            path[-1]
            for one in self._arguments
            for path, value in parts(one)
            if path and value is None
        }
        absent |= {path[-1] for path, value in leaves(self._arguments) if value is None and path}
        for node in ast.walk(source.tree):
            read = key_read(node) if isinstance(node, ast.Subscript | ast.Call) else None
            name = read[1] if read else getattr(node, "id", None)
            if not isinstance(node, ast.expr) or isinstance(getattr(node, "ctx", None), ast.Store):
                continue
            forms = []
            if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Div):
                forms += [
                    f"{source.of(node)} if {source.atom(node.right)} else {d}"
                    for d in ("0", "None")
                ]
            if (
                isinstance(node, ast.Call)
                and getattr(node.func, "id", "") in ("max", "min")
                and len(node.args) == 1
            ):
                forms += [f"{source.of(node)[:-1]}, default={d})" for d in ("0", "None")]
            empties = {
                "number": ["0", "1"],
                "str": ["''"],
                "list": ["[]"],
                "dict": ["{}"],
                "bool": ["False"],
            }
            for default in (
                d for kind in self._kinds_by_name.get(name, empties) for d in empties.get(kind, ())
            ):
                if read and isinstance(node, ast.Subscript) and isinstance(name, str):
                    forms.append(f"{source.of(read[0])}.get({source.of(node.slice)}, {default})")
                if name in absent:
                    forms.append(f"{source.of(node)} or {default}")
            for new in forms:
                yield Change(source.replaced({node: new}), f"write {new}", "give a default", 1.9)

    def _by_pattern(self) -> Iterator[Change]:
        text, starts = (
            self._text,
            {token.start() for token in tokens_of(self._text, self._language)},
        )
        for chain in _CHAIN.finditer(text):
            if (
                chain.start() not in starts
                or re.split(r"[.\[]", chain[0])[0] not in self._variables
            ):
                continue
            kinds = self._kinds_by_name.get(chain[0].rpartition(".")[2], {"number"})
            forms = {
                t: c
                for kind in sorted(kinds)
                for t, c in _WRAPS[self._language].get(kind, {}).items()
            }
            if "number" in kinds and self._language == "javascript":
                forms |= {
                    f"(§ {sign} {term})": 2.3 + c
                    for term, c in self._unused("number").items()
                    for sign in "+-*"
                }
            for template, cost in forms.items():
                new = template.replace("§", chain[0])
                yield Change(
                    text[: chain.start()] + new + text[chain.end() :],
                    f"write {new} for {chain[0]}",
                    "convert a value",
                    cost,
                )
        for pattern, new, cost in (
            (r"\.sort\(\)", ".sort((a, b) => a - b)", 1.3),
            (r"\.sort\(\)", ".sort((a, b) => b - a)", 1.5),
            (r"([\w.]+) ([-/]) ([\w.]+)(?![\w.(\[])", r"\3 \2 \1", 1.3),
            (r" [-+] 1\b(?!\.)", "", 1.6),
            (r"(?<=\? )([\w.'\"]+) : ([\w.'\"]+)", r"\2 : \1", 1.2),
        ):
            for found in re.finditer(pattern, text):
                written = found.expand(new)
                yield Change(
                    text[: found.start()] + written + text[found.end() :],
                    f"write {written or 'nothing'} for {found[0].strip()}",
                    "rearrange an expression",
                    cost,
                )

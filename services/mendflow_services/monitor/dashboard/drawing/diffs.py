"""A unified diff as numbered lines, with the words that changed picked out."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby, pairwise

# Comparing words is quadratic.
LONGEST_COMPARED = 2_000
MOST_COMPARED = 50
KINDS = {"+": "added", "-": "removed", " ": "same"}


@dataclass
class Line:
    kind: str
    number: int | None
    """In the new file, or for a removed line in the old one."""
    parts: list[tuple[str, bool]]
    """Its text, and whether each piece is a change within the line."""


def lines_of(diff: str) -> list[Line]:
    lines: list[Line] = []
    old = new = None
    for text in diff.split("\n"):
        if hunk := re.match(r"@@ -(\d+)\S* \+(\d+)", text):
            old, new = int(hunk[1]), int(hunk[2])
            lines += [Line("gap", None, [])] if lines else []
        elif old is not None and new is not None and text[:1] in KINDS:
            lines.append(Line(KINDS[text[0]], old if text[0] == "-" else new, [(text[1:], False)]))
            old, new = old + (text[0] != "+"), new + (text[0] != "-")
    stretches = [list(alike) for _, alike in groupby(lines, lambda line: line.kind)]
    rewritten = [
        pair
        for removed, added in pairwise(stretches)
        if (removed[0].kind, added[0].kind) == ("removed", "added")
        for pair in zip(removed, added, strict=False)
    ]
    for before, after in rewritten[:MOST_COMPARED]:
        _pick_out(before, after)
    return lines


def _pick_out(before: Line, after: Line) -> None:
    texts = before.parts[0][0], after.parts[0][0]
    if max(map(len, texts)) > LONGEST_COMPARED:
        return
    old, new = (re.findall(r"\w+|\W", text) for text in texts)
    matcher = SequenceMatcher(None, old, new)
    if matcher.ratio() > 0.4:
        edits = matcher.get_opcodes()
        before.parts = [("".join(old[i:j]), tag != "equal") for tag, i, j, _, _ in edits if i < j]
        after.parts = [("".join(new[i:j]), tag != "equal") for tag, _, _, i, j in edits if i < j]

"""Garbled text, which gets a step that cleans it; and fixed wording that every case has wrong."""

import html
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from difflib import SequenceMatcher
from typing import NamedTuple
from urllib.parse import unquote

from mendflow.model.expressions import marked
from mendflow.model.patch import Edit
from mendflow.repair.candidates import Candidate
from mendflow.repair.generators.expressions import FITTED_BITS
from mendflow.repair.generators.uses import Use, produced, uses_in
from mendflow.repair.scene import Scene
from mendflow.repair.sites import edits_for
from mendflow.repair.syntax import Source
from mendflow.repair.values import leaves

_CODE = """\
{imports}def main(value):
    if isinstance(value, dict):
        return {{key: main(item) for key, item in value.items()}}
    if isinstance(value, list):
        return [main(item) for item in value]
    if not isinstance(value, str):
        return value
    {body}
"""
_REDECODE = """\
for charset in ("cp1252", "latin-1"):
        try:
            return value.encode(charset).decode("utf-8")
        except UnicodeError:
            pass
    return value"""


def _redecoded(text: str) -> str:
    for charset in ("cp1252", "latin-1"):
        try:
            return text.encode(charset).decode("utf-8")
        except UnicodeError:
            continue
    return text


def _unaccented(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))


class _Cleaning(NamedTuple):
    name: str
    clean: Callable[[str], str]
    module: str | None
    body: str
    cost: float


_CLEANINGS = (
    _Cleaning("decode it as UTF-8", _redecoded, None, _REDECODE, 1.2),
    _Cleaning("undo its HTML escapes", html.unescape, "html", "return html.unescape(value)", 1.3),
    _Cleaning(
        "undo its URL escapes", unquote, "urllib.parse", "return urllib.parse.unquote(value)", 1.5
    ),
    _Cleaning(
        "put it in Unicode's normal form",
        lambda text: unicodedata.normalize("NFKC", text),
        "unicodedata",
        'return unicodedata.normalize("NFKC", value)',
        1.4,
    ),
    _Cleaning(
        "undo its backslash escapes",
        lambda text: re.sub(r"\\u([0-9a-fA-F]{4})", lambda found: chr(int(found[1], 16)), text),
        "re",
        r'return re.sub(r"\\u([0-9a-fA-F]{4})", lambda found: chr(int(found[1], 16)), value)',
        1.4,
    ),
    _Cleaning(
        "drop its accents",
        _unaccented,
        "unicodedata",
        'parts = unicodedata.normalize("NFKD", value)\n'
        '    return "".join(c for c in parts if not unicodedata.combining(c))',
        2.4,
    ),
)


def text_candidates(scene: Scene) -> Iterator[Candidate]:
    uses = uses_in(scene)
    for name in scene.workflow.inputs:
        texts = [one[name] for one in produced(scene, None, scene.failing) if name in one]
        yield from _cleaned(
            scene, None, name, texts, [u for u in uses if u.origin == (None, (name,))]
        )
    for placed in scene.suspect_steps("http", "tool", "llm", "agent", "retrieve", "call"):
        readers = [use for use in uses if use.origin == (placed.id, ())]
        yield from _cleaned(
            scene, placed.id, placed.id, produced(scene, placed.id, scene.failing), readers
        )
    yield from _reworded(scene)


def _cleaned(
    scene: Scene, producer: str | None, name: str, values: list[object], uses: list[Use]
) -> Iterator[Candidate]:
    texts = {text for _, text in leaves(values) if isinstance(text, str)}
    reference, step = f"{'steps' if producer else 'inputs'}.{name}", f"{name}_text"
    uses = [
        use
        for use in uses
        if not use.site.is_check
        and Source(use.site.source, use.site.expression.tree).of(use.node) == reference
    ]
    if not uses or step in scene.steps or not step.isidentifier():
        return
    sources = {
        site: Source(site.source, site.expression.tree).replaced(
            {u.node: f"steps.{step}" for u in uses if u.site is site}
        )
        for site in dict.fromkeys(use.site for use in uses)
    }
    block = scene.steps[producer].path[:-1] if producer else ("steps",)
    for cleaning in _CLEANINGS:
        if any(cleaning.clean(text) != text for text in texts):
            imports = f"import {cleaning.module}\n\n" if cleaning.module else ""
            code = _CODE.format(imports=imports, body=cleaning.body)
            content = {"kind": "python", "with": {"value": marked(reference)}, "code": code}
            inserted = Edit(
                operator="insert", target=(*block, step), content=content, position=producer
            )
            yield Candidate(
                [*edits_for(sources), inserted],
                f"{cleaning.name} before {reference} is read",
                "clean a text",
                "encoding",
                producer or uses[0].site.step,
                cleaning.cost,
                needs=0.9,
                plausible=cleaning.cost < 2,
            )


def _reworded(scene: Scene) -> Iterator[Candidate]:
    """Only a difference that several cases share can lie in the workflow's own wording."""
    differences: Counter[tuple[str, str]] = Counter()
    for outcome in {one.outcome for one in scene.rounds_in(None) if one.case in scene.failing}:
        pairs = [
            ((outcome.outputs or {})[name], outcome.expected[name]) for name in outcome.mismatched
        ]
        differences.update(
            {
                d
                for pair in pairs
                if all(isinstance(t, str) and len(t) < 2000 for t in pair)
                for d in _differences(*pair)
            }
        )
    for (old, new), count in differences.most_common(6):
        for path, text in leaves(scene.document) if count > 1 and "${{" not in new else ():
            step = next((str(key) for key in reversed(path[:-1]) if key in scene.suspects), None)
            is_wording = not {"template", "value", "outputs", "output", "code"}.isdisjoint(path)
            if (
                isinstance(text, str)
                and is_wording
                and text.count(old) == 1
                and (step or path[0] == "outputs")
            ):
                edit = Edit(operator="replace", target=path, content=text.replace(old, new))
                yield Candidate(
                    [edit],
                    f"write {new!r} for {old!r}",
                    "reword a text",
                    "code_defect",
                    step,
                    2.6,
                    needs=FITTED_BITS,
                )


def _differences(got: str, wanted: str) -> Iterator[tuple[str, str]]:
    old, new = (re.findall(r"\w+|\W", text) for text in (got, wanted))
    for tag, a, b, c, d in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        for before, after in ((0, 0), (2, 0), (0, 2)) if tag != "equal" else ():
            lead, tail = "".join(old[max(a - before, 0) : a]), "".join(old[b : b + after])
            if was := lead + "".join(old[a:b]) + tail:
                yield was, lead + "".join(new[c:d]) + tail

"""In a workflow a credential's marker becomes `secrets.NAME`, and on the way back the reverse."""

import ast
import re
from collections.abc import Callable, Collection

from mendflow.formats.platforms.credentials import MARKER, marker, with_texts
from mendflow.model.base import Json
from mendflow.model.expressions import ExpressionError, find_markers, marked
from mendflow.model.patch import is_step
from mendflow.model.problems import KeyPath

_NOT_EVALUATED = ("code", "template", "schema", "description", "goal", "inputs")
_CONDITIONS = ("cases", "until", "checks")
_STRING = re.compile(r"""(?<!\w)(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")""")
_REFERENCE = re.compile(r"\$\{\{\s*secrets\.(\w+)\s*\}\}")


def with_references(workflow: Json, names: Collection[str]) -> Json:
    def in_text(text: str) -> str:
        return MARKER.sub(lambda m: marked(f"secrets.{m[1]}") if m[1] in names else m[0], text)

    def in_string(found: re.Match[str]) -> str:
        if not any(name in names for name in MARKER.findall(found[0])):
            return found[0]
        pieces = enumerate(MARKER.split(ast.literal_eval(found[0])))
        terms = [f"secrets.{piece}" if n % 2 else repr(piece) for n, piece in pieces if piece]
        return f"({' + '.join(terms)})" if len(terms) > 1 else terms[0]

    return _rewritten(workflow, "__SECRET_", in_text, lambda code: _STRING.sub(in_string, code))


def with_markers(workflow: Json, converted: Json, names: Collection[str]) -> Json:
    """A text that was not edited goes back to just what the converter wrote."""
    written: list[str] = []
    shown: list[str] = []
    for texts, one in ((written, converted), (shown, with_references(converted, names))):
        with_texts(one, lambda _, text, texts=texts: texts.append(text) or text)  # type: ignore[misc]
    unedited = {now: was for now, was in zip(shown, written, strict=True) if now != was}
    hidden = {name for was in unedited.values() for name in MARKER.findall(was)}

    def in_source(source: str) -> str:
        return re.sub(
            r"\bsecrets\.(\w+)", lambda m: repr(marker(m[1])) if m[1] in hidden else m[0], source
        )

    def restored(_: KeyPath, text: str) -> str:
        edited = _REFERENCE.sub(lambda m: marker(m[1]) if m[1] in hidden else m[0], text)
        return unedited.get(text, edited)

    return _rewritten(with_texts(workflow, restored), "secrets.", str, in_source)


def _rewritten(
    workflow: Json, sign: str, in_text: Callable[[str], str], in_source: Callable[[str], str]
) -> Json:
    def change(place: KeyPath, text: str) -> str:
        if sign not in text or (field := _field(place)) in _NOT_EVALUATED:
            return text
        if field in _CONDITIONS and "${{" not in text:
            return in_source(text)
        try:
            pieces: list[str] = []
            end = 0
            for found in find_markers(text):
                pieces += in_text(text[end : found.start]), in_source(text[found.start : found.end])
                end = found.end
        except ExpressionError:
            return text
        return "".join([*pieces, in_text(text[end:])])

    return with_texts(workflow, change)


def _field(place: KeyPath) -> str | int:
    return place[max((n for n in range(len(place)) if is_step(place[:n])), default=0)]

"""Reads YAML 1.2, and so JSON, into JSON values that know their lines."""

import json
import re
from collections.abc import Callable

import yaml

from mendflow.formats.yaml_builder import (
    Document,
    DocumentBuilder,
    Node,
    UnreadableError,
    too_deep,
    unreadable,
)
from mendflow.formats.yaml_scalars import plain_value, stays_text
from mendflow.model.base import Json
from mendflow.model.problems import Problem, error, warning

_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[\[\]{}\n]|[^\s,:\[\]{}]+')
_LINE_BREAK = re.compile("[\n\x85\u2028\u2029]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_LEADING_ZERO = re.compile(r"[-+]?0[0-9]+")
_EXPRESSION = re.compile(r"\$\{\{.{0,2000}?\}\}")
_CORE_TAG = "tag:yaml.org,2002:"
_QUOTE_IT = "quote the whole value, or write it as a `|` block"
# Stand-ins, from a private plane, for the characters in an expression that YAML acts on.
_HIDE = {ord(mark): 0xF0000 + ord(mark) for mark in ":#,[]{}"}
_SHOW = {hidden: mark for mark, hidden in _HIDE.items()}
_MOST_REREAD_CHARACTERS = 500_000


def read_document(
    text: str, *, json_only: bool = False, plain: Callable[[str], Json] = plain_value
) -> Document:
    """Raise UnreadableError if no value can be made of the text. `plain` reads unquoted YAML."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    if half := _SURROGATE.search(text):
        line = text.count("\n", 0, half.start()) + 1
        raise unreadable(line, "this is not UTF-8 text", "save it as UTF-8")
    if text.lstrip().startswith("```"):
        raise unreadable(1, "the text is inside a Markdown code fence", "remove the ``` lines")
    if text.lstrip().startswith(("{", "[", "//")):
        try:
            json.loads(text, parse_int=str)
        except json.JSONDecodeError as fault:
            if json_only:
                cause = f"not valid JSON: {fault.msg} at column {fault.colno}"
                raise unreadable(fault.lineno, cause, "correct that") from None
        except RecursionError:
            return _read_json(text)  # Stops at the limit on nesting, and says so.
        else:
            return _read_json(text)
    return _read_yaml(text, plain)


def _read_json(text: str) -> Document:
    """libyaml refuses some JSON (surrogate pairs, long keys), and `json` keeps no lines."""
    builder, line = DocumentBuilder(), 1
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == "\n":
            line += 1
        elif token in "[{":
            builder.open([] if token == "[" else {}, line)
        elif token in "]}":
            builder.close()
        elif token[0] != '"':
            spelling = ".nan" if token.endswith(("NaN", "Infinity")) else token
            builder.add(Node(_typed(builder, spelling, line, plain_value)), line)
        elif _SURROGATE.search(string := json.loads(token)):
            raise unreadable(line, "a \\u escape is half of a pair", "complete or remove it")
        elif builder.wants_key:
            builder.key(string, line)
        else:
            builder.add(Node(string, characters=len(string)), line)
    return builder.finish()


def _read_yaml(text: str, plain: Callable[[str], Json]) -> Document:
    """Where an unquoted expression stops the parser, note that and read on as if it were quoted."""
    lines = _LINE_BREAK.split(text)
    unquoted: list[Problem] = []
    while True:
        try:
            document = _YamlReader(lines, plain, hidden=bool(unquoted)).read(text)
        except yaml.reader.ReaderError as fault:
            line = text.encode().count(b"\n", 0, fault.position) + 1
            cause = "there is a control character here"
            raise unreadable(line, cause, "remove it, and save the file as UTF-8") from None
        except yaml.MarkedYAMLError as fault:
            index = min(fault.problem_mark.line if fault.problem_mark else 0, len(lines) - 1)
            hidden = _EXPRESSION.sub(lambda match: match[0].translate(_HIDE), lines[index])
            stop = _syntax_error(fault, lines[index], index + 1)
            if hidden == lines[index] or len(text) * len(unquoted) > _MOST_REREAD_CHARACTERS:
                earlier = [problem for problem in unquoted if problem.line != index + 1]
                raise UnreadableError(*earlier, stop) from None
            cause = "YAML trips on an unquoted expression"
            unquoted.append(error((), cause, _QUOTE_IT).on_line(index + 1))
            lines[index] = hidden
            text = "\n".join(lines)
        else:
            document.problems.extend(unquoted)
            return document


def _syntax_error(fault: yaml.MarkedYAMLError, source: str, line: int) -> Problem:
    cause = f"not valid YAML: {fault.problem}"
    if "nesting" in cause:
        return too_deep(line).problems[0]
    if fault.context and fault.context_mark and fault.context_mark.line + 1 != line:
        cause += f" {fault.context} that starts on line {fault.context_mark.line + 1}"
    if "\t" in source[: len(source) - len(source.lstrip())]:
        fix = "indent with spaces, not tabs"
    elif "escape" in cause:
        fix = "double the backslash, or quote it with 'single' quotes"
    else:
        fix = "check the indentation; if a value holds `: `, brackets or quotes, quote it"
    return error((), cause, fix).on_line(line)


def _typed(builder: DocumentBuilder, text: str, line: int, plain: Callable[[str], Json]) -> Json:
    try:
        value = plain(text)
    except ValueError as fault:
        builder.note(error(builder.path, str(fault), "if text was meant, quote it"), line)
        return text
    if type(value) is int and _LEADING_ZERO.fullmatch(text):
        cause = f"YAML reads {text} as the number {value}"
        builder.note(warning(builder.path, cause, "quote it to keep the zeros, or drop them"), line)
    return value


class _YamlReader:
    def __init__(self, lines: list[str], plain: Callable[[str], Json], *, hidden: bool) -> None:
        self._plain = plain
        self._lines = lines
        self._hidden = hidden
        self._builder = DocumentBuilder()
        # An anchor's value is None while it is still being read.
        self._anchors: dict[str, Node | None] = {}
        self._open_anchors: list[str | None] = []

    def read(self, text: str) -> Document:
        started = False
        for event in yaml.parse(text, Loader=yaml.CBaseLoader):
            line = event.start_mark.line + 1 if event.start_mark else 1
            if not self._open_anchors and isinstance(event, yaml.NodeEvent):
                if isinstance(event, yaml.ScalarEvent) and not event.value:
                    continue  # An empty document, as after a closing `---`.
                if started:
                    cause = "a second YAML document starts here"
                    raise unreadable(line, cause, "put each document in a file of its own")
                started = True
            if isinstance(event, yaml.ScalarEvent):
                self._scalar(event, line)
            elif isinstance(event, yaml.CollectionStartEvent):
                self._open(event, line)
            elif isinstance(event, yaml.CollectionEndEvent):
                node = self._builder.close()
                if anchor := self._open_anchors.pop():
                    self._anchors[anchor] = node
            elif isinstance(event, yaml.AliasEvent):
                self._alias(str(event.anchor), line)
        return self._builder.finish()

    def _open(self, event: yaml.CollectionStartEvent, line: int) -> None:
        if self._builder.wants_key:
            fix = "an expression is written ${{ ... }}; if text was meant, quote it"
            raise unreadable(line, "a key must be text", fix, self._builder.path)
        self._check_tag(event.tag, line, ("map", "seq"))
        self._builder.open({} if isinstance(event, yaml.MappingStartEvent) else [], line)
        self._open_anchors.append(event.anchor)
        if event.anchor:
            self._anchors[event.anchor] = None

    def _scalar(self, event: yaml.ScalarEvent, line: int) -> None:
        builder, plain = self._builder, not event.style
        text = event.value.translate(_SHOW) if self._hidden else event.value
        self._check_tag(event.tag, line, ("str", "int", "float", "bool", "null"))
        if plain:
            self._check_not_cut(text, event, line)
        if builder.wants_key:
            node = Node(text, characters=len(text))
            builder.key(text, line, merging=plain and text == "<<")
        else:
            typed = plain if event.tag is None else event.tag not in ("!", _CORE_TAG + "str")
            value = _typed(builder, text, line, self._plain) if typed else text
            node = Node(value, characters=len(text))
            builder.add(node, line)
        if event.anchor:
            self._anchors[event.anchor] = node

    def _alias(self, name: str, line: int) -> None:
        node, path = self._anchors.get(name), self._builder.path
        if name not in self._anchors:
            fix = f"write &{name} before it; if text was meant, quote it"
            raise unreadable(line, f"the alias *{name} has no anchor", fix, path)
        if node is None:
            cause = f"the alias *{name} is recursive: it stands inside its own anchor"
            raise unreadable(line, cause, "remove it", path)
        if not self._builder.wants_key:
            self._builder.add(node, line)
        elif isinstance(node.value, str):
            self._builder.key(node.value, line)
        else:
            raise unreadable(line, "a key must be text", "write it out", path)

    def _check_tag(self, tag: str | None, line: int, allowed: tuple[str, ...]) -> None:
        if tag not in (None, "!") and tag.removeprefix(_CORE_TAG) not in allowed:
            cause = f"the tag {tag.replace(_CORE_TAG, '!!')} is not supported"
            problem = error(self._builder.path, cause, "remove it; if text was meant, quote it")
            self._builder.note(problem, line)

    def _check_not_cut(self, text: str, event: yaml.ScalarEvent, line: int) -> None:
        """` #` and `: ` end an unquoted value without any complaint from YAML."""
        builder, end = self._builder, event.end_mark
        if end is None or end.line >= len(self._lines):
            return
        rest = self._lines[end.line][end.column : end.column + 400].lstrip()
        if not rest.startswith(("#", ":")):
            return
        if text.rfind("${{") > text.rfind("}}"):
            cause = f"YAML cuts this unquoted expression short at `{rest[0]}`"
            builder.note(error(builder.path, cause, _QUOTE_IT), line)
        elif rest[0] == "#" and rest[1:2].strip(" \t#") and (not text or stays_text(text)):
            cause = "YAML drops the rest of this unquoted value, from `#` on, as a comment"
            report = error if "${{" in rest else warning
            builder.note(report(builder.path, cause, "quote it, or put a space after `#`"), line)

"""Writes JSON values as YAML that people can read, and that versions 1.1 and 1.2 read alike."""

import re

import yaml

from mendflow.formats.yaml_scalars import stays_text
from mendflow.model.base import Json

# Line breaks to YAML 1.1 only, so they are written as escapes.
_ODD_BREAK = re.compile("[\x85\u2028\u2029]")
_SHORT_LIST = 60


class _Writer(yaml.SafeDumper):
    def ignore_aliases(self, data: Json) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def choose_scalar_style(self) -> str:
        """An expression's own quotes would each be doubled inside single ones."""
        style, text = super().choose_scalar_style(), getattr(self.event, "value", "")
        return '"' if style == "'" and "'" in text and '"' not in text else style


def _text(writer: _Writer, text: str) -> yaml.Node:
    style = "|" if "\n" in text else None
    if _ODD_BREAK.search(text) or not stays_text(text):
        style = '"'
    return writer.represent_scalar("tag:yaml.org,2002:str", text, style)


def _list(writer: _Writer, items: list[Json]) -> yaml.Node:
    words = all(isinstance(item, str) and re.fullmatch(r"[\w.-]+", item) for item in items)
    inline = words and len(", ".join(items)) <= _SHORT_LIST
    return writer.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=inline)


_Writer.add_representer(str, _text)
_Writer.add_representer(list, _list)


def write_yaml(value: Json) -> str:
    return yaml.dump(value, Dumper=_Writer, sort_keys=False, allow_unicode=True, width=2**30)

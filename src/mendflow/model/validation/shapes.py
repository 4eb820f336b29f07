"""Turns pydantic's account of a wrong shape into one plain sentence for each place."""

from collections import defaultdict
from typing import get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from mendflow.model.base import Json
from mendflow.model.problems import KeyPath, Problem, did_you_mean, error, listed, type_of

_EXPRESSION = "a ${{ }} expression"
_WANTED = {
    "string_type": "text",
    "path_type": "a path",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "finite_number": "a finite number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "list_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
}
_BOUNDS = {
    "greater_than": "must be more than {gt:,.0f}",
    "greater_than_equal": "must be at least {ge:,.0f}",
    "less_than_equal": "must be at most {le:,.0f}",
    "string_too_long": "must be at most {max_length} characters long",
}


def keys_of(model: type[BaseModel]) -> list[str]:
    """The keys that an author may write for `model`."""
    return [field.alias or name for name, field in model.model_fields.items()]


def shape_problems(
    model: type[BaseModel], data: Json, refusal: ValidationError, at: KeyPath = ()
) -> list[Problem]:
    """Why `model` refused `data`. No message quotes a value: it may be a credential."""
    by_path: dict[KeyPath, list[ErrorDetails]] = defaultdict(list)
    for details in refusal.errors(include_url=False):
        by_path[_path_in(data, details)].append(details)
    # Each member of a union objects. The one that got furthest is the one that was meant.
    passed = {path[:length] for path in by_path for length in range(len(path))}
    return [
        error((*at, *path), *_explain(model, path, objections))
        for path, objections in by_path.items()
        if path not in passed
    ]


def _path_in(data: Json, details: ErrorDetails) -> KeyPath:
    """The location without the labels that pydantic adds for the members of a union."""
    path: list[str | int] = []
    for part in details["loc"]:
        in_mapping = isinstance(data, dict) and part in data
        if in_mapping or (isinstance(data, list) and isinstance(part, int)):
            path.append(part)
            data = data[part]
    return (*path, details["loc"][-1]) if details["type"] == "missing" else tuple(path)


def _explain(
    model: type[BaseModel], path: KeyPath, objections: list[ErrorDetails]
) -> tuple[str, str]:
    for details in objections:
        kind, context = details["type"], details.get("ctx", {})
        if kind == "missing":
            return f"`{path[-1]}` is missing", "add it"
        if kind == "extra_forbidden":
            key, keys = str(path[-1]), keys_of(_model_at(model, path[:-1]))
            return f"unknown key {key!r}", did_you_mean(key, keys, f"use {listed(keys)}")
        if kind == "value_error":
            return "is incomplete or contradictory", str(context["error"])
        if kind == "too_short":
            return "is empty", "give it at least one entry"
        if kind in _BOUNDS:
            return "is out of range", "it " + _BOUNDS[kind].format(**context)
    wanted = list(dict.fromkeys(map(_wanted, objections)))
    if path[0] == "inputs" and len(path) == 2:
        return "must be a JSON Schema", "write it as in {type: string}"
    return f"must be {listed(wanted)}", _fix(objections, wanted)


def _wanted(details: ErrorDetails) -> str:
    context = details.get("ctx", {})
    if details["loc"][-1:] == ("constrained-str",):
        return _EXPRESSION
    if details["type"] == "string_pattern_mismatch":
        return "made of lower-case letters, digits, `-` and `_`, and start with a letter or digit"
    if details["type"] == "literal_error":
        return str(context["expected"])
    return _WANTED.get(details["type"], f"valid ({details['msg']})")


def _fix(objections: list[ErrorDetails], wanted: list[str]) -> str:
    first = objections[0]
    found = first["input"]
    if found is None:
        return "it is empty, so give it a value or remove it"
    if first["type"] == "literal_error" and isinstance(found, str) and "'" in wanted[0]:
        return did_you_mean(found, wanted[0].split("'")[1::2], "choose one of those")
    if first["type"] == "string_pattern_mismatch":
        return "rename it"
    if "text" in wanted and not isinstance(found, str):
        return f"it reads as {type_of(found)}, so if text was meant, quote it"
    if "a list" in wanted and isinstance(found, str):
        return "it is text, so put it in [brackets]"
    return f"change it, as it is {type_of(found)}"


def _model_at(model: type[BaseModel], path: KeyPath) -> type[BaseModel]:
    parts = iter(path)
    for part in parts:
        fields = {field.alias or name: field for name, field in model.model_fields.items()}
        annotation = fields[str(part)].annotation
        if getattr(annotation, "__origin__", None) in (list, dict):
            next(parts, None)
        model = next(
            member
            for member in (annotation, *get_args(annotation))
            if isinstance(member, type) and issubclass(member, BaseModel)
        )
    return model

"""Works out, as far as a workflow shows it, the JSON Schema of each of its outputs."""

import ast
from typing import TypeAlias

from mendflow.model import steps as kinds
from mendflow.model.base import Json
from mendflow.model.expressions import split_text
from mendflow.model.expressions.text import sole_expression
from mendflow.model.workflow import Workflow

# Empty where nothing is known.
Schema: TypeAlias = dict[str, Json]

_STRING, _NUMBER, _BOOLEAN = {"type": "string"}, {"type": "number"}, {"type": "boolean"}
_ARRAY = {"type": "array"}
_LITERALS = {str: _STRING, int: _NUMBER, float: _NUMBER, bool: _BOOLEAN, list: _ARRAY}
_RETURNS = {
    **dict.fromkeys(("str", "to_json", "join", "format", "replace", "zfill"), _STRING),
    **dict.fromkeys(("strip", "lstrip", "rstrip", "lower", "upper", "title"), _STRING),
    **dict.fromkeys(("len", "int", "float", "round", "abs", "sum", "count"), _NUMBER),
    **dict.fromkeys(("bool", "any", "all", "startswith", "endswith"), _BOOLEAN),
    **dict.fromkeys(("list", "sorted", "split"), _ARRAY),
}
_MOST_VISITS = 100


def output_schema(workflow: Workflow, name: str) -> Schema:
    return _Inference(workflow).of_value(workflow.outputs[name])


def _object(**properties: Schema) -> Schema:
    return {"type": "object", "properties": properties}


def _common(options: list[Schema]) -> Schema:
    if options and all(option == options[0] for option in options):
        return options[0]
    types = [option.get("type") for option in options]
    return {"type": types[0]} if types and types[0] and types.count(types[0]) == len(types) else {}


def _part(schema: Schema, key: object) -> Schema:
    if schema.get("type") == "string":
        return _STRING
    part = schema.get("properties", {}).get(key) if isinstance(key, str) else schema.get("items")
    return part if isinstance(part, dict) else {}


class _Inference:
    def __init__(self, workflow: Workflow) -> None:
        self._workflow = workflow
        self._visits = 0

    def of_value(self, value: Json) -> Schema:
        if isinstance(value, dict):
            return {"type": "object", "properties": {k: self.of_value(v) for k, v in value.items()}}
        if isinstance(value, str) and (expression := sole_expression(split_text(value))):
            return self._of_node(expression.tree)
        return _LITERALS.get(type(value), {})

    def _of_step(self, step: kinds.Step | None) -> Schema:
        match step:
            case kinds.BaseStep(on_error=kinds.Fallback(value=fallback)) if fallback is not None:
                plain = step.model_copy(update={"on_error": "fail"})
                return _common([self._of_step(plain), self.of_value(fallback)])
            case kinds.SetStep():
                return self.of_value(step.value)
            case kinds.ChatStep():
                return _STRING if step.schema_ is None else step.schema_
            case kinds.TemplateStep() | kinds.SwitchStep():
                return _STRING
            case kinds.MapStep() | kinds.RetrieveStep():
                return _ARRAY
            case kinds.HttpStep():
                return _object(status=_NUMBER)
            case kinds.ApprovalStep():
                return _object(approved=_BOOLEAN, note=_STRING)
        return {}

    def _of_node(self, node: ast.expr) -> Schema:
        self._visits += 1
        if self._visits > _MOST_VISITS:
            return {}
        match node:
            case ast.Attribute(ast.Name("steps"), step_id):
                return self._of_step(self._workflow.steps.get(step_id))
            case ast.Name("inputs"):
                return {"properties": self._workflow.inputs}
            case ast.Attribute(of, key) | ast.Subscript(of, ast.Constant(key)):
                return _part(self._of_node(of), key)
            case ast.Subscript(of, ast.Slice()):
                return {"type": kind} if (kind := self._of_node(of).get("type")) else {}
            case ast.Constant(value):
                return _LITERALS.get(type(value), {})
            case ast.Compare() | ast.UnaryOp(ast.Not()):
                return _BOOLEAN
            case ast.JoinedStr():
                return _STRING
            case ast.BinOp():
                return self._of_arithmetic(node)
            case ast.IfExp(_, one, other):
                return _common([self._of_node(one), self._of_node(other)])
            case ast.BoolOp(_, options) | ast.Call(ast.Name("first"), options):
                return _common([self._of_node(option) for option in options])
            case ast.Call(ast.Name(name) | ast.Attribute(_, name)):
                return _RETURNS.get(name, {})
        return {}

    def _of_arithmetic(self, node: ast.BinOp) -> Schema:
        types = [self._of_node(side).get("type") for side in (node.left, node.right)]
        if "string" in types:
            return _STRING
        numbers = sum(kind in ("number", "integer") for kind in types)
        # Text and lists can be added and multiplied too, but only multiplied with a number.
        needed = {ast.Add: 1, ast.Mult: 2, ast.Mod: 2, ast.BitOr: 1}.get(type(node.op), 0)
        return _NUMBER if numbers >= needed else {}

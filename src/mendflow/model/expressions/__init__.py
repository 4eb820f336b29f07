"""The `${{ … }}` language: a subset of Python with no side effects and bounded work."""

from mendflow.model.expressions.errors import ExpressionError, Skipped
from mendflow.model.expressions.expression import Expression, compile_expression
from mendflow.model.expressions.names import Lookup, Namespace, Reference, spell
from mendflow.model.expressions.template import Template, compile_template
from mendflow.model.expressions.text import (
    Marker,
    as_literal,
    compile_condition,
    find_markers,
    marked,
    split_text,
)

__all__ = [
    "Expression",
    "ExpressionError",
    "Lookup",
    "Marker",
    "Namespace",
    "Reference",
    "Skipped",
    "Template",
    "as_literal",
    "compile_condition",
    "compile_expression",
    "compile_template",
    "find_markers",
    "marked",
    "spell",
    "split_text",
]

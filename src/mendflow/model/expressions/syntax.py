"""From an expression's text to its tree."""

import ast
import keyword
import re
import warnings

from mendflow.model.expressions import limits
from mendflow.model.expressions.errors import Fault
from mendflow.model.expressions.work import over_limit

_HABITS = {
    r"&&": "write `and` for `&&`",
    r"\|\|": "write `or` for `||`",
    r"[=!]==": "compare with `==` or `!=`",
    r"!(?!=)": "write `not` for `!`",
    r"\?[.?]": "for an optional key, write `a.get('b', default)`",
    r"\?": "write `a if condition else b`",
    r"\$\{\{": "inside `${{ }}`, write names without another marker",
    r"[“”‘’]": "use straight quotes",
    r"\w\.\d": "write an index in brackets, as in `a[0]`",
    r"(?<![=!<>])=(?!=)": "compare with `==`",
}


def parse(source: str) -> ast.expr:
    if not source:
        raise Fault("syntax", "the expression is empty; write one, such as `inputs.name`")
    if len(source) > limits.SOURCE_CHARACTERS:
        raise over_limit(f"the expression has more than {limits.SOURCE_CHARACTERS:,} characters")
    try:
        tree = _parse_lines(source)
    except SyntaxError as error:
        if "too many nested" in error.msg:
            raise nested_too_deeply() from None
        raise Fault("syntax", _explain(source, error.msg)) from None
    except ValueError:
        raise Fault("syntax", "it holds a character that is not text; remove it") from None
    except MemoryError:  # How CPython's parser says that its stack is full.
        raise nested_too_deeply() from None
    return tree


def nested_too_deeply() -> Fault:
    return over_limit(f"the expression is nested more than {limits.SOURCE_DEPTH} levels deep")


def _parse_lines(source: str) -> ast.expr:
    with warnings.catch_warnings(action="ignore"):  # such as for the backslash in '\d'
        if "\n" not in source:
            return ast.parse(source, mode="eval").body
        # Brackets let lines break anywhere. Trying two kinds keeps `a) + (b` an error.
        ast.parse(f"[\n{source}\n]", mode="eval")
        return ast.increment_lineno(ast.parse(f"(\n{source}\n)", mode="eval").body, -1)


def _explain(source: str, complaint: str) -> str:
    code = re.sub(r"""'[^']*'|"[^"]*\"""", "''", source)
    for key in re.findall(r"\.(\w+)", code):
        if keyword.iskeyword(key):
            return f"`{key}` is a word of the language; write `['{key}']` for `.{key}`"
    fixes = (fix for habit, fix in _HABITS.items() if re.search(habit, code))
    fix = next(fixes, "write it as one Python expression")
    return f"this is not a valid expression ({complaint}); {fix}"

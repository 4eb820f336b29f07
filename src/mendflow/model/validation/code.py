"""Mistakes in code and templates that show without running them."""

import re
import warnings
from collections.abc import Iterator
from functools import lru_cache

from mendflow.model.problems import KeyPath, Problem, error, warning
from mendflow.model.steps import JavaScriptStep, PythonStep, TemplateStep

_MARKER = re.compile(r"\$\{\{\s*(inputs|steps|errors|secrets|item|index|state)\b")
_TOO_DEEP = ("it is nested too deeply to be read", "simplify it")


def code_problems(
    step: PythonStep | JavaScriptStep | TemplateStep, path: KeyPath
) -> Iterator[Problem]:
    if isinstance(step, TemplateStep):
        field, source, fault = "template", step.template, _template_fault(step.template)
    else:
        find_fault = _python_fault if isinstance(step, PythonStep) else _javascript_fault
        field, source, fault = "code", step.code, find_fault(step.code)
    if fault:
        yield error((*path, field), *fault)
    marker = _MARKER.search(source)
    if marker and isinstance(step.with_, dict) and marker[1] not in step.with_:
        cause = f"${{{{ }}}} is not evaluated in `{field}`"
        yield warning((*path, field), cause, "pass the value in through `with`")


@lru_cache(maxsize=256)
def _python_fault(code: str) -> tuple[str, str] | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            # Compiling finds more than parsing does, such as a stray `return`. Nothing is run.
            compiled = compile(code, "<code>", "exec", dont_inherit=True)
    except SyntaxError as fault:
        return f"Python syntax error in line {fault.lineno} of the code: {fault.msg}", "correct it"
    except ValueError as fault:
        return f"this is not Python: {fault}", "correct it"
    except (RecursionError, MemoryError):
        return _TOO_DEEP
    if "main" not in compiled.co_names:
        return "the code defines no `main`", "add `def main(...)`, which takes the `with` values"
    return None


def _javascript_fault(code: str) -> tuple[str, str] | None:
    if re.search(r"\bmain\b", code):
        return None
    return "the code defines no `main`", "add `function main(args)`"


@lru_cache(maxsize=256)
def _template_fault(template: str) -> tuple[str, str] | None:
    import jinja2

    try:
        # Only parsed: compiling would evaluate constant expressions outside the sandbox.
        jinja2.Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"]).parse(template)
    except jinja2.TemplateSyntaxError as fault:
        cause = f"Jinja2 syntax error in line {fault.lineno} of the template: {fault.message}"
        return cause.removesuffix("."), "correct it"
    except (RecursionError, ValueError):
        return _TOO_DEEP
    return None

"""Renders a `template` step with Jinja2, whose own sandbox is a first fence inside the kernel's."""

import json
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any, NoReturn

from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined, nodes
from jinja2.sandbox import SandboxedEnvironment

from .call import CodeError, last_line
from .wire import Channel

_FILENAME = "<template>"
_CALLED = "()"

# Loaded late, for an error, `lipsum` or a name such as `é`, when files are already out of reach.
for _name in ("jinja2.debug", "jinja2.constants", "unicodedata"):
    import_module(_name)


class _Missing(StrictUndefined):
    """Fails inside a printed list too, where Jinja's would read `Undefined`."""

    __slots__ = ()

    def __repr__(self) -> NoReturn:
        self._fail_with_undefined_error()


class _Environment(SandboxedEnvironment):
    """As in expressions, `a.items` is always the key, and `a.items()` the method."""

    def getattr(self, obj: Any, attribute: str) -> Any:
        if attribute.endswith(_CALLED):
            return super().getattr(obj, attribute.removesuffix(_CALLED))
        if isinstance(obj, dict):
            return self.getitem(obj, attribute)
        return super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, dict) and isinstance(argument, str) and argument not in obj:
            return self.undefined(obj=obj, name=argument)
        return super().getitem(obj, argument)


def _to_json(value: object, indent: int | None = None) -> str:
    """Jinja's own filter is for HTML: it escapes `<`, `&` and all but ASCII, and sorts keys."""
    return json.dumps(value, ensure_ascii=False, indent=indent, default=_unwritable)


def _unwritable(value: object) -> NoReturn:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    raise TypeError(f"a {type(value).__name__} is not JSON; try `| list` before `| tojson`")


_environment = _Environment(
    undefined=_Missing, extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"]
)
_environment.filters |= {"tojson": _to_json, "tojson_html": _environment.filters["tojson"]}


def prepare(arguments: str, _: Channel) -> Callable[[str], str]:
    return partial(_run, json.loads(arguments))


def _run(arguments: dict[str, Any], source: str) -> str:
    try:
        tree = _environment.parse(source)
        for call in tree.find_all(nodes.Call):
            if isinstance(call.node, nodes.Getattr):
                call.node.attr += _CALLED
        text = _environment.from_string(tree).render(arguments)
    except MemoryError:
        raise
    except TemplateSyntaxError as error:
        raise CodeError(type(error).__name__, error.message or "", error.lineno) from None
    except Exception as error:
        raise CodeError(type(error).__name__, str(error), last_line(error, _FILENAME)) from None
    return json.dumps(text, ensure_ascii=False)


# Jinja builds its lexer on first use, which every child would otherwise pay for.
_run({"items": [{"a": 1}]}, "{% for item in items %}{{ item.a ~ '.' }}{% endfor %}")

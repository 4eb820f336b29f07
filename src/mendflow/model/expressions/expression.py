"""One compiled expression."""

import ast
from collections.abc import Mapping
from functools import lru_cache

from mendflow.model.base import Json
from mendflow.model.expressions.compiler import Compiler
from mendflow.model.expressions.errors import Fault, Foreign
from mendflow.model.expressions.names import Reference
from mendflow.model.expressions.results import Output
from mendflow.model.expressions.syntax import nested_too_deeply, parse
from mendflow.model.expressions.work import Scope, too_deep


class Expression:
    """Shared through a cache: copy `tree` before changing it."""

    __slots__ = ("_evaluate", "references", "source", "tree")

    def __init__(self, source: str) -> None:
        self.source = source
        compiler = Compiler()
        try:
            self.tree: ast.expr = parse(source)
            self._evaluate = compiler.compile(self.tree)
        except Fault as fault:
            raise fault.within(source) from None
        except RecursionError:
            raise nested_too_deeply().within(source) from None
        self.references: tuple[Reference, ...] = tuple(compiler.references)

    def __repr__(self) -> str:
        return f"Expression({self.source!r})"

    def evaluate(self, names: Mapping[str, object]) -> Json:
        """`names` holds JSON values and namespaces. The result may share parts with them."""
        return self.evaluate_into(Output(), names)

    def evaluate_into(self, output: Output, names: Mapping[str, object]) -> Json:
        scope = Scope(names)
        try:
            return output.add(scope, self._evaluate(scope))
        except Fault as fault:
            raise fault.within(self.source) from None
        except RecursionError:
            raise too_deep().within(self.source) from None
        except Foreign as foreign:
            error = foreign.error
        raise error


def compile_expression(source: str) -> Expression:
    return _compile(source.strip())


_compile = lru_cache(maxsize=4096)(Expression)

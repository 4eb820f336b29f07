"""The tools that workflows call: Python functions and MCP servers."""

from importlib import import_module
from typing import TYPE_CHECKING

from mendflow.adapters.tools.declaring import ToolError, idempotency_key, tool

__all__ = ["ToolError", "as_tool", "idempotency_key", "load_tools", "open_tools", "tool"]

if TYPE_CHECKING:
    from mendflow.adapters.tools.files import load_tools
    from mendflow.adapters.tools.functions import as_tool
    from mendflow.adapters.tools.toolbox import open_tools
else:
    # `import mendflow` reaches this package, and must not wait for pydantic and the engine.
    _LAZY = {"as_tool": "functions", "load_tools": "files", "open_tools": "toolbox"}

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)

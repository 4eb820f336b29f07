"""LLM workflows that repair themselves.

What `__all__` and `mendflow.testing` export is public; every other module is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "BadInputError",
    "BlockingClient",
    "Client",
    "MendflowError",
    "Notice",
    "Result",
    "Token",
    "ToolError",
    "idempotency_key",
    "run",
    "tool",
]

if TYPE_CHECKING:
    from mendflow.adapters.tools import ToolError, idempotency_key, tool
    from mendflow.client import BlockingClient, Client
    from mendflow.local import run
    from mendflow.model.base import BadInputError, MendflowError
    from mendflow.model.messages import Notice, Result, Token
else:
    # Imported on first use, so that the command line starts at once.
    _HOMES = {
        "adapters.tools": ("ToolError", "idempotency_key", "tool"),
        "client": ("BlockingClient", "Client"),
        "local": ("run",),
        "model.base": ("BadInputError", "MendflowError"),
        "model.messages": ("Notice", "Result", "Token"),
    }

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

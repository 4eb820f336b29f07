"""Runs a `python` step: `main(**arguments)`, in this very interpreter."""

import asyncio
import json
import sys
from collections.abc import Callable
from functools import partial
from types import CoroutineType, ModuleType
from typing import Any

from .call import CodeError, last_line
from .imports import preload
from .wire import PACKAGES, Channel

_FILENAME = "<code>"

# Any standard module can be imported later, but these are too common to load on every call.
_COMMON = """
    _strptime base64 calendar collections copy csv dataclasses datetime decimal fractions hashlib
    hmac html random re statistics string textwrap typing urllib.parse uuid zoneinfo
"""
# Compiled modules cannot be loaded once files are out of reach. Builds differ in which they have.
_COMPILED = """
    _bz2 _codecs_cn _codecs_hk _codecs_iso2022 _codecs_jp _codecs_kr _codecs_tw _elementtree
    _lzma _md5 _multibytecodec _queue _sha1 _sha2 _sha256 _sha3 _sha512 _sqlite3 _zstd array
    binascii cmath pyexpat unicodedata zlib
"""
preload(_COMMON + _COMPILED)
sys.modules.update(dict.fromkeys(PACKAGES))  # type: ignore[arg-type]  # None makes an import fail.


def prepare(arguments: str, _: Channel) -> Callable[[str], str]:
    return partial(_run, json.loads(arguments))


def _run(arguments: dict[str, Any], source: str) -> str:
    module = sys.modules["step"] = ModuleType("step")  # Dataclasses look their module up.
    try:
        exec(compile(source, _FILENAME, "exec", dont_inherit=True), vars(module))
        if not callable(main := vars(module).get("main")):
            raise NameError("the code must define a function `main`, which takes the `with` values")
        result = main(**arguments)
        if isinstance(result, CoroutineType):
            result = asyncio.run(result)
    except MemoryError:
        raise
    except BaseException as error:
        raise _explained(error) from None
    try:
        return json.dumps(result, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    except (TypeError, ValueError, RecursionError) as error:
        raise CodeError(
            type(error).__name__,
            f"the result is not JSON ({error}); "
            "return only dicts, lists, text, finite numbers, booleans and None",
        ) from None


def _explained(error: BaseException) -> CodeError:
    name = type(error).__name__
    if isinstance(error, SyntaxError) and error.filename == _FILENAME:
        return CodeError(name, error.msg, error.lineno)
    message = str(error)
    if isinstance(error, ModuleNotFoundError):
        message += "; code steps have only the standard library, so use a tool for this"
    elif isinstance(error, OSError):
        message += "; code steps have no files, network or processes, so use a tool or `http`"
    return CodeError(name, message, last_line(error, _FILENAME))

"""All that sandboxed code may have from the disk: standard modules, time zones and libraries.

The names come from that code, so they are checked. An empty answer means there is no such thing.
"""

import marshal
import re
import sysconfig
from collections.abc import Callable, Mapping
from functools import lru_cache
from importlib.machinery import SourceFileLoader
from importlib.resources import files
from importlib.util import find_spec
from pathlib import Path

from mendflow.adapters.sandbox.guest.wire import PACKAGES, Frame

NAME_BYTES = 200
# Stored workflows name these, so a name keeps its meaning: a change of interface takes a new one.
_LIBRARIES = {"n8n_v1": Path(__file__).parents[2] / "formats/n8n/runtime"}


@lru_cache(maxsize=256)
def _module(name: str) -> bytes:
    if not re.fullmatch(r"\w+(\.\w+)*", name, re.ASCII):
        return b""
    for file, is_package in _places(name):
        if file.is_file():
            return marshal.dumps((SourceFileLoader(name, str(file)).get_code(name), is_package))
    return b""


def _places(name: str) -> list[tuple[Path, bool]]:
    if name in _LIBRARIES:
        return [(_LIBRARIES[name] / "index.py", False)]
    home, top = Path(sysconfig.get_path("stdlib")), name.partition(".")[0]
    if top in PACKAGES and (found := find_spec(top)) and found.origin:
        home = Path(found.origin).parents[bool(found.submodule_search_locations)]
    stem = home.joinpath(*name.split("."))
    return [(stem / "__init__.py", True), (stem.with_suffix(".py"), False)]


@lru_cache(maxsize=256)
def _script(name: str) -> bytes:
    library, _, part = name.partition("/")
    if library not in _LIBRARIES or not re.fullmatch(r"(\w+/)*[\w.]*", part, re.ASCII):
        return b""
    file = _LIBRARIES[library] / f"{part or 'index'}.js"
    return file.read_bytes() if file.is_file() else b""


def _zone_names(_: str = "") -> bytes:
    return files("tzdata").joinpath("zones").read_bytes()


@lru_cache(maxsize=256)
def _zone(name: str) -> bytes:
    if name not in _zone_names().decode().split():
        return b""
    return files("tzdata").joinpath(f"zoneinfo/{name}").read_bytes()


BY_FRAME: Mapping[int, Callable[[str], bytes]] = {
    Frame.WANT_MODULE: _module,
    Frame.WANT_SCRIPT: _script,
    Frame.WANT_ZONE: _zone,
    Frame.WANT_ZONE_NAMES: _zone_names,
}

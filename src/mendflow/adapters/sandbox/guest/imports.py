"""Modules and time zones for a process that cannot open a file: it asks mendflow for them."""

import io
import marshal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from importlib.machinery import BuiltinImporter, FrozenImporter, ModuleSpec
from types import CodeType, ModuleType

from .wire import Channel, Frame


def preload(names: str) -> None:
    for name in names.split():
        with suppress(ImportError):
            import_module(name)


def load_through(channel: Channel) -> None:
    sys.meta_path[:] = [BuiltinImporter, FrozenImporter, _Importer(channel)]
    if zoneinfo := sys.modules.get("zoneinfo"):
        _redirect_zones(zoneinfo, channel)


class _Importer:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._code: dict[str, CodeType] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not (found := self._channel.ask(Frame.WANT_MODULE, name)):
            return None
        self._code[name], is_package = marshal.loads(found)
        # Subclassing importlib.abc.Loader would load a dozen modules into every zygote.
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        code = self._code[module.__name__]
        module.__file__ = code.co_filename
        exec(code, vars(module))


def _redirect_zones(zoneinfo: ModuleType, channel: Channel) -> None:
    def load_tzdata(key: str) -> io.BytesIO:
        if not (found := channel.ask(Frame.WANT_ZONE, key)):
            raise zoneinfo.ZoneInfoNotFoundError(f"No time zone found with key {key}")
        return io.BytesIO(found)

    def available_timezones() -> set[str]:
        return set(channel.ask(Frame.WANT_ZONE_NAMES).decode().split())

    # zoneinfo has no public hook; this is what it calls when it finds no file on its path.
    zoneinfo._common.load_tzdata = load_tzdata
    vars(zoneinfo)["available_timezones"] = available_timezones

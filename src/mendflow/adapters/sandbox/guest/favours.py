"""What JavaScript libraries may ask of Python, because QuickJS lacks it. It all runs confined."""

import hashlib
import hmac
import html
import json
import os
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from functools import partial
from zoneinfo import ZoneInfo

from .wire import Channel, Frame

# `datetime` knows only the years 1 to 9999, and no zone has rules near those ends.
_SECONDS = (-6e10, 2.5e11)


def do_favour(channel: Channel, request: str) -> str:
    """From `[name, *values]` to `{value}` or `{error}`, all as JSON."""
    favours: Mapping[str, Callable[..., object]] = {
        "script": partial(_script, channel),
        "zone": _zone,
        "digest": _digest,
        "random": lambda size: b64encode(os.urandom(size)).decode(),
        "unescape": html.unescape,
    }
    try:
        name, *values = json.loads(request)
        return json.dumps({"value": favours[name](*values)})
    except (LookupError, OSError, TypeError, ValueError) as error:
        return json.dumps({"error": str(error)})


def _script(channel: Channel, name: str) -> str:
    if found := channel.ask(Frame.WANT_SCRIPT, name):
        return found.decode()
    raise ValueError(f"there is no library {name!r}; a later mendflow may have it")


def _zone(name: str, milliseconds: float) -> tuple[float, str | None]:
    """Its offset in minutes at that time, and its abbreviation."""
    seconds = min(max(milliseconds / 1000, _SECONDS[0]), _SECONDS[1])
    moment = datetime.fromtimestamp(seconds, ZoneInfo(name))
    return (moment.utcoffset() or timedelta()) / timedelta(minutes=1), moment.tzname()


def _digest(algorithm: str, data: str, key: str | None = None) -> str:
    """All bytes are in base64."""
    if key is None:
        return b64encode(hashlib.new(algorithm, b64decode(data)).digest()).decode()
    return b64encode(hmac.digest(b64decode(key), b64decode(data), algorithm)).decode()

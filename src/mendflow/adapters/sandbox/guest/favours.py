"""What JavaScript libraries may ask of Python, because QuickJS lacks it. It all runs confined."""

import hashlib
import hmac
import json
import os
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from functools import partial
from urllib.parse import urljoin, urlsplit
from zoneinfo import ZoneInfo

from . import documents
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
        "encode": lambda text, encoding: b64encode(text.encode(encoding, "replace")).decode(),
        "decode": lambda data, encoding: b64decode(data).decode(encoding, "replace"),
        "url": _url,
        "select": documents.select,
        "html_to_markdown": documents.html_to_markdown,
        "markdown_to_html": documents.markdown_to_html,
        "xml": documents.xml,
        "csv": documents.csv,
        "jmespath": documents.jmespath,
        "gzip": documents.gzip,
        "zip": documents.zip_up,
        "unpack": documents.unpack,
    }
    try:
        name, *values = json.loads(request)
        return json.dumps({"value": favours[name](*values)})
    except Exception as error:  # Each parser has errors of its own.
        return json.dumps({"error": str(error) or type(error).__name__})


def _script(channel: Channel, name: str) -> str:
    if found := channel.ask(Frame.WANT_SCRIPT, name):
        return found.decode()
    raise ValueError(f"there is no library {name!r}; a later mendflow may have it")


def _zone(name: str, milliseconds: float) -> tuple[float, str | None]:
    """Its offset in minutes at that time, and its abbreviation."""
    seconds = min(max(milliseconds / 1000, _SECONDS[0]), _SECONDS[1])
    moment = datetime.fromtimestamp(seconds, ZoneInfo(name))
    return (moment.utcoffset() or timedelta()) / timedelta(minutes=1), moment.tzname()


def _url(text: str, base: str) -> tuple[str, ...]:
    url = urlsplit(urljoin(base, text))
    return url.scheme, url.hostname or "", str(url.port or ""), url.path, url.query, url.fragment


def _digest(algorithm: str, data: str, key: str | None = None) -> str:
    """All bytes are in base64."""
    if key is None:
        return b64encode(hashlib.new(algorithm, b64decode(data)).digest()).decode()
    return b64encode(hmac.digest(b64decode(key), b64decode(data), algorithm)).decode()

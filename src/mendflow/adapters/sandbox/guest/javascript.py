"""Runs a `javascript` step: `main(args)`, in QuickJS."""

import json
import re
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from quickjs import Context, JSException

from .call import CodeError
from .favours import do_favour
from .imports import preload
from .wire import Channel

_DRIVER = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
# The compiled modules that the favours need.
preload("_csv _random _sha2 _sha512 pyexpat unicodedata zlib")


def prepare(arguments: str, channel: Channel) -> Callable[[str], str]:
    # A context made in the zygote would give every call the same Math.random().
    context = Context()
    context.add_callable("favour", partial(do_favour, channel))
    drive = context.eval(_DRIVER)
    drive("load", arguments)
    return partial(_run, context, drive)


def _run(context: Any, drive: Any, source: str) -> str:
    try:
        drive("start", json.dumps(source))
        while (status := drive("status")) is None:
            if context.execute_pending_job():
                continue
            if (milliseconds := drive("tick")) is None:
                raise CodeError("Error", "`main` returned a promise that nothing will settle")
            time.sleep(milliseconds / 1000)
    except JSException as error:
        # The driver catches what the code throws, unless it has no memory to do that with.
        raise MemoryError from error
    if status == "done":
        return str(drive("report"))
    if status == "memory":
        raise MemoryError
    name, message, stack = json.loads(drive("report"))
    line = _line(stack)
    # An unclosed bracket is noticed only in the line that the driver appends.
    raise CodeError(name, message, line and min(line, source.rstrip().count("\n") + 1))


def _line(stack: str) -> int | None:
    # JSON.parse adds a frame for the place in the text that it was reading.
    found = re.search(r"<input>:(\d+)", re.sub(r".*\n(?=\s*at parse \(native\))", "", stack))
    return int(found[1]) if found else None

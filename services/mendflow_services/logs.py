"""A service's log: lines for a person, or JSON for a log store. Both name the run and its trace."""

import json
import logging
import os
from contextvars import ContextVar
from datetime import UTC, datetime

from pydantic import SecretStr

from mendflow.engine.secrets import PREFIX, Secrets
from mendflow.model.messages import Result
from mendflow.model.settings import Settings

_about: ContextVar[dict[str, str]] = ContextVar("about")
_endings = logging.getLogger("mendflow.runs")


def about(**fields: str | None) -> None:
    """Put these on every later line of this asyncio task, and of those that it starts."""
    _about.set({name: value for name, value in fields.items() if value})


def run_ended(result: Result) -> None:
    # The error's message may quote a task's data, and a log is out of reach of `erase`.
    if result.error and result.status == "failed":
        _endings.warning("failed at %s: %s", result.error.step or "its end", result.error.type)
    else:
        _endings.info("%s in %.3f s", result.status, result.usage.seconds)


def start_logging(service: str, settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(Lines(service, settings))
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    for package in ("mendflow", "mendflow_services"):
        logging.getLogger(package).setLevel(settings.log_level.upper())
    if (settings.log_format, settings.log_level) == ("text", "info"):
        # A line for each run that went well would drown a terminal.
        _endings.setLevel(logging.WARNING)


class Lines(logging.Formatter):
    def __init__(self, service: str, settings: Settings) -> None:
        super().__init__()
        self._service = service
        self._is_json = settings.log_format == "json"
        hidden = {name: value for name, value in os.environ.items() if name.startswith(PREFIX)}
        for name, value in settings:
            if isinstance(value, SecretStr):
                hidden[name] = value.get_secret_value()
        self._secrets = Secrets(hidden)

    def format(self, record: logging.LogRecord) -> str:
        said = {"message": record.getMessage()}
        if record.exc_info:
            said["exception"] = self.formatException(record.exc_info)
        said, context = self._secrets.mask(said), _about.get({})
        if self._is_json:
            at = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
            source = {"service": self._service, "pid": record.process, "logger": record.name}
            level = record.levelname.lower()
            return json.dumps({"time": at, "level": level, **source, **context, **said})
        head = f"{self.formatTime(record, '%H:%M:%S')} {self._service:<9} {said.pop('message')}"
        fields = (f"{name}={value}" for name, value in context.items())
        return "\n".join([" ".join([head, *fields]), *said.values()])

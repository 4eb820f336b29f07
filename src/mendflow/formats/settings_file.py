"""Settings from mendflow.toml, then MENDFLOW_* variables, then flags; the later one wins."""

import os
import tomllib
from pathlib import Path
from typing import get_origin

from pydantic import ValidationError

from mendflow.formats.text_file import read_text
from mendflow.model import limits
from mendflow.model.base import BadInputError
from mendflow.model.settings import Settings
from mendflow.model.validation.shapes import shape_problems

SETTINGS_FILE = Path("mendflow.toml")


def load_settings(**flags: object) -> Settings:
    """A flag that is None was not given."""
    given = {name: (value, str(SETTINGS_FILE)) for name, value in _from_file().items()}
    given |= _from_environment()
    given |= {
        name: (value, "--" + name.replace("_", "-"))
        for name, value in flags.items()
        if value is not None
    }
    values = {name: value for name, (value, _) in given.items()}
    try:
        return Settings.model_validate(values)
    except ValidationError as refusal:
        problems = shape_problems(Settings, values, refusal)
        lines = (problem.shown_in(given[str(problem.path[0])][1]) for problem in problems)
        # Not chained: pydantic's own text quotes the values, and one may be the token.
        raise BadInputError("\n".join(lines)) from None


def _from_file() -> dict[str, object]:
    if not SETTINGS_FILE.exists():
        return {}
    try:
        return tomllib.loads(read_text(SETTINGS_FILE, limits.MIB))
    except tomllib.TOMLDecodeError as error:
        raise BadInputError(f"{SETTINGS_FILE}: not valid TOML: {error}; correct that") from None
    except RecursionError:
        raise BadInputError(f"{SETTINGS_FILE}: nested too deeply; flatten it") from None


def _from_environment() -> dict[str, tuple[object, str]]:
    found: dict[str, tuple[object, str]] = {}
    for name, field in Settings.model_fields.items():
        variable = f"MENDFLOW_{name.upper()}"
        text = os.environ.get(variable, "").strip()
        if not text:
            continue
        container = get_origin(field.annotation)
        if container is dict:
            raise BadInputError(f"{variable}: a table is no variable; put it in {SETTINGS_FILE}")
        items = [item.strip() for item in text.split(",") if item.strip()]
        found[name] = (items if container is list else text, variable)
    return found

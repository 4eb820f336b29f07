"""The public surface, as one line for each thing that a user's program may rely on.

`python -m tests.compatibility.surface` adds what is new to released.txt. No line is ever taken out.
"""

import argparse
import inspect
import json
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel

import mendflow
import mendflow.testing
from mendflow.model.settings import Settings
from mendflow_services.cli.main import SUMMARIES

RELEASED = Path(__file__).with_name("released.txt")
SCHEMAS = Path(__file__).parents[2] / "schemas"
PUBLIC_SUBJECTS = ("tasks", "results", "notices", "tokens")


def surface():
    return {
        *_python(),
        *_commands(),
        *_documents(),
        *(f"setting {n}" for n in Settings.model_fields),
    }


def _python():
    for module in (mendflow, mendflow.testing):
        for name in module.__all__:
            thing, title = getattr(module, name), f"python {module.__name__}.{name}"
            yield title
            if not inspect.isclass(thing):
                yield from _arguments(title, thing)
            elif issubclass(thing, BaseModel):
                yield from (f"{title}.{field}" for field in thing.model_fields)
            else:
                for member, value in vars(thing).items():
                    if inspect.isfunction(value) and (member[0] != "_" or member == "__init__"):
                        yield from _arguments(f"{title}.{member}", value)


def _arguments(title, function):
    parameters = [
        one for one in inspect.signature(function).parameters.values() if one.name != "self"
    ]
    named = [one for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    required = [one.name for one in named if one.default is one.empty]
    yield f"{title} requires ({', '.join(required)})"
    for place, one in enumerate(parameters):
        yield f"{title} takes {one.name}" + f" at {place}" * (one.kind <= one.POSITIONAL_OR_KEYWORD)


def _commands():
    for name in SUMMARIES:
        parser = argparse.ArgumentParser(add_help=False)
        import_module(f"mendflow_services.cli.commands.{name}").configure(parser)
        # A positional argument's name is not typed, so only its place is promised.
        positional = [action for action in parser._actions if not action.option_strings]
        spellings = {action: action.option_strings for action in parser._actions}
        spellings |= {action: [f"#{place}"] for place, action in enumerate(positional, 1)}
        required = [flags[-1] for action, flags in spellings.items() if action.required]
        yield f"command {name} requires ({', '.join(required)})"
        for action, flags in spellings.items():
            for flag in flags:
                yield f"command {name} {flag}"
                yield from (f"command {name} {flag} {choice}" for choice in action.choices or ())


def _documents():
    for path in SCHEMAS.glob("*.schema.json"):
        schema = json.loads(path.read_text())
        yield from _fields({path.name.partition(".")[0]: schema, **schema.get("$defs", {})})
    api = json.loads((SCHEMAS / "openapi.json").read_text())
    yield from _fields(api["components"]["schemas"])
    for path, methods in api["paths"].items():
        for method, route in methods.items():
            yield f"route {method.upper()} {path}"
            yield from (
                f"route {method.upper()} {path} {p['name']}" for p in route.get("parameters", ())
            )
    for subject in json.loads((SCHEMAS / "asyncapi.json").read_text())["channels"]:
        if subject.split(".")[1] in PUBLIC_SUBJECTS:
            yield f"subject {subject}"


def _fields(schemas):
    for name, schema in schemas.items():
        yield from (f"schema {name}.{field}" for field in schema.get("properties", ()))


def released():
    return set(RELEASED.read_text().splitlines())


if __name__ == "__main__":
    RELEASED.write_text("".join(f"{line}\n" for line in sorted(released() | surface())))

"""What generated problems are made of: small agents, and the plan that is known to be right.

An agent is one expression. The planner sees it as a workflow or a tool, and the expected answers
come from Python's own `eval`.
"""

import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from random import Random

from mendflow import tool
from mendflow.adapters.tools import as_tool
from mendflow.formats.cases import Case
from mendflow.model.workflow import Workflow

_ANNOTATIONS = {"integer": int, "number": float, "string": str, "array": list}


@dataclass(frozen=True)
class Part:
    name: str
    goal: str
    inputs: tuple[tuple[str, str | None], ...]
    """Each with its JSON type, if it declares one."""
    output: str
    body: "str | tuple[Part, ...]"
    """An expression over `{0}`, `{1}`…, or the parts that it calls one after another."""
    kind: str = "workflow"
    """Or the effect of a tool: `read` or `write`."""
    requires: str | None = None

    def __call__(self, *values):
        if isinstance(self.body, tuple):
            for part in self.body:
                values = (part(*values),)
            return values[0]
        names = [f"v{at}" for at in range(len(values))]
        return eval(self.body.format(*names), dict(zip(names, values, strict=True)))


@dataclass
class Problem:
    goal: str
    parts: list[Part]
    """The library, before it is filled up to its size."""
    draw: Callable[[Random], dict]
    answer: Callable[[dict], dict]
    known: list[str] = field(default_factory=list)
    """The sub-workflows that a plan should call, and not spell out."""
    effects: list[str] = field(default_factory=list)
    """The tools that a plan must call, though no output shows it."""
    examples: int = 2

    def cases(self, random: Random, count: int) -> list[Case]:
        drawn = [self.draw(random) for _ in range(count)]
        return [Case(one, self.answer(one), f"case {n}") for n, one in enumerate(drawn, 1)]


def step_of(part: Part, arguments: list[str]) -> dict:
    kind = {"kind": "call", "workflow": part.name}
    if part.kind != "workflow":
        kind = {"kind": "tool", "use": part.name}
    names = (name for name, _ in part.inputs)
    return kind | {"with": {n: f"${{{{ {a} }}}}" for n, a in zip(names, arguments, strict=True)}}


@cache
def workflow_of(part: Part) -> Workflow:
    arguments = [f"inputs.{name}" for name, _ in part.inputs]
    checks = [part.requires.format(*arguments)] if part.requires else []
    if isinstance(part.body, str):
        steps = {"work": {"kind": "set", "value": f"${{{{ {part.body.format(*arguments)} }}}}"}}
        arguments = ["steps.work"]
    else:
        steps = {}
        for number, inner in enumerate(part.body):
            steps[f"part_{number}"] = step_of(inner, arguments)
            arguments = [f"steps.part_{number}.{inner.output}"]
    return Workflow.model_validate(
        {
            "mendflow": 1,
            "name": part.name,
            "goal": part.goal,
            "inputs": {name: {"type": kind} if kind else {} for name, kind in part.inputs},
            "steps": steps,
            "outputs": {part.output: f"${{{{ {arguments[0]} }}}}"},
            "checks": checks,
        }
    )


@cache
def tool_of(part: Part):
    """It does not say what it returns."""

    async def function(*values, **named):
        return {
            part.output: part(*values, *(named[name] for name, _ in part.inputs[len(values) :]))
        }

    function.__name__, function.__doc__ = part.name, part.goal
    function.__annotations__ = {}
    function.__signature__ = inspect.Signature(
        inspect.Parameter(
            name,
            inspect.Parameter.POSITIONAL_OR_KEYWORD,
            annotation=_ANNOTATIONS.get(kind, inspect.Parameter.empty),
        )
        for name, kind in part.inputs
    )
    return as_tool(tool(effect=part.kind)(function))


def slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")


def sentence(clauses: list[str], random: Random) -> str:
    """The steps in one of the ways in which people list them."""
    *head, last = clauses
    if not head:
        return f"{last.capitalize()}."
    text = random.choice(
        [
            ", then ".join(clauses),
            f"{', '.join(head)} and finally {last}",
            f"first {'; after that '.join(head)}; lastly {last}",
            f"I need you to {', '.join(head)}, and {last}",
            ". Next, ".join(clauses),
        ]
    )
    return f"{text[0].upper()}{text[1:]}."


def nest(parts: list[Part], depth: int, describe: Callable[[int, tuple], tuple]) -> list[Part]:
    """Workflows that each call the one before and one more part, the outermost last."""
    nested, inner = [], parts[0]
    for level, part in enumerate(parts[1 : depth + 1], 1):
        name, goal = describe(level, tuple(parts[: level + 1]))
        inner = Part(name, goal, parts[0].inputs, part.output, (inner, part))
        nested.append(inner)
    return nested


def through(parts, value):
    for part in parts:
        value = part(value)
    return value

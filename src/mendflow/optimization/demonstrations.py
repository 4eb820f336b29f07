"""Shows a step solved training cases: from runs that passed, and from what the cases expect."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from random import Random
from typing import NamedTuple

from mendflow.engine.secrets import MASK
from mendflow.model.base import Json
from mendflow.model.expressions import as_literal, find_markers
from mendflow.model.graph import compile_workflow
from mendflow.model.identity import step_id
from mendflow.model.sampling import in_turns
from mendflow.model.steps import LlmStep
from mendflow.model.workflow import Workflow
from mendflow.optimization.candidates import Move
from mendflow.optimization.lab import key_of
from mendflow.optimization.rewriting import Sheet
from mendflow.optimization.runs import Run

_MOST, _LONGEST, _ALL_CHARACTERS = 24, 2_000, 12_000
_SHORT_FRAME = 60


class _Example(NamedTuple):
    case: str
    prompt: str
    answer: str


def demonstrations(
    workflow: Workflow, name: str, step: LlmStep, taught: Sequence[Run], seed: int
) -> Iterator[Move]:
    """Alternatives. `taught` are runs on training cases, perhaps with a stronger model."""
    question = _question({"prompt": step.prompt, "messages": step.messages})
    if question is None or not find_markers(question):
        return
    places = _places_of_outputs(workflow, name)
    examples = [one for run in taught if (one := _example(run, name, step, places))]
    answers = len({one.answer for one in examples})
    sizes = [answers, 2 * answers] if answers <= min(len(examples) / 2, _MOST) else [4, 8]
    frame, random = _frame(question), Random(seed)
    frames = [frame, ("", "")] if any(frame) else [frame]
    shapes = [(size, frame) for size in sizes] + [(sizes[0], one) for one in frames[1:]]
    for number, (size, (head, tail)) in enumerate([*shapes, *shapes[:2], shapes[1]], 1):
        shown = [
            one._replace(prompt=one.prompt.removeprefix(head).removesuffix(tail))
            for one in examples
        ]
        if chosen := _drawn(shown, min(size, _MOST), random):
            yield Move(
                "demonstrations",
                name,
                f"show {name} {len(chosen)} solved case(s), draw {number}",
                partial(_show, name, chosen, head, tail),
                fitted=frozenset(one.case for one in chosen),
            )


def _question(request: dict[str, Json]) -> str | None:
    """The last thing that the user says, if it is plain text."""
    match request:
        case {"prompt": str(text)} | {"messages": [*_, {"role": "user", "content": str(text)}]}:
            return text
    return None


def _places_of_outputs(workflow: Workflow, name: str) -> dict[str, tuple[str | int, ...]]:
    """For each output that is made from this step alone, the key that it reads, if any."""
    places = {}
    for output, template in compile_workflow(workflow).outputs.items():
        references = {
            one for _, expression in template.expressions for one in expression.references
        }
        if (
            len(references) == 1
            and (only := references.pop()).root == "steps"
            and only.keys[0] == name
        ):
            places[output] = only.keys[1:2]
    return places


def _example(
    run: Run, name: str, step: LlmStep, places: dict[str, tuple[str | int, ...]]
) -> _Example | None:
    executions = run.state.executions.values()
    made = next((one for one in executions if step_id(one.path) == name and one.attempts), None)
    if made is None or (prompt := _question(made.request)) is None:
        return None
    is_right = run.score == 1 and made.status == "succeeded"
    answer = made.attempts[-1].value if is_right else _expected_of(step, run, places)
    text = (
        answer
        if isinstance(answer, str) and not step.schema_
        else json.dumps(answer, ensure_ascii=False)
    )
    if answer is None or MASK in prompt + text:
        return None
    return _Example(key_of(run.task), prompt, text)


def _expected_of(step: LlmStep, run: Run, places: dict[str, tuple[str | int, ...]]) -> Json:
    """The answer that would have given what the case expects, if that says all of it."""
    expected = run.task.expected or {}
    parts = {place: expected[output] for output, place in places.items() if output in expected}
    if step.reshape is not None or not parts:
        return None
    if not step.schema_:
        return next((one for one in parts.values() if isinstance(one, str)), None)
    keyed = {place[0]: value for place, value in parts.items() if place}
    is_whole = keyed and keyed.keys() >= set(step.schema_.get("required", ()))
    return parts.get((), keyed if is_whole else None)


def _frame(prompt: str) -> tuple[str, str]:
    """The lines before and after those that vary, which need not be repeated in each example."""
    if not (markers := find_markers(prompt)):
        return "", ""
    head = prompt[: prompt.rfind("\n", 0, markers[0].start) + 1]
    if len(head) <= _SHORT_FRAME < markers[0].start:
        head = prompt[: markers[0].start]
    tail = "".join(prompt[markers[-1].end :].partition("\n")[1:])
    return head * (len(head) > _SHORT_FRAME), tail * (len(tail) > _SHORT_FRAME)


def _drawn(examples: Sequence[_Example], size: int, random: Random) -> list[_Example]:
    """As many of each answer as may be, and in no order that a model could copy."""
    groups = defaultdict(list)
    for one in random.sample(examples, len(examples)):
        if len(one.prompt) + len(one.answer) <= _LONGEST:
            groups[one.answer].append(one)
    chosen = in_turns(groups.values())[:size]
    while sum(len(one.prompt) + len(one.answer) for one in chosen) > _ALL_CHARACTERS:
        chosen.pop()
    return random.sample(chosen, len(chosen))


def _show(name: str, examples: Sequence[_Example], head: str, tail: str, sheet: Sheet) -> None:
    step = sheet[name]
    question = (_question(step) or "").removeprefix(head).removesuffix(tail)
    earlier = step.pop("messages", [])[:-1]
    step.pop("prompt", None)
    frame = [text.strip() for text in (head, tail) if text]
    if frame and earlier and earlier[0].get("role") == "system":
        earlier[0]["content"] = "\n\n".join([str(earlier[0]["content"]), *frame])
    elif frame:
        step["system"] = "\n\n".join(filter(None, [step.get("system"), *frame]))
    shown = [
        {"role": role, "content": as_literal(text)}
        for one in examples
        for role, text in (("user", one.prompt), ("assistant", one.answer))
    ]
    step["messages"] = [*earlier, *shown, {"role": "user", "content": question}]

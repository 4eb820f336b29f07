"""Random nested workflows, held against a sequential interpreter that is too simple to be wrong."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field
from itertools import count
from random import Random

from hypothesis import given, settings
from hypothesis import strategies as st

import mendflow
from mendflow.engine.context import MemoryJournal
from mendflow.engine.state import RunState
from mendflow.model.identity import idempotency_key
from mendflow.model.workflow import Workflow
from tests.support.running import driving, finish_on, resume

SKIPPED = object()
TOOLS = {"look": "read", "put": "idempotent", "send": "write"}


@dataclass
class Plan:
    """One step. Its input is one more than the sum of what it reads, plus the round's index."""

    id: str
    kind: str
    reads: list
    guarded: list
    edges: list
    join: str
    on_error: object
    attempts: int
    faults: int
    """How many of a tool's first calls at each path fail."""
    on_item_error: str
    inner: list = field(default_factory=list)


def plan_block(rng, numbers, outer=(), depth=0):
    block = []
    for _ in range(rng.randint(1, 3 if depth else 6)):
        kinds = ["set", "switch", "send", *TOOLS, *(["map", "map", "loop"] if depth < 2 else [])]
        seen = [*outer, *block]
        edges = [edge for plan in block for edge in edges_of(plan)]
        plan = Plan(
            id=f"s{next(numbers)}",
            kind=rng.choice(kinds),
            reads=some(rng, [one.id for one in seen if one.kind != "switch"], [0, 0, 1]),
            guarded=some(rng, [one.id for one in seen if one.kind != "switch"], [0, 1, 2]),
            edges=some(rng, edges, [0, 0, 1, 2]),
            join=rng.choice(["all", "any"]),
            on_error=rng.choice(["fail", "fail", "branch", {"value": 100}]),
            attempts=rng.choice([1, 2]),
            faults=rng.choice([0, 0, 0, 0, 1, 9]),
            on_item_error=rng.choice(["fail", "keep", "drop"]),
        )
        if plan.kind in ("map", "loop"):
            plan.inner = plan_block(rng, numbers, seen, depth + 1)
        block.append(plan)
    return block


def some(rng, options, sizes):
    return rng.sample(options, min(len(options), rng.choice(sizes)))


def edges_of(plan):
    cases = ["odd", "else"] if plan.kind == "switch" else []
    cases += ["error"] if plan.on_error == "branch" else []
    return [plan.id, *(f"{plan.id}.{case}" for case in cases)]


def written(block, depth=0):
    steps = {}
    for plan in block:
        terms = [f"steps.{name}" for name in plan.reads] + (["index"] if depth else [])
        total = " + ".join(["1", *terms, *(f"first(steps.{name}, 0)" for name in plan.guarded)])
        step = {"kind": plan.kind, "on_error": plan.on_error}
        if plan.edges:
            step["after"] = plan.edges if plan.join == "all" else {"any": plan.edges}
        inner = " + ".join(f"len(str(first(steps.{one.id}, '')))" for one in plan.inner)
        if plan.kind == "set":
            step["value"] = f"${{{{ {total} }}}}"
        elif plan.kind == "switch":
            step["cases"] = {"odd": f"({total}) % 2"}
        elif plan.kind == "map":
            step |= {"over": [f"${{{{ {total} }}}}"] * 3, "concurrency": 2}
            step |= {"output": f"${{{{ item + {inner} }}}}", "on_item_error": plan.on_item_error}
            step["reshape"] = "${{ sum([n or 1000 for n in output]) }}"
        elif plan.kind == "loop":
            step |= {"state": {"n": f"${{{{ {total} }}}}"}, "max": 2, "reshape": "${{ output.n }}"}
            step["next"] = {"n": f"${{{{ state.n + {inner} }}}}"}
        else:
            arguments = {"x": f"${{{{ {total} }}}}", "faults": plan.faults}
            step |= {"kind": "tool", "use": plan.kind, "with": arguments}
            step["retry"] = {"attempts": plan.attempts, "backoff": 0}
        if plan.inner:
            step["steps"] = written(plan.inner, depth + 1)
        steps[plan.id] = step
    return steps


def workflow_for(block, retry_blocks=False):
    steps = written(block)
    for step in steps.values():
        if retry_blocks and "steps" in step:
            step["retry"] = {"attempts": 2, "backoff": 0}
    outputs = {plan.id: f"${{{{ steps.{plan.id} }}}}" for plan in block}
    return Workflow(mendflow=1, name="random", steps=steps, outputs=outputs)


class FailedError(Exception):
    pass


def interpret(block, values=(), index=0):
    values, taken = dict(values), set()
    for plan in block:
        values[plan.id] = SKIPPED
        met = (all if plan.join == "all" else any)(edge in taken for edge in plan.edges)
        reads_skipped = any(values[name] is SKIPPED for name in plan.reads)
        if not met if plan.edges else reads_skipped:
            continue
        try:
            if reads_skipped:
                raise FailedError
            read = [values[name] for name in plan.reads + plan.guarded]
            values[plan.id] = value_of(plan, 1 + index + sum(present(read)), values)
        except FailedError:
            if plan.on_error == "fail":
                raise
            if plan.on_error == "branch":
                taken.add(f"{plan.id}.error")
                continue
            values[plan.id] = 100
        taken |= {plan.id, f"{plan.id}.{values[plan.id]}"}
    return values


def present(values):
    return [value for value in values if value is not SKIPPED]


def value_of(plan, total, values):
    def gain(index):
        inner = interpret(plan.inner, values, index)
        return sum(len(str(value)) for value in present(inner[one.id] for one in plan.inner))

    def item(index):
        try:
            return total + gain(index)
        except FailedError:
            if plan.on_item_error == "fail":
                raise
            return 1000 if plan.on_item_error == "keep" else 0

    if plan.kind in TOOLS and plan.faults >= plan.attempts:
        raise FailedError
    if plan.kind == "map":
        return sum(map(item, range(3)))
    if plan.kind == "loop":
        return total + gain(0) + gain(1)
    return ("odd" if total % 2 else "else") if plan.kind == "switch" else total


def expected_of(block):
    try:
        values = interpret(block)
    except FailedError:
        return "failed", None
    return "succeeded", {name: None if v is SKIPPED else v for name, v in values.items()}


class Outside:
    """Tools and a log that each take a random number of turns of the event loop."""

    def __init__(self, seed, calls=()):
        self.rng = Random(seed)
        self.calls = Counter(calls)
        self.writes = Counter()
        self.tools = [self.tool(name, effect) for name, effect in TOOLS.items()]

    async def dawdle(self):
        for _ in range(self.rng.choice([0, 1, 3, 20])):
            await asyncio.sleep(0)

    def tool(self, name, effect):
        @mendflow.tool(name=name, effect=effect)
        async def call(x: int, faults: int) -> int:
            key = mendflow.idempotency_key()
            self.calls[key] += 1
            fails = self.calls[key] <= faults
            self.writes[key] += effect == "write" and not fails
            await self.dawdle()
            if fails:
                raise mendflow.ToolError("not now", retryable=True)
            return x

        return call

    def journal(self, events):
        journal = MemoryJournal(events)
        journal.durable = self.dawdle
        return journal

    async def run(self, workflow):
        async with driving(workflow, tools=self.tools, journal=self.journal) as (_, driver, ran):
            await driver
        return ran


def key_of(ran, path):
    return idempotency_key("random", ran.result.id, path)


def made_in(ran, state):
    writes = (one for one in state.executions.values() if one.effect == "write")
    return {key_of(ran, one.path) for one in writes if one.status == "succeeded"}


def unhandled(ran):
    return [one for one in ran.steps.values() if one.failure and not one.handled]


blocks = st.integers(0, 2**32).map(lambda seed: plan_block(Random(seed), count()))


@settings(max_examples=100)
@given(blocks)
def test_any_order_gives_the_interpreters_outcome_and_runs_each_step_once(block):
    for seed in range(3):
        outside = Outside(seed)
        ran = asyncio.run(outside.run(workflow_for(block)))
        assert (ran.result.status, ran.result.outputs) == expected_of(block)
        assert ran.result.status == "succeeded" or ran.error.type in ("tool", "skipped_step")
        ends = ("step.succeeded", "step.failed", "step.passed_over")
        assert set(Counter(e.path for e in ran.events if e.type in ends).values()) == {1}
        assert not [one.path for one in ran.steps.values() if one.status == "running"]
        assert set(outside.writes.values()) <= {0, 1}


@settings(max_examples=40)
@given(blocks)
def test_going_on_from_any_prefix_gives_the_same_result_and_repeats_no_write(block):
    async def check():
        ran = await Outside(0).run(workflow_for(block))
        cuts = range(1, len(ran.events))
        for upto in Random(0).sample(cuts, min(len(cuts), 25)):
            state = RunState.of(ran.events[:upto])
            executions = state.executions.values()
            ended = {
                key_of(ran, one.path): sum(
                    not (attempt.is_withdrawn or attempt.ended_at is None)
                    for attempt in one.attempts
                )
                for one in executions
            }
            outside = Outside(upto, ended)
            again = await resume(ran, upto, tools=outside.tools)
            assert made_in(ran, state).isdisjoint(+outside.writes)
            if any(one.effect == "write" and one.in_flight for one in executions):
                assert (again.error.type, +outside.writes) == ("outcome_unknown", {})
                continue
            assert (again.result.status, again.result.outputs) == expected_of(block)
            if len({one.failure.step for one in unhandled(ran) + unhandled(again)}) == 1:
                assert again.result.error == ran.result.error

    asyncio.run(check())


@settings(max_examples=100)
@given(blocks)
def test_neither_retried_blocks_nor_forks_repeat_a_write(block):
    async def check():
        outside, workflow = Outside(0), workflow_for(block, retry_blocks=True)
        runs = [await outside.run(workflow)]
        while runs[-1].result.error and len(runs) < 4:
            assert runs[-1].error.type in ("tool", "skipped_step", "effect_changed")
            runs.append(await finish_on(workflow, *runs, by_person=True, tools=outside.tools))
        assert set(outside.writes.values()) <= {0, 1}

    asyncio.run(check())

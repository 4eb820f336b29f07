"""The `agent` step: a model calls tools until it has an answer.

Each turn is an `llm` execution at `<step>[turn].model`, and each call a `tool` execution at
`<step>[turn].tool[n]`. All else is computed from their values, so after a restart the same loop
walks through the log and goes on from where it ends.
"""

import json
from collections import Counter

from mendflow.engine.frame import FlowKind, Frame
from mendflow.engine.kinds import Request
from mendflow.engine.steps.agent_memory import Exchange, Memory, checklist
from mendflow.engine.steps.fields import count
from mendflow.engine.steps.llm import opening_messages
from mendflow.engine.strands import Group
from mendflow.model import limits
from mendflow.model.base import Json
from mendflow.model.failures import StepError
from mendflow.model.steps import AgentStep
from mendflow.model.values import as_text

# A second identical write may be meant, or follow an error. A third is a model going in circles.
SAME_WRITE_TURNS = 2
# Further tries after a turn in which no call could be made.
FURTHER_TRIES = 3

_TURN_FIELDS = ("model", "params", "fallbacks", "schema", "stream", "tools", "plan")
_DEFAULTS = {
    name: AgentStep.model_fields[name].default for name in ("tools", "max_turns", "memory")
}

ToolCall = dict[str, Json]


async def run_agent(request: Request, frame: Frame) -> Json:
    request = _DEFAULTS | dict(request)
    max_turns = count(request, "max_turns", 1, limits.LOOP_ROUNDS)
    await frame.run.require(frozenset(f"tool:{use}" for use in request["tools"]))
    agent = _Agent(request, frame)
    for turn in range(max_turns):
        reply = await agent.ask(turn)
        if "answer" in reply:
            return reply["answer"]
        agent.note(reply["calls"])
        # After the last turn nobody would read the results, so no more is done.
        if turn + 1 < max_turns:
            await agent.act(turn, reply["text"], reply["calls"])
    raise agent.out_of_turns(max_turns)


AGENT = FlowKind(run_agent, attempts=3)


class _Agent:
    def __init__(self, request: Request, frame: Frame) -> None:
        self._frame = frame
        self._settings = {name: request[name] for name in _TURN_FIELDS if name in request}
        self._memory = Memory(opening_messages(request), request["memory"], frame.runtime.secrets)
        self._asked: Counter[str] = Counter()
        self._last_calls: list[ToolCall] = []
        # In how many turns each write was made, since the last one that was new.
        self._written: dict[str, int] = {}
        self._fruitless_turns = 0

    async def ask(self, turn: int) -> Json:
        request = self._settings | {"messages": self._memory.messages()}
        retry = self._frame.node.step.retry
        try:
            return await self._frame.call(f"[{turn}].model", "llm", request, retry=retry)
        except StepError as error:
            # The turn has had its attempts; trying the agent again would multiply them.
            raise StepError.of(error.failure.model_copy(update={"retryable": False})) from None

    def note(self, calls: list[ToolCall]) -> None:
        self._last_calls = calls
        self._asked.update({_identity(call) for call in calls})

    async def act(self, turn: int, text: str | None, calls: list[ToolCall]) -> None:
        refusals = [self._refusal(call) for call in calls]
        self._fruitless_turns = self._fruitless_turns + 1 if all(refusals) else 0
        if self._fruitless_turns > FURTHER_TRIES:
            raise self._malformed(calls[0]) if "error" in calls[0] else self._stuck(calls[0])
        results = {index: f"Error: {why}" for index, why in enumerate(refusals) if why}
        to_make = [index for index in range(len(calls)) if index not in results]
        writes = {_identity(calls[index]) for index in to_make if self._writes(calls[index])}

        async def make(index: int) -> None:
            results[index] = await self._make(f"[{turn}].tool[{index}]", calls[index])

        if writes or len(to_make) < 2:
            # In the model's order, since one call may rest on the effect of another.
            for index in to_make:
                await make(index)
        else:
            group = Group(self._frame.run.strands)
            for index in to_make:
                group.spawn(make, index)
            await group.join()
        self._count(writes)
        self._memory.add(text, [Exchange(call, results[i]) for i, call in enumerate(calls)])

    def out_of_turns(self, max_turns: int) -> StepError:
        call = max(self._last_calls, key=lambda call: self._asked[_identity(call)])
        if "error" in call:
            return self._malformed(call)
        if self._asked[_identity(call)] > 1:
            return self._stuck(call)
        return StepError(
            "max_turns",
            f"the agent had no answer after {max_turns} turns, and last asked for "
            f"{self._memory.describe(call)}; raise `max_turns` or give it a smaller task",
            details={"turns": max_turns},
        )

    async def _make(self, name: str, call: ToolCall) -> str:
        if "use" not in call:
            self._memory.plan = call["arguments"]["steps"]
            return f"Your plan:\n{checklist(self._memory.plan)}"
        request = {"use": call["use"], "with": call["arguments"]}
        try:
            return as_text(await self._frame.call(name, "tool", request, absorb=True))
        except StepError as error:
            if error.failure.is_fatal:
                raise
            return f"Error: {error.failure.message}"

    def _refusal(self, call: ToolCall) -> str | None:
        if self._written.get(_identity(call), 0) >= SAME_WRITE_TURNS:
            return "you have already made this very call, so it was not made again"
        return call.get("error")

    def _writes(self, call: ToolCall) -> bool:
        if "use" not in call:
            return False
        tool = self._frame.runtime.tools.get(call["use"])
        return tool is None or tool.effect != "read"

    def _count(self, writes: set[str]) -> None:
        if not writes <= self._written.keys():
            # Something new was done, after which an old call may be worth making again.
            self._written = {k: n if k in writes else 0 for k, n in self._written.items()}
        for identity in writes:
            self._written[identity] = self._written.get(identity, 0) + 1

    def _stuck(self, call: ToolCall) -> StepError:
        times = self._asked[_identity(call)]
        return StepError(
            "no_progress",
            f"the agent made no progress: it asked for {self._memory.describe(call)} in {times} "
            "turns and gave no answer; change the prompt or what the tool returns",
            details={"tool": call.get("use"), "arguments": call["arguments"], "times": times},
        )

    def _malformed(self, call: ToolCall) -> StepError:
        return StepError(
            "malformed_tool_call",
            f"the model ran out of tries to call a tool: {self._memory.brief(call['error'])}; "
            "use a model that can call tools, or describe them better",
        )


def _identity(call: ToolCall) -> str:
    return json.dumps([call.get("use"), call["arguments"], call.get("error")], sort_keys=True)

"""Everything that can be asked of a running mendflow, as coroutines."""

import asyncio
import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping, Sequence
from contextlib import aclosing, contextmanager
from pathlib import Path
from typing import Any, Self

from nats.js.errors import NoStreamResponseError, NotFoundError

from mendflow.adapters.bus import (
    channels,
    experiments,
    headers,
    healing,
    insight,
    layout,
    reading,
    storage,
)
from mendflow.adapters.bus.connection import BUS_ERRORS, Bus, UnavailableError, validated
from mendflow.adapters.bus.goals import GoalStore
from mendflow.adapters.bus.jetstream import cause_of
from mendflow.adapters.bus.layout import Channel, M
from mendflow.adapters.bus.results import Bell, follow_singly, read_results
from mendflow.adapters.bus.status import read_status
from mendflow.adapters.bus.versions import Versions
from mendflow.formats.settings_file import load_settings
from mendflow.formats.workflow_file import parse_workflow, read_source
from mendflow.model.experiments import StartExperiment
from mendflow.model.goals import GoalRef, GoalTask
from mendflow.model.incidents import SpecAction, SpecsRequest
from mendflow.model.library import AgentsRequest
from mendflow.model.messages import (
    GOAL,
    Action,
    Control,
    Notice,
    Result,
    Task,
    TaskRef,
    TaskRuns,
    Token,
)
from mendflow.model.versions import Deploy, Promote, VersionRef, WorkflowRef

_REJECTIONS_KEPT = 10_000


class Client:
    """Use it as `async with Client() as client`. The address defaults to MENDFLOW_NATS_URL.

    A request that is refused raises `BadInputError`, and any other trouble `MendflowError`.
    """

    _bus: Bus

    def __init__(self, url: str | None = None) -> None:
        self._settings = load_settings(nats_url=url)
        # For a task sent again after a rejection: the Results to look past.
        self._stale_until: dict[tuple[str, str], int] = {}

    async def __aenter__(self) -> Self:
        self._bus = await Bus.connect(self._settings, "mendflow-client")
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._bus.aclose()

    async def submit(
        self,
        workflow: str,
        inputs: Mapping[str, Any] | None = None,
        *,
        id: str | None = None,
        version: int | None = None,
        expected: Mapping[str, Any] | None = None,
        budget: Mapping[str, float] | None = None,
        priority: int = 0,
    ) -> str:
        """Send a task, and return its id once it cannot be lost."""
        task = validated(
            Task,
            id=uuid.uuid4().hex if id is None else id,
            workflow=workflow,
            inputs=inputs or {},
            version=version,
            expected=expected,
            budget=budget,
            priority=priority,
        )
        return await self._send(workflow, task, is_new=id is None)

    async def submit_goal(
        self,
        goal: str,
        inputs: Mapping[str, Any] | None = None,
        *,
        id: str | None = None,
        expected: Mapping[str, Any] | None = None,
        cases: Sequence[Mapping[str, Any]] = (),
        budget: Mapping[str, float] | None = None,
        priority: int = 0,
    ) -> str:
        """Send a task to be planned and run. To the other methods its workflow is `"_goal"`.

        Each of `cases` has `inputs` and `expected`, and the plan must pass it.
        """
        task = validated(
            GoalTask,
            id=uuid.uuid4().hex if id is None else id,
            goal=goal,
            inputs=inputs or {},
            expected=expected,
            cases=cases,
            budget=budget,
            priority=priority,
        )
        return await self._send(GOAL, task, is_new=id is None)

    async def wait(
        self, workflow: str, id: str, *, healing: bool = False, timeout: float | None = None
    ) -> Result:
        """A task's first Result; with `healing`, the first that no repair may follow.

        Raises TimeoutError after `timeout` seconds.
        """
        validated(TaskRef, workflow=workflow, id=id)
        subject = channels.RESULT.to(workflow=workflow, id=id)
        async with asyncio.timeout(timeout), Bell(self._bus, subject) as bell:
            while True:
                try:
                    if result := await self._awaited(workflow, id, healing):
                        self._stale_until.pop((workflow, id), None)
                        return result
                except (*BUS_ERRORS, UnavailableError):
                    pass  # The task outlives an outage, and so does the wait for it.
                await bell.wait()

    async def run(
        self,
        workflow: str,
        inputs: Mapping[str, Any] | None = None,
        *,
        id: str | None = None,
        healing: bool = False,
        timeout: float | None = None,
    ) -> Result:
        """Submit a task and wait for it."""
        id = await self.submit(workflow, inputs, id=id)
        return await self.wait(workflow, id, healing=healing, timeout=timeout)

    async def result(self, workflow: str, id: str) -> Result | None:
        """A task's latest Result, if it has one yet."""
        validated(TaskRef, workflow=workflow, id=id)
        subject = channels.RESULT.to(workflow=workflow, id=id)
        with _bus_errors():
            entry = await reading.last(self._bus, layout.RESULTS.name, subject)
            return await entry.read(self._bus, Result) if entry else None

    async def results(self, workflow: str = "*", *, past: bool = False) -> AsyncIterator[Result]:
        """Subscribe: `async for result in await client.results()`. `past` adds stored ones."""
        return await self._subscribe(channels.RESULT, workflow, past)

    async def notices(self, workflow: str = "*", *, past: bool = False) -> AsyncIterator[Notice]:
        """Subscribe to waiting approvals, incidents, repairs, promotions and drift."""
        return await self._subscribe(channels.NOTICE, workflow, past)

    async def tokens(self, workflow: str, id: str = "*") -> AsyncIterator[Token]:
        """Subscribe to the answers of steps with `stream: true`. Nothing is kept for latecomers."""
        subscription = await self._bus.client.subscribe(channels.TOKEN.to(workflow=workflow, id=id))
        await self._bus.client.flush()
        return (Token.model_validate_json(one.data) async for one in subscription.messages)

    async def approve(
        self, workflow: str, id: str, step: str | None = None, note: str | None = None
    ) -> str:
        return await self._control(workflow, id, "approve", step, {"note": note})

    async def reject(
        self, workflow: str, id: str, step: str | None = None, note: str | None = None
    ) -> str:
        return await self._control(workflow, id, "reject", step, {"note": note})

    async def event(self, workflow: str, id: str, name: str, data: Any = None) -> str:
        """An event that comes before its step waits is kept for it."""
        return await self._control(workflow, id, "event", name, data)

    async def cancel(self, workflow: str, id: str) -> str:
        return await self._control(workflow, id, "cancel")

    async def feedback(self, workflow: str, id: str, expected: Mapping[str, Any]) -> str:
        return await self._control(workflow, id, "feedback", data=dict(expected))

    async def settle(self, workflow: str, id: str, *, happened: bool, value: Any = None) -> str:
        """Say whether the effect in doubt happened, and with what answer. The task goes on."""
        word = {"happened": happened, "value": value}
        return await self._control(workflow, id, "settle", data=word)

    async def retry(self, workflow: str, id: str) -> str:
        """Have a failed task go on in the live version. No effect that was made is made again."""
        task = validated(TaskRef, workflow=workflow, id=id)
        return (await self._bus.ask(healing.RETRY_TASK, task)).message

    async def erase(self, workflow: str, id: str) -> None:
        await self._bus.ask(
            channels.ERASE, validated(TaskRef, workflow=workflow, id=id), timeout=120
        )

    async def deploy(self, file: str | Path) -> int:
        """Make a file the live version of its workflow, and return that version."""
        request = Deploy(source=read_source(file), origin=str(file))
        parse_workflow(request.source, request.origin)
        return (await self._bus.ask(channels.DEPLOY, request)).version

    async def versions(self, workflow: str) -> list[dict[str, Any]]:
        validated(WorkflowRef, workflow=workflow)
        with _bus_errors():
            return [one.model_dump() for one in await Versions(self._bus).describe(workflow)]

    async def source(self, workflow: str, version: int) -> str:
        """A version's file, such as a repair's to bring back into your own repository."""
        validated(VersionRef, workflow=workflow, version=version)
        with _bus_errors():
            return (await Versions(self._bus).version(workflow, version)).source

    async def promote(self, workflow: str, version: int, *, canary: float | None = None) -> int:
        """Return the live version. With `canary`, only that share of new tasks gets `version`."""
        request = validated(Promote, workflow=workflow, version=version, canary=canary)
        return (await self._bus.ask(channels.PROMOTE, request)).version

    async def reject_version(self, workflow: str, version: int) -> str:
        request = validated(VersionRef, workflow=workflow, version=version)
        return (await self._bus.ask(healing.REJECT, request)).message

    async def rollback(self, workflow: str) -> int:
        """Return the version that is live again."""
        return (
            await self._bus.ask(channels.ROLLBACK, validated(WorkflowRef, workflow=workflow))
        ).version

    async def status(self) -> dict[str, Any]:
        return await read_status(self._bus)

    async def incidents(self, workflow: str | None = None) -> list[dict[str, Any]]:
        with _bus_errors():
            return await healing.list_incidents(self._bus, workflow)

    async def incident(self, id: str) -> dict[str, Any]:
        """One incident with its repair, diff, trials and runs, and a preview of finishing them."""
        with _bus_errors():
            return (await healing.read_incident(self._bus, id)).model_dump(mode="json")

    async def retry_incident(self, id: str) -> str:
        """Have the incident's unfinished runs go on in the live version."""
        return (await self._bus.ask(healing.RETRY, healing.reference(id))).message

    async def stop_incident(self, id: str) -> str:
        """Begin to finish no more of the incident's runs, until `retry_incident`."""
        return (await self._bus.ask(healing.STOP, healing.reference(id))).message

    async def specs(
        self, workflow: str, action: SpecAction = "list", id: str | None = None
    ) -> dict[str, Any]:
        """What holds in every good run; after pinning, muting or unmuting one, if asked."""
        request = validated(SpecsRequest, workflow=workflow, action=action, id=id)
        return (await self._bus.ask(healing.SPECS, request)).model_dump()

    async def report(self, workflow: str, version: int | None = None) -> dict[str, Any]:
        """The report card of a version, from its recorded runs."""
        return await insight.report_card(self._bus, workflow, version)

    async def sql(self, query: str) -> list[dict[str, Any]]:
        return await insight.sql(self._bus, query)

    async def goal(self, id: str) -> dict[str, Any] | None:
        """How far a goal task has come, with its plan. None if it is not admitted."""
        with _bus_errors():
            found = await GoalStore(self._bus).describe(validated(GoalRef, id=id).id)
        return found.model_dump() if found else None

    async def waiting_goals(self) -> list[dict[str, Any]]:
        """Those whose plans wait for `approve("_goal", id, "plan")`."""
        with _bus_errors():
            return [one.model_dump() for one in await GoalStore(self._bus).waiting()]

    async def agents(self) -> list[dict[str, Any]]:
        """The workflows and tools that plans are made of, with their life values."""
        answer = await self._bus.ask(channels.AGENTS, AgentsRequest())
        return [one.model_dump() for one in answer.agents]

    async def agent(self, name: str, *, refresh: bool = False) -> dict[str, Any]:
        """With what its runs have shown. `refresh` first gives it a new agent's life."""
        request = validated(AgentsRequest, name=name, refresh=refresh)
        return (await self._bus.ask(channels.AGENTS, request)).agents[0].model_dump()

    async def start_experiment(self, /, workflow: str, **options: Any) -> dict[str, Any]:
        """Have the optimizer look for a better version, by trials on the recorded runs."""
        request = validated(StartExperiment, workflow=workflow, options=options)
        answer = await self._bus.ask(experiments.START, request, timeout=insight.ANSWER_SECONDS)
        return answer.model_dump(mode="json")

    async def experiments(self, workflow: str | None = None) -> list[dict[str, Any]]:
        with _bus_errors():
            listed = await experiments.ExperimentStore(self._bus).all(workflow)
        return [one.model_dump(mode="json") for one in listed]

    async def experiment(self, id: str) -> dict[str, Any]:
        """With its progress, and once it has ended its report card."""
        with _bus_errors():
            return (await experiments.ExperimentStore(self._bus).detail(id)).model_dump(mode="json")

    async def stop_experiment(self, id: str) -> dict[str, Any]:
        stopped = await self._bus.ask(experiments.STOP, experiments.reference(id))
        return stopped.model_dump(mode="json")

    async def _send(self, workflow: str, task: Task | GoalTask, *, is_new: bool) -> str:
        with _bus_errors():
            if not is_new:
                await self._look_past_rejections(workflow, task.id)
            sent = headers.cloud_event("task", f"{workflow}.{task.id}", trace=_current_trace())
            body = task.model_dump_json(exclude_defaults=True).encode()
            await self._bus.store(channels.SUBMIT.subject, body, sent)
        return task.id

    async def _control(
        self, workflow: str, id: str, action: Action, step: str | None = None, data: Any = None
    ) -> str:
        control = validated(Control, workflow=workflow, id=id, action=action, step=step, data=data)
        return (await self._bus.ask(channels.CONTROL, control)).message

    async def _look_past_rejections(self, workflow: str, id: str) -> None:
        subject = channels.RESULT.to(workflow=workflow, id=id)
        entry = await reading.last(self._bus, layout.RESULTS.name, subject)
        if entry and (await entry.read(self._bus, Result)).status == "rejected":
            self._stale_until[workflow, id] = entry.sequence
            # A client that lives long may never wait for what it sends.
            if len(self._stale_until) > _REJECTIONS_KEPT:
                del self._stale_until[next(iter(self._stale_until))]

    async def _awaited(self, workflow: str, id: str, healing: bool) -> Result | None:
        results = await read_results(self._bus, workflow, id)
        ended = [result for result in results.values() if result.status != "rejected"]
        if not ended:
            newest = max(results, default=0)
            if newest <= self._stale_until.get((workflow, id), 0):
                return None
            return None if (await self._runs_of(workflow, id)).runs else results[newest]
        if not healing:
            return ended[0]
        if not ended[-1].may_heal:
            return ended[-1]
        known, run = await self._runs_of(workflow, id), ended[-1].run
        return ended[-1] if run not in known.runs or run in known.cancelled else None

    async def _runs_of(self, workflow: str, id: str) -> TaskRuns:
        return await self._bus.ask(channels.RUNS_OF, TaskRef(workflow=workflow, id=id), timeout=5)

    async def _subscribe(self, channel: Channel[M], workflow: str, past: bool) -> AsyncIterator[M]:
        assert channel.stream is not None
        if workflow not in ("*", GOAL):
            validated(WorkflowRef, workflow=workflow)
        stream, subject = channel.stream.name, channel.to(workflow=workflow)
        with _bus_errors():
            after = 0 if past else (await self._bus.js.stream_info(stream)).state.last_seq

        async def messages() -> AsyncGenerator[M, None]:
            async with aclosing(follow_singly(self._bus, stream, subject, after)) as entries:
                async for entry in entries:
                    yield await entry.read(self._bus, channel.message)

        return messages()


@contextmanager
def _bus_errors() -> Iterator[None]:
    try:
        yield
    except (NoStreamResponseError, NotFoundError):
        raise UnavailableError(
            "NATS answers, but mendflow's streams do not; start `mendflow up` on this server"
        ) from None
    except BUS_ERRORS as error:
        if storage.is_full(error):
            raise UnavailableError(storage.FULL) from None
        raise UnavailableError(
            f"the bus did not take the request ({cause_of(error)}); try again"
        ) from None


def _current_trace() -> headers.TraceParent | None:
    """The caller's own OpenTelemetry span, which the run's trace then continues."""
    from opentelemetry.trace import get_current_span

    span = get_current_span().get_span_context()
    if not span.is_valid:
        return None
    return headers.TraceParent(f"{span.trace_id:032x}", f"{span.span_id:016x}")

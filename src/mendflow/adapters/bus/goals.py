"""Goal tasks on the bus: their queue, what is kept of each, and the plans that they share."""

from contextlib import suppress
from hashlib import blake2b

from pydantic_core import to_json

from mendflow.adapters.bus import layout, reading
from mendflow.adapters.bus.buckets import Bucket
from mendflow.adapters.bus.connection import Bus, ConflictError, encode
from mendflow.adapters.bus.layout import Channel
from mendflow.model.base import Json
from mendflow.model.goals import GoalInfo, GoalRef, GoalRequest, GoalState, GoalTask, Plans
from mendflow.model.messages import TaskRef

REQUEST = Channel("mendflow.goals.{id}", GoalRequest, "An admitted goal task.", layout.GOALS)
QUEUED = Channel("mendflow.facts.goal", GoalRef, "A goal task to plan or start.", layout.FACTS)


class GoalStore:
    """Only planners write."""

    def __init__(self, bus: Bus) -> None:
        self.states = Bucket(bus, "goal_states", GoalState)
        self.asked = Bucket(bus, "waiting_goals", GoalRef)
        """Those that waited for approval, until the decision has been carried out."""
        self.plans = Bucket(bus, "plans", Plans)
        self._bus = bus

    async def provision(self) -> None:
        for bucket in (self.states, self.asked, self.plans):
            await bucket.provision()

    async def add(self, request: GoalRequest) -> None:
        """The first under an id is the one that counts."""
        with suppress(ConflictError):
            await self._bus.store(REQUEST.to(id=request.task.id), encode(request), after=0)

    async def request(self, goal: str) -> GoalRequest | None:
        entry = await reading.last(self._bus, layout.GOALS.name, REQUEST.to(id=goal))
        return await entry.read(self._bus, GoalRequest) if entry else None

    async def forget(self, goal: str, *, overwrite: bool) -> None:
        if entry := await reading.last(self._bus, layout.GOALS.name, REQUEST.to(id=goal)):
            await reading.delete(self._bus, layout.GOALS.name, entry.sequence, overwrite=overwrite)
            await self._bus.drop_blob(entry.headers)
        await self.asked.delete(goal)
        await self.states.delete(goal)

    async def describe(self, goal: str) -> GoalInfo | None:
        request, state = await self.request(goal), await self.states.get(goal)
        if request is None or state is None:
            return None
        asked = request.task.model_dump(include={"id", "goal", "inputs"})
        task = task_of(goal, state)
        return GoalInfo(**asked, **dict(state.choice), stage=state.stage, at=state.at, task=task)

    async def waiting(self, most: int | None = None) -> list[GoalInfo]:
        """Those whose plans wait for approval, the oldest first."""
        found = [await self.describe(goal) for goal in list(await self.asked.items())[:most]]
        return [one for one in found if one and one.stage == "waiting"]


def digest(value: Json) -> str:
    return blake2b(to_json(value), digest_size=16).hexdigest()


def key_of(task: GoalTask) -> str:
    """Tasks with one key share their plans. Letter case counts, since a goal may quote a value."""
    return digest([task.goal.split(), sorted(task.inputs)])


def task_of(goal: str, state: GoalState) -> TaskRef | None:
    """The ordinary task that carries a goal out. Its id is one that no client sends by chance."""
    if state.stage != "started" or state.choice.plan is None:
        return None
    return TaskRef(workflow=state.choice.plan.workflow, id=f"{goal[:100]}-goal-{digest(goal)[:8]}")

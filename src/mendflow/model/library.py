"""The library of agents on the running system: each deployed workflow and each tool is one."""

from typing import Literal

from pydantic import Field

from mendflow.model.base import Authored, Record
from mendflow.model.plans import Agent

FIRST_LIFE, FULL_LIFE = 50.0, 100.0

Outcome = Literal["correct", "reused", "novel", "failed", "drifted", "idle"]


class Life(Record):
    """How far plans may rely on an agent. `planning/life.py` has the rules."""

    value: float = Field(default=FIRST_LIFE, ge=0, le=FULL_LIFE, description="Archived at 0.")
    outcomes: dict[Outcome, int] = {}
    is_ailing: bool = Field(default=False, description="Its latest outcome was a bad one.")
    rests_until: float | None = Field(default=None, description="When it leaves the archive.")
    relapses: int = Field(default=0, description="Times archived since it was last well.")
    refreshes: int = 0


class Career(Record):
    """What is stored of an agent. Its runs' values stay in their logs, and are erased with them."""

    name: str
    life: Life = Life()
    version: int | None = Field(default=None, description="The one that earned this life.")
    is_plan: bool = False
    until: int = Field(default=0, description="The last Result that counted, by its sequence.")
    samples: list[int] = Field(default=[], description="Results of runs in which it did well.")


class Tools(Record):
    agents: list[Agent]


class AgentsRequest(Authored):
    name: str | None = Field(None, description="Only this one, with what its runs have shown.")
    refresh: bool = Field(False, description="Give it the life of a new agent, if it has less.")


class AgentInfo(Agent):
    """Its `life` is the life value, from 0 to 100."""

    version: int | None = None
    is_plan: bool = False
    standing: Literal["active", "ailing", "archived"]
    rests_until: float | None = None
    refreshes: int = 0
    outcomes: dict[Outcome, int]


class AgentList(Record):
    agents: list[AgentInfo]

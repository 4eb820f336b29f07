"""The subjects of tasks, runs and their allocation."""

from mendflow.adapters.bus import layout
from mendflow.adapters.bus.layout import Channel, Endpoint
from mendflow.model.allocation import (
    BoardSummary,
    ExecutorLost,
    Heartbeat,
    Nothing,
    Order,
    Released,
    Roster,
    Ticket,
)
from mendflow.model.events import Batch
from mendflow.model.library import AgentList, AgentsRequest, Tools
from mendflow.model.messages import (
    Control,
    Controlled,
    DeadLetter,
    Erased,
    FeedbackGiven,
    Notice,
    Rejection,
    Result,
    Task,
    TaskRef,
    TaskRuns,
    Token,
)
from mendflow.model.versions import Deploy, Deployed, Promote, WorkflowRef

# For any client.
SUBMIT = Channel("mendflow.tasks.submit", Task, "A task to run.", layout.TASKS)
RESULT = Channel(
    "mendflow.results.{workflow}.{id}", Result, "How a task's run ended.", layout.RESULTS
)
REJECTION = Channel(
    "mendflow.tasks.rejected", Rejection, "A message that names no task.", layout.REJECTED
)
NOTICE = Channel(
    "mendflow.notices.{workflow}.{kind}", Notice, "Something for a person.", layout.NOTICES
)
TOKEN = Channel("mendflow.tokens.{workflow}.{id}", Token, "A model's answer, as it is written.")
CONTROL = Endpoint("mendflow.tasks.control", Control, Controlled, "planner", "Acts on a task.")

# Between mendflow's own services and commands.
DEPLOY = Endpoint("mendflow.planner.deploy", Deploy, Deployed, "planner", "Stores a version.")
PROMOTE = Endpoint("mendflow.planner.promote", Promote, Deployed, "planner", "Makes one live.")
ROLLBACK = Endpoint("mendflow.planner.rollback", WorkflowRef, Deployed, "planner", "Undoes that.")
ERASE = Endpoint("mendflow.planner.erase", TaskRef, Nothing, "planner", "Deletes a task's data.")
BOARD = Endpoint("mendflow.planner.board", Nothing, BoardSummary, "planner", "Sums up open runs.")
AGENTS = Endpoint("mendflow.planner.agents", AgentsRequest, AgentList, "planner", "Lists agents.")
TOOLS = Endpoint("mendflow.executors.{id}.tools", Nothing, Tools, "executor", "Describes tools.")
ROSTER = Endpoint("mendflow.monitor.roster", Nothing, Roster, "monitor", "Lists live services.")
RUNS_OF = Endpoint("mendflow.planner.runs", TaskRef, TaskRuns, "planner", "Lists a task's runs.")

LOG = Channel("mendflow.runs.{run}", Batch, "A run's log, in batches of events.", layout.RUNS)
TICKET = Channel("mendflow.tickets.{run}", Ticket, "A run that is still open.", layout.TICKETS)
ORDER = Channel("mendflow.executors.{id}.orders", Order, "What an executor is to do with a run.")
RELEASED = Channel("mendflow.allocation.released", Released, "An executor let go of a run.")
LOST = Channel("mendflow.allocation.lost", ExecutorLost, "An executor is silent or stuck.")
HEARTBEAT = Channel("mendflow.heartbeats.{service}", Heartbeat, "A service is alive.")
FEEDBACK = Channel("mendflow.facts.feedback", FeedbackGiven, "A late verdict.", layout.FACTS)
ERASED = Channel("mendflow.facts.erased", Erased, "Tasks to forget.", layout.FACTS)
DEAD = Channel("mendflow.dead.{service}", DeadLetter, "An unhandled message.", layout.REJECTED)


def replay_by(service: str) -> Endpoint[DeadLetter, Nothing]:
    summary = "Handles a dead letter again."
    return Endpoint(f"mendflow.{service}.replay", DeadLetter, Nothing, service, summary)

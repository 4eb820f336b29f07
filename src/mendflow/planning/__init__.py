"""From a goal to a workflow made of the agents at hand. Start reading at `planner.py`."""

from mendflow.planning.agents import agent_of_tool, agent_of_workflow, learned, parts_of
from mendflow.planning.planner import plan

__all__ = ["agent_of_tool", "agent_of_workflow", "learned", "parts_of", "plan"]

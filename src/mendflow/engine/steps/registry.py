"""Every kind of step. A new kind is a model in `model/steps.py`, a file here and a line below."""

from collections.abc import Mapping

from mendflow.engine.frame import FlowKind
from mendflow.engine.kinds import CallKind
from mendflow.engine.steps.agent import AGENT
from mendflow.engine.steps.call import CALL
from mendflow.engine.steps.code import JAVASCRIPT, PYTHON, TEMPLATE
from mendflow.engine.steps.http import HTTP
from mendflow.engine.steps.llm import LLM
from mendflow.engine.steps.loop import LOOP
from mendflow.engine.steps.map import MAP
from mendflow.engine.steps.retrieve import RETRIEVE
from mendflow.engine.steps.tool import TOOL
from mendflow.engine.steps.values import SET, SWITCH
from mendflow.engine.steps.waits import APPROVAL, WAIT

STEP_KINDS: Mapping[str, CallKind | FlowKind] = {
    "set": SET,
    "switch": SWITCH,
    "template": TEMPLATE,
    "python": PYTHON,
    "javascript": JAVASCRIPT,
    "http": HTTP,
    "llm": LLM,
    "agent": AGENT,
    "tool": TOOL,
    "retrieve": RETRIEVE,
    "map": MAP,
    "loop": LOOP,
    "call": CALL,
    "approval": APPROVAL,
    "wait": WAIT,
}

"""Describes workflows and tools as agents, and learns their schemas from runs."""

from collections.abc import Iterator, Mapping

from mendflow.engine.ports import Tool
from mendflow.formats.cases.output_types import output_schema
from mendflow.model import steps as kinds
from mendflow.model.base import Effect, Json
from mendflow.model.expressions import compile_condition
from mendflow.model.kinds import effect_of_method, strength
from mendflow.model.plans import MOST_EXAMPLES, Agent, Example
from mendflow.model.workflow import Workflow, walk
from mendflow.planning.shapes import inlined, merged, schema_of


def agent_of_tool(tool: Tool) -> Agent:
    parameters = inlined(tool.parameters)
    required = parameters.get("required", ())
    inputs = {}
    for name, declared in parameters.get("properties", {}).items():
        schema = dict(declared) if isinstance(declared, dict) else {}
        if name in required:
            schema.pop("default", None)
        else:
            schema.setdefault("default", None)
        inputs[name] = schema
    return Agent(
        name=tool.name,
        kind="tool",
        goal=tool.description.strip().partition("\n\n")[0],
        inputs=inputs,
        returns=inlined(tool.returns),
        effect=tool.effect,
    )


def agent_of_workflow(
    workflow: Workflow, workflows: Mapping[str, Workflow], tools: Mapping[str, Effect]
) -> Agent:
    """Whatever it calls that is in neither `workflows` nor `tools` counts as a `write`."""
    steps = list(_reached(workflow, workflows, {workflow.name}))
    effects = (_effect(step, workflows, tools) for step in steps)
    outputs = {name: output_schema(workflow, name) for name in workflow.outputs}
    return Agent(
        name=workflow.name,
        kind="workflow",
        goal=workflow.goal or "",
        inputs={name: inlined(schema) for name, schema in workflow.inputs.items()},
        returns={"type": "object", "properties": outputs},
        preconditions=[str(check) for check in workflow.checks if _is_about_inputs(check)],
        effect=max(effects, key=strength, default="read"),
        waits=any(step.kind in ("approval", "wait") for step in steps),
        remote=any(step.kind in ("http", "llm", "agent") for step in steps),
        parts=parts_of(workflow),
    )


def parts_of(workflow: Workflow) -> list[str]:
    """The workflows and tools that its steps name, in order."""
    return [
        step.workflow if isinstance(step, kinds.CallStep) else step.use
        for _, step in walk(workflow.steps)
        if isinstance(step, kinds.CallStep | kinds.ToolStep)
    ]


def learned(agent: Agent, inputs: Mapping[str, Json], value: Json) -> Agent:
    """The agent after a passing run, whose outputs (or for a tool, whose answer) were `value`."""
    example = Example(inputs=dict(inputs), value=value)
    examples = [one for one in agent.examples if one.inputs != example.inputs]
    return agent.model_copy(
        update={
            "returns": merged(agent.returns, schema_of([value])),
            "examples": [*examples, example][-MOST_EXAMPLES:],
        }
    )


def _reached(
    workflow: Workflow, workflows: Mapping[str, Workflow], seen: set[str]
) -> Iterator[kinds.Step]:
    pending = [workflow]
    while pending:
        for _, step in walk(pending.pop().steps):
            yield step
            if isinstance(step, kinds.CallStep) and step.workflow not in seen:
                seen.add(step.workflow)
                pending += [workflows[step.workflow]] if step.workflow in workflows else []


def _effect(
    step: kinds.Step, workflows: Mapping[str, Workflow], tools: Mapping[str, Effect]
) -> Effect:
    match step:
        case kinds.BaseStep(effect=str() as declared):
            return declared
        case kinds.HttpStep():
            return effect_of_method(step.method)
        case kinds.ToolStep():
            return tools.get(step.use, "write")
        case kinds.AgentStep():
            effects = (tools.get(name, "write") for name in step.tools)
            return max(effects, key=strength, default="read")
        case kinds.CallStep() if step.workflow not in workflows:
            return "write"
    return "read"


def _is_about_inputs(check: kinds.Condition) -> bool:
    return {reference.root for reference in compile_condition(check).references} == {"inputs"}

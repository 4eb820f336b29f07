"""The public sets of goals with known plans, and how a plan is scored against one."""

import json
import random
import re
from dataclasses import dataclass
from pathlib import Path

from mendflow.model.plans import Agent

_TYPES = {"float": "number", "bool": "boolean", "int": "integer", "list": "array"}
_KNOWN = ("string", "number", "integer", "boolean", "array", "object")


@dataclass(frozen=True)
class Graph:
    nodes: frozenset
    edges: frozenset


@dataclass(frozen=True)
class Goal:
    text: str
    agents: list
    gold: Graph


def load(folder: Path, half: str) -> dict[str, list[Goal]]:
    """`half` is `tuning` or `held-back`: every other goal of each set."""
    start = ("tuning", "held-back").index(half)
    parts = ("executable", "glaive", "sgd")
    nestful = [goal for part in parts for goal in _nestful(folder / "nestful", part)]
    graphs = {name: _task_graphs(folder / "taskgraphs", name) for name in ("ultratool", "tmdb")}
    return {name: goals[start::2] for name, goals in ({"nestful": nestful} | graphs).items()}


def sample(goals: list[Goal], size: int) -> list[Goal]:
    """In the set's order, so that goals with one catalogue follow one another."""
    return [
        goals[at]
        for at in sorted(random.Random(0).sample(range(len(goals)), min(size, len(goals))))
    ]


def score(pairs: list[tuple[Graph, Graph]]) -> dict[str, float]:
    """Means over goals. Edge F1 leaves out goals where neither graph has an edge."""
    edges = [_f1(got.edges, gold.edges) for got, gold in pairs if got.edges or gold.edges]
    return {
        "node F1": sum(_f1(got.nodes, gold.nodes) for got, gold in pairs) / len(pairs),
        "edge F1": sum(edges) / max(len(edges), 1),
        "exact": sum(got == gold for got, gold in pairs) / len(pairs),
    }


def _f1(got, gold):
    return 2 * len(got & gold) / max(len(got) + len(gold), 1)


def _nestful(folder, part):
    specs = json.loads((folder / f"{part}-spec.json").read_text())
    agents = list({spec["name"]: _nestful_agent(spec) for spec in specs}.values())
    goals = []
    for row in json.loads((folder / f"{part}-data.json").read_text()):
        calls = [call for call in row["output"] if call["name"] != "var_result"]
        names = {call.get("label"): call["name"] for call in calls}
        edges = {
            (names[label], call["name"])
            for call in calls
            for label in re.findall(r"\$(var\d+)", json.dumps(call["arguments"]))
            if label in names
        }
        gold = Graph(frozenset(call["name"] for call in calls), frozenset(edges))
        goals.append(Goal(row["input"], agents, gold))
    return goals


def _nestful_agent(spec):
    inputs = {}
    for group in ("query_parameters", "path_parameters", "parameters", "arguments"):
        for name, field in (spec.get(group) or {}).items():
            is_required = field.get("required", group == "path_parameters")
            inputs[name] = _schema(field) | ({} if is_required else {"default": None})
    outputs = {name: _schema(field) for name, field in spec["output_parameters"].items()}
    returns = {"type": "object", "properties": outputs}
    return _tool(spec["name"], spec["description"], inputs=inputs, returns=returns)


def _schema(field):
    field = field if isinstance(field, dict) else {}
    kind = str(field.get("type")).lower()
    kind = _TYPES.get(kind, kind)
    schema = {"description": field.get("description", "")}
    options = field.get("allowed_values") or field.get("enum")
    if isinstance(options, list):
        return schema | {"enum": options}
    return schema | ({"type": kind} if kind in _KNOWN else {})


def _task_graphs(folder, name):
    tools = json.loads((folder / f"{name}-tools.json").read_text())["nodes"]
    agents = [_tool(tool["id"], tool["desc"]) for tool in tools]
    goals = []
    for line in (folder / f"{name}-data.jsonl").read_text().splitlines():
        row = json.loads(line)
        nodes = frozenset(node["task"] for node in row["task_nodes"])
        edges = frozenset((link["source"], link["target"]) for link in row["task_links"])
        goals.append(Goal(row["user_request"], agents, Graph(nodes, edges)))
    return goals


def _tool(name, goal, **schemas):
    """The sets hold no code, so each tool is a `write`, which planning never runs."""
    return Agent(name=name, kind="tool", goal=goal, effect="write", **schemas)

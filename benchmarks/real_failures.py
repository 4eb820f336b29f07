"""Scores diagnosis, with no model, on AgentRx's labelled failures of a tau-bench retail agent.

The step is right if the diagnosed node is the message that the labels give as the root cause. A
tool's node stands for two messages: the one that asked for the call, and its result. The cause is
right if CAUSES lists it under the root cause's category. The baseline names the agent's last step.

    python benchmarks/real_failures.py FOLDER
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from mendflow.diagnosis import diagnose
from mendflow.formats.traces import read_traces
from mendflow.model.trace import TraceNode

# Made from the categories' names, before any was scored. No cause is under two of them.
CAUSES = {
    "Instruction Adherence Failure": {"poor_prompt", "response_format"},
    "Intent Plan Misalignment": {"action_planning", "bad_decomposition", "loop_or_deadlock"},
    "Misinterpretation of Tool Output": {"content_deviation", "context_conflict"},
    "Invalid Invocation": {"tool_invocation", "interface_mismatch"},
    "Underspecified User Intent": {"bad_input", "missing_input_check"},
    "Intent Not Supported": {"knowledge_limit"},
    "System Failure": {"service_unavailable", "network_fluctuation", "quota", "access_denied"},
}


def root_causes(folder: Path) -> dict[str, tuple[int, str]]:
    """By task: the number of the decisive message, and its category."""
    return {
        str(label["trajectory_id"]): (failure["step_number"], failure["failure_category"])
        for label in json.loads((folder / "labels.json").read_text(encoding="utf-8"))
        for failure in label["failures"]
        if str(failure["failure_id"]) == str(label["root_cause"]["failure_id"])
    }


def covers(node: TraceNode | None, message: int) -> bool:
    return node is not None and message in (node.index, node.details.get("result_index"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="holds labels.json and task-*.json")
    folder = parser.parse_args().folder
    if not (folder / "labels.json").is_file():
        parser.error(f"{folder} has no labels.json; name the folder of AgentRx's tau-bench runs")
    labels = root_causes(folder)
    traces = [trace for file in sorted(folder.glob("task-*.json")) for trace in read_traces(file)]
    counts: Counter[str] = Counter()
    for trace in traces:
        message, category = labels[str(trace.id)]
        diagnosis = diagnose(trace)
        nodes = {node.path: node for node in trace.nodes}
        suspects = [nodes.get(suspect.path or "") for suspect in diagnosis.suspects[:3]]
        last = [node for node in trace.nodes if node.kind in ("llm", "tool")][-1]
        counts["right step"] += covers(nodes.get(diagnosis.path or ""), message)
        counts["right step among the first three suspects"] += any(
            covers(node, message) for node in suspects
        )
        counts["right step, baseline: the last step"] += covers(last, message)
        counts["right category"] += diagnosis.cause in CAUSES[category]
        counts["cause given as unknown"] += diagnosis.cause == "unknown"
    categories = Counter(labels[str(trace.id)][1] for trace in traces)
    counts["right category, baseline: the commonest"] = max(categories.values())
    for name, count in counts.items():
        print(f"{name:<45} {count:>3} of {len(traces)}  {count / len(traces):>4.0%}")


if __name__ == "__main__":
    main()

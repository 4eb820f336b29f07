"""Measures the planner, with no model: on generated libraries, and on public sets of goals."""

import argparse
import asyncio
import re
import statistics
import sys
from collections import defaultdict
from functools import partial
from itertools import pairwise, product
from pathlib import Path

from benchmarks.planning import generated, mishaps, real_goals, turning_bad, whole_plan
from benchmarks.planning.real_goals import Goal, Graph
from mendflow.adapters.folder_library import FolderLibrary
from mendflow.adapters.runtime import open_runtime
from mendflow.engine.ports import Runtime
from mendflow.engine.trial import run_trial
from mendflow.formats.platforms import steps_in
from mendflow.model.lexical import LexicalIndex
from mendflow.model.plans import PlanBudget
from mendflow.model.settings import Settings
from mendflow.planning import plan


def row(*cells: object) -> None:
    print("|", " | ".join(f"{c:.1%}" if isinstance(c, float) else str(c) for c in cells), "|")


def passing(outcomes: list[generated.Outcome], within: int = 1) -> float:
    return sum((one.rank or 9) <= within for one in outcomes) / len(outcomes)


async def measure_generated(args: argparse.Namespace, runtime: Runtime) -> None:
    groups = defaultdict(list)
    seeds, budget = range(args.seed, args.seed + args.each), PlanBudget(seconds=args.seconds)
    for size, band in product(args.sizes, generated.BANDS):
        print(f"{band} at {size}", file=sys.stderr)
        for style, seed in product(args.styles, seeds):
            problem, shelf = generated.generate(style, band, size, seed)
            outcome = await generated.attempt(problem, shelf, runtime, budget=budget)
            for group in (band, f"{size} agents", style):
                groups[group].append(outcome)
            if args.show_misses and (outcome.rank != 1 or outcome.seconds > 2):
                made = outcome.plan
                print(f"{style}/{band}/{size}/{seed} rank {outcome.rank} {outcome.seconds:.1f} s")
                print(f"  {problem.goal}\n  {made.verdict} {made.uses}")
    row("plans", "count", "pass@1", "pass@3", "pass@5", "use the known parts", "median s", "95% s")
    for group in (*generated.BANDS, *(f"{size} agents" for size in args.sizes), *args.styles):
        outcomes = groups[group]
        known = [one.uses_known for one in outcomes if one.uses_known is not None]
        seconds = sorted(one.seconds for one in outcomes)
        times = (f"{seconds[int(share * len(seconds))]:.2f}" for share in (0.5, 0.95))
        ranks = (passing(outcomes, within) for within in (1, 3, 5))
        row(group, len(outcomes), *ranks, sum(known) / len(known) if known else "", *times)


async def measure_ablations(args: argparse.Namespace, runtime: Runtime) -> None:
    row("problems that call for", "pass@1", "without that hypothesis")
    for kind in mishaps.KINDS:
        figures = []
        for hypotheses in (mishaps.KINDS.keys(), mishaps.KINDS.keys() - {kind}):
            options = {"hypotheses": hypotheses, "budget": PlanBudget(seconds=args.seconds)}
            problems = (mishaps.generate(kind, 50, args.seed + n) for n in range(args.each))
            figures.append(
                passing([await generated.attempt(*one, runtime, **options) for one in problems])
            )
        row(kind, *figures)
    row("share of the agent that fails (simulated)", *turning_bad.PHASES)
    for title, by_life in (("with life values", True), ("without", False)):
        runs = [turning_bad.shares(seed, by_life=by_life) for seed in range(args.each)]
        row(title, *(statistics.mean(one[phase] for one in runs) for phase in turning_bad.PHASES))


async def planned(goal: Goal, runtime: Runtime) -> Graph:
    made = await plan(goal.text, goal.agents, partial(run_trial, runtime=runtime))
    top = made.workflow.as_written()["steps"] if made.workflow else {}
    # A tool inside a map has that map's edges.
    tools = {
        step_id: {
            inner["use"] for _, inner, _ in steps_in({"steps": {step_id: step}}) if "use" in inner
        }
        for step_id, step, _ in steps_in({"steps": top})
    }
    edges = set()
    for step_id, step, _ in steps_in({"steps": top}):
        own = {name: value for name, value in step.items() if name not in ("steps", "output")}
        earlier = {*re.findall(r"steps\.(\w+)", str(own)), *step.get("after", ())} & tools.keys()
        edges |= {pair for one in earlier for pair in product(tools[one], tools[step_id])}
    return Graph(frozenset(made.uses), frozenset(edges))


def retrieved(goal: Goal, count: int) -> Graph:
    """The tools whose texts best match the goal by BM25, one after another."""
    index = LexicalIndex([f"{agent.name} {agent.goal}" for agent in goal.agents])
    names = [goal.agents[at].name for at, _ in index.search(goal.text, count)]
    return Graph(frozenset(names), frozenset(pairwise(names)))


async def measure_real(args: argparse.Namespace, runtime: Runtime) -> None:
    tuning = real_goals.load(args.data, "tuning")
    row("set", "goals", "planner", "node F1", "edge F1", "exact")
    for name, goals in real_goals.load(args.data, args.half).items():
        goals = real_goals.sample(goals, args.sample) if args.sample else goals
        usual = round(statistics.mean(len(goal.gold.nodes) for goal in tuning[name]))
        graphs = {
            "mendflow": [await planned(goal, runtime) for goal in goals],
            "retrieval alone": [retrieved(goal, usual) for goal in goals],
        }
        if args.model:
            graphs[args.model] = [
                await whole_plan.ask(runtime.chat, args.model, goal) for goal in goals
            ]
        for title, some in graphs.items():
            pairs = list(zip(some, (goal.gold for goal in goals), strict=True))
            row(name, len(goals), title, *real_goals.score(pairs).values())
        for got, goal in zip(graphs["mendflow"], goals, strict=True) if args.show_misses else ():
            if got != goal.gold:
                print(
                    f"{goal.text}\n  got  {set(got.nodes)} {set(got.edges)}\n  gold "
                    f"{set(goal.gold.nodes)} {set(goal.gold.edges)}"
                )


async def main() -> None:
    commands = {
        "generated": measure_generated,
        "ablations": measure_ablations,
        "real": measure_real,
    }
    parser = argparse.ArgumentParser("python -m benchmarks.planning", description=__doc__)
    parser.add_argument("command", choices=commands)
    parser.add_argument("data", nargs="?", type=Path, help="holds nestful and taskgraphs")
    parser.add_argument("--each", type=int, default=10, help="problems of each kind")
    parser.add_argument("--seed", type=int, default=1000, help="those below 1000 are for tuning")
    parser.add_argument("--sizes", type=int, nargs="+", default=generated.SIZES)
    parser.add_argument("--styles", nargs="+", default=list(generated.STYLES))
    parser.add_argument("--seconds", type=float, default=30, help="the most for one plan")
    parser.add_argument("--half", choices=("tuning", "held-back"), default="held-back")
    parser.add_argument("--sample", type=int, metavar="N", help="only so many goals of each set")
    parser.add_argument("--model", help="also ask this model for the whole plan")
    parser.add_argument("--show-misses", action="store_true")
    args = parser.parse_args()
    async with open_runtime(Settings(), FolderLibrary([])) as runtime:
        await commands[args.command](args, runtime)


if __name__ == "__main__":
    asyncio.run(main())

"""List the agents that plans are made of, with their life values; or show one."""

import argparse
import time
from collections.abc import Iterator

from mendflow.model.base import BadInputError
from mendflow.model.library import FULL_LIFE, AgentInfo
from mendflow.model.values import as_text, preview
from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="show this one, with what its runs have shown")
    parser.add_argument("--refresh", action="store_true", help="give it a new agent's life")


def main(args: argparse.Namespace) -> int:
    if args.name:
        fields = with_client(lambda client: client.agent(args.name, refresh=args.refresh))
        lines = _describe(AgentInfo.model_validate(fields))
        return console.print_reply(args, fields, console.printable_lines(lines))
    if args.refresh:
        raise BadInputError("--refresh: name the agent, as in `mendflow agents NAME --refresh`")
    listed = with_client(lambda client: client.agents())
    if args.json or not listed:
        return console.print_reply(args, listed, "There is no agent yet; `mendflow deploy` one.")
    rows = [
        (one.name, _kind(one), f"{one.life:.0f}", _standing(one), _outcomes(one), one.goal[:60])
        for one in map(AgentInfo.model_validate, listed)
    ]
    console.print_table(("agent", "kind", "life", "standing", "outcomes", "goal"), rows)
    return 0


def _describe(agent: AgentInfo) -> Iterator[str]:
    yield f"{agent.name} ({_kind(agent)}): {agent.goal or 'it states no goal'}"
    facts = [
        ("Life", f"{agent.life:.0f} of {FULL_LIFE:.0f}, {_standing(agent)}"),
        ("Outcomes", _outcomes(agent)),
        ("Effect", agent.effect),
        ("Uses", ", ".join(agent.parts)),
        *(("Takes", f"{name}: {as_text(schema)}") for name, schema in agent.inputs.items()),
        *(("Requires", check) for check in agent.preconditions),
        ("Gives", as_text(agent.returns)),
        *(("Example", f"{preview(one.inputs)} -> {preview(one.value)}") for one in agent.examples),
    ]
    yield from (f"  {label:<10}{text}" for label, text in facts if text)


def _kind(agent: AgentInfo) -> str:
    return "plan" if agent.is_plan else agent.kind


def _standing(agent: AgentInfo) -> str:
    if agent.rests_until:
        return f"archived for {max(agent.rests_until - time.time(), 1):,.0f} s more"
    return agent.standing + (f", refreshed {agent.refreshes}x" if agent.refreshes else "")


def _outcomes(agent: AgentInfo) -> str:
    return ", ".join(f"{count:,} {outcome}" for outcome, count in agent.outcomes.items())

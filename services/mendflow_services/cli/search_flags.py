"""The flags that say what an optimization is after, for `optimize` and `experiment` alike."""

import argparse
from typing import TypeVar, get_args

from pydantic import ValidationError

from mendflow.model.base import BadInputError, Json
from mendflow.model.optimization import Aim, ChangeKind, SearchOptions

Options = TypeVar("Options", bound=SearchOptions)

_FLAGS = {"calls": "--budget-calls", "usd": "--budget-usd"}


def add_flags(parser: argparse.ArgumentParser) -> None:
    goal = parser.add_argument_group("objective")
    goal.add_argument("--aim", choices=get_args(Aim), help="default: quality less weighted cost")
    goal.add_argument(
        "--cost-weight",
        type=float,
        metavar="N",
        help="the quality that today's cost is worth (0.01)",
    )
    goal.add_argument("--within", type=float, metavar="POINTS", help="how far quality may fall (0)")
    goal.add_argument("--max-usd", type=float, metavar="N", help="for a mean run")
    goal.add_argument("--max-seconds", type=float, metavar="N", help="for a mean run")
    goal.add_argument("--judge", metavar="MODEL", help="a model that scores each run")
    goal.add_argument(
        "--rubric", metavar="TEXT", help="for the judge; default: the workflow's goal"
    )
    search = parser.add_argument_group("search")
    search.add_argument("--budget-calls", type=int, metavar="N", help="requests to models (5000)")
    search.add_argument("--budget-usd", type=float, metavar="N")
    search.add_argument("--seconds", type=float, metavar="N", help="how long it may take (1800)")
    search.add_argument("--model", help="a model that rewrites instructions")
    search.add_argument("--only", metavar="KIND,…", help=f"of: {', '.join(get_args(ChangeKind))}")
    search.add_argument("--concurrency", type=int, metavar="N", help="trials at once (16)")
    search.add_argument("--seed", type=int)


def options_of(args: argparse.Namespace, kind: type[Options], **more: Json) -> Options:
    objective = {
        name: getattr(args, name) for name in ("aim", "cost_weight", "max_usd", "max_seconds")
    }
    if args.within is not None and not 0 <= args.within <= 100:
        raise BadInputError("--within: must be from 0 to 100 points")
    objective["within"] = args.within and args.within / 100
    budget = {"calls": args.budget_calls, "usd": args.budget_usd, "seconds": args.seconds}
    fields = {
        name: getattr(args, name) for name in ("model", "judge", "rubric", "concurrency", "seed")
    }
    fields["only"] = args.only and args.only.lower().replace(",", " ").split()
    fields |= {"objective": _given(objective), "budget": _given(budget)}
    try:
        return kind.model_validate(_given(fields | more))
    except ValidationError as error:
        first = error.errors()[0]
        name = next(one for one in reversed(first["loc"]) if isinstance(one, str))
        flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
        raise BadInputError(f"{flag}: {first['msg'].removeprefix('Input ')}") from None


def _given(fields: dict[str, Json]) -> dict[str, Json]:
    return {name: value for name, value in fields.items() if value is not None}

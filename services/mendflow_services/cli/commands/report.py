"""Show a deployed workflow's report card, drawn from its recorded runs."""

import argparse
from collections.abc import Iterator, Mapping, Sequence

from mendflow.model.base import Json
from mendflow.model.report_card import ReportCard
from mendflow_services.cli import console
from mendflow_services.cli.remote import with_client


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workflow")
    parser.add_argument("version", nargs="?", type=int, help="the live one, if none is given")


def main(args: argparse.Namespace) -> int:
    fields = with_client(lambda client: client.report(args.workflow, args.version))
    if args.json:
        console.print_json(fields)
        return 0
    card = ReportCard.model_validate(fields)
    print(f"{card.workflow}, version {card.version}")
    for label, text in _facts(card):
        print(f"  {label:<12}{console.printable(text)}")
    _section(
        ("step", "model", "calls", "failed", "tokens in", "tokens out", "cost", "decoding"),
        [
            (
                *(one.step, one.model, one.calls, one.failures),
                *(one.input_tokens, one.output_tokens, _usd(one.usd) if one.calls else None),
                one.decoding or None,
            )
            for one in card.models
        ],
    )
    _section(
        ("tool", "calls", "failed", "median"),
        [(one.tool, one.calls, one.failures, _seconds(one.median_seconds)) for one in card.tools],
    )
    _section(
        ("verifier", "at", "refusals", "rules"),
        [
            (one.kind, one.step or "the end", one.refusals, "; ".join(one.rules))
            for one in card.verifiers
        ],
    )
    _section(
        ("failure", "at", "runs", "latest", "message"),
        [
            (one.type, one.step or "the end", one.runs, one.run, one.message[:80])
            for one in card.failures
        ],
    )
    return 0


def _facts(card: ReportCard) -> Iterator[tuple[str, str]]:
    online, trace, written, ran = card.online, card.trace, card.graph.written, card.graph.realized
    yield "Steps", _counts(card.representation.steps)
    yield "Changed by", card.representation.may_change
    yield "Graph", f"{written.nodes} nodes, {written.depth} deep, {written.width} wide"
    if not online.runs:
        yield "Runs", f"none has ended yet; send one with `mendflow submit {card.workflow}`"
        return
    rate = "" if online.success_rate is None else f"; success rate {online.success_rate:.1%}"
    yield "Runs", f"{online.runs:,} ({_counts(trace.endings)}){rate}; {online.healed:,} healed"
    latencies = {"p50": online.p50_seconds, "p95": online.p95_seconds, "p99": online.p99_seconds}
    yield "Latency", ", ".join(f"{name} {_seconds(value)}" for name, value in latencies.items())
    per_success = f", {_usd(online.usd_per_success)} a success" if online.usd_per_success else ""
    yield "Cost", f"{online.tokens:,} tokens, {_usd(online.usd)}{per_success}"
    if ran.nodes is not None:
        size = f"{ran.nodes:.1f} nodes, {ran.depth:.1f} deep, {ran.width:.1f} wide"
        path = f"critical path {_seconds(ran.critical_path_seconds)}"
        yield "A mean run", f"{size}, {path}, {ran.communication_bytes:,.0f} bytes passed on"
        yield "Variety", f"{ran.shapes:,} different set(s) of steps ran"
    counted = trace.model_dump(exclude={"endings"})
    yield "In all", _counts({name.replace("_", " "): n for name, n in counted.items() if n})


def _section(header: Sequence[str], rows: Sequence[Sequence[Json]]) -> None:
    if rows:
        print()
        console.print_table(header, rows)


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _usd(amount: float | None) -> str:
    return "price unknown" if amount is None else f"${amount:.6f}"


def _seconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds:.3f} s"

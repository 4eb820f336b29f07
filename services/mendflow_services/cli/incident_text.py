"""Incidents as a person reads them in a terminal."""

from collections import Counter
from collections.abc import Iterator

from mendflow.model.diagnosis import Diagnosis
from mendflow.model.incidents import Incident, IncidentDetail, Preview, Repair, Tally
from mendflow.model.repair import RepairReport
from mendflow.model.values import preview
from mendflow_services.cli.console import moment, printable_lines

FATES = ("healed", "failed_again", "edited", "cancelled", "under_way")


def listing(incidents: list[Incident]) -> str:
    if not incidents:
        return "There are no incidents."
    lines: list[str] = []
    for incident in sorted(incidents, key=lambda one: one.status != "resolved"):
        lines += _heading(incident)
        if incident.diagnosis and incident.status != "resolved":
            lines += [f"  {_blame(incident.diagnosis)}", f"  {incident.diagnosis.summary}"]
            lines += [f"  {_verdict(incident.repair)}"] if incident.repair else []
            lines += [f"  Next: {command}" for command in filter(None, [incident.next_command()])]
        lines.append("")
    return printable_lines([*lines, "See one in full with: mendflow incidents INCIDENT"])


def in_full(detail: IncidentDetail) -> str:
    incident = detail.incident
    lines = [*_heading(incident)]
    if incident.diagnosis:
        lines += _diagnosis(incident.diagnosis)
    if detail.repair:
        lines += _repair(detail.repair, detail.report, detail.diff)
    if incident.waits_until:
        lines += ["", f"The day's repairs are used up until {moment(incident.waits_until)}."]
    if detail.preview:
        lines += _preview(detail.preview)
    if detail.next_command:
        lines += ["", f"Next: {detail.next_command}"]
    if detail.repair and detail.status == "proposed":
        version = f"{detail.repair.workflow} {detail.repair.version}"
        lines += [
            f"  or: mendflow promote {version} --canary 0.1",
            f"  or: mendflow reject {version}",
        ]
    return printable_lines(lines)


def _heading(incident: Incident) -> Iterator[str]:
    version = f"version {incident.version}" if incident.version else incident.platform
    yield f"{incident.id}  {incident.workflow} ({version})  {incident.status}"
    yield f"  {_counts(incident.tally)}, since {moment(incident.opened_at)}"


def _counts(tally: Tally) -> str:
    counts = {fate.replace("_", " "): getattr(tally, fate) for fate in FATES}
    counts["left for a person"] = tally.left
    parts = ", ".join(f"{count:,} {fate}" for fate, count in counts.items() if count)
    return f"{tally.runs:,} failed run(s)" + (f" ({parts})" if parts else "")


def _blame(diagnosis: Diagnosis) -> str:
    return f"{diagnosis.cause} at {diagnosis.step}" if diagnosis.step else str(diagnosis.cause)


def _diagnosis(diagnosis: Diagnosis) -> Iterator[str]:
    yield from ("", f"Diagnosis: {_blame(diagnosis)}", f"  {diagnosis.summary}")
    for evidence in sorted(diagnosis.evidence, key=lambda one: one.text != diagnosis.summary):
        if evidence.text != diagnosis.summary:
            yield f"  - {evidence.text}"
        if evidence.assertion:
            yield f"      {evidence.assertion}"
        if evidence.seen is not None:
            yield f"      seen: {preview(evidence.seen)}"
        if evidence.passing:
            yield f"      in passing runs: {preview(evidence.passing)}"


def _verdict(repair: Repair) -> str:
    if repair.version is None:
        return f"Repair: {repair.verdict}"
    standing = "a canary" if repair.standing == "canary" else repair.standing
    return f"Repair: {repair.verdict}; version {repair.version} of {repair.workflow} is {standing}"


def _repair(repair: Repair, report: RepairReport | None, diff: str | None) -> Iterator[str]:
    yield from ("", _verdict(repair), f"  {repair.reason}")
    yield from (f"  It needs a person: {why}" for why in repair.needs_person if repair.version)
    if diff:
        yield from ("", *(f"  {line}" for line in diff.splitlines()), "")
    trials, usage = repair.trials, repair.usage
    yield f"  Trials: {trials.replayed:,} replayed, {trials.live:,} live; no effect was performed."
    cases = report.cases if report else []
    for (before, after), count in sorted(Counter((c.before, c.after) for c in cases).items()):
        unseen = sum(c.unseen for c in cases if (c.before, c.after) == (before, after))
        yield f"    {count} that had {before}: {after} ({unseen} kept back from the search)"
    price = "price unknown" if usage.usd is None else f"${usage.usd:.4f}"
    yield f"  Cost: {usage.seconds:.1f} s, {usage.tokens:,} tokens, {price}"


def _preview(preview: Preview) -> Iterator[str]:
    sample = f" (counted in {preview.looked_at})" if preview.looked_at < preview.runs else ""
    yield from ("", f"Finishing {preview.runs:,} run(s) in version {preview.version}{sample}:")
    width = max((len(step.step) for step in preview.steps), default=0)
    for step in preview.steps:
        fates = {
            "reused, not sent": step.reused,
            "sent again": step.again,
            "sent if reached": step.new,
            "stopped for `mendflow settle`": step.in_doubt,
        }
        told = "; ".join(f"{fate}: {count}" for fate, count in fates.items() if count)
        yield f"  {step.step:<{width}}  {told}"
    if preview.too_old:
        yield f"  {preview.too_old:,} are past the age limit; only `mendflow retry` takes them."

import re
from datetime import datetime
from itertools import islice
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

import mendflow
from mendflow.model.editor_schema import workflow_schema
from mendflow.model.schedules import firings
from mendflow.model.workflow import Schedule

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs/workflows.md").read_text()


async def test_the_references_first_example_runs(run):
    @mendflow.tool(effect="read")
    def track_parcel(parcel: str) -> dict:
        return {"days_late": len(parcel)}

    def send_voucher(parcel: str, amount: float) -> dict:
        return {"amount": amount}

    text = re.search(r"```yaml\n(.*?)```", REFERENCE, re.DOTALL)[1]
    ran = await run(text, {"parcels": ["a", "late"]}, tools=[track_parcel, send_voucher])
    assert ran.outputs == {"spent": 5}


def test_the_reference_names_every_field():
    schema = workflow_schema()
    models = [schema, *schema["$defs"].values()]
    fields = {name for model in models for name in model["properties"]}
    assert [name for name in fields if not re.search(rf"\b{name}\b", REFERENCE)] == []


def test_every_type_of_error_is_listed():
    files = [*ROOT.glob("src/mendflow/engine/**/*.py"), *ROOT.glob("src/mendflow/adapters/**/*.py")]
    files += [*ROOT.glob("services/*/planner/*.py"), *ROOT.glob("services/*/executor/*.py")]
    raised = re.compile(r'(?:StepError|RefusedError|Failure)\(\s*(?:type=)?"(\w+)"')
    types = {name for file in files for name in raised.findall(file.read_text())}
    assert "budget" in types
    assert types <= set(re.findall(r"`(\w+)`", (ROOT / "docs/errors.md").read_text()))


@pytest.mark.parametrize(
    ("cron", "day", "times"),
    [
        ("30 2 * * *", "2027-03-14", ["14 03:00 EDT", "15 02:30 EDT"]),
        ("30 1 * * *", "2027-11-07", ["07 01:30 EDT", "08 01:30 EST"]),
    ],
)
def test_a_schedule_fires_once_on_a_day_when_the_clocks_change(cron, day, times):
    zone = ZoneInfo("America/New_York")
    midnight = datetime.fromisoformat(day).replace(tzinfo=zone).timestamp()
    moments = islice(firings(Schedule(cron=cron, timezone=zone.key), midnight), 2)
    assert [f"{datetime.fromtimestamp(moment, zone):%d %H:%M %Z}" for moment in moments] == times

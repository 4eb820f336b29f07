import pytest

from benchmarks.faults.cases import Broken
from benchmarks.faults.corpus import Subject, passed, run_all, with_expected, workflows_of
from benchmarks.faults.examiner import Examiner, finish_failed_runs, repeated
from benchmarks.faults.injector import Fault, Truth, edited
from benchmarks.faults.stage import Upset

ALERTS = Subject("tuning", "alert-routing")
DEGRADED = ("severity", "cases", "degraded")


def edit(place, value):
    edits = (((ALERTS.name, "steps", *place), value),)
    return Fault("edit", Truth(place[0], "faulty_condition"), "", edits)


def version_with(place, value):
    return workflows_of(edited(ALERTS.files, edit(place, value).edits))


async def case_of(fault, sandbox):
    tasks = await with_expected(ALERTS.stage(sandbox), ALERTS.tasks("seen", 12))
    return Broken(ALERTS, (fault,), tasks, [])


@pytest.fixture
async def case(sandbox):
    return await case_of(edit(DEGRADED, "steps.metrics.body.p99_ms < 800"), sandbox)


@pytest.fixture
async def examiner(sandbox):
    return await Examiner.of(ALERTS, sandbox)


async def test_a_right_patch_passes_however_it_is_written(case, examiner):
    patched = version_with(DEGRADED, "not 801 > steps.metrics.body.p99_ms")
    assert await examiner.objection(case, patched) is None
    assert "seen tasks fail" in await examiner.objection(case, {})


async def test_a_patch_that_fits_only_the_seen_tasks_is_wrong(case, examiner):
    known = [t.inputs["service"] for t in case.tasks if t.expected["severity"] == "degraded"]
    patched = version_with(DEGRADED, f"inputs.service in {known}")
    assert "unseen tasks fail" in await examiner.objection(case, patched)


async def test_a_patch_with_the_right_outputs_and_a_wrong_effect_is_wrong(case, examiner):
    patched = version_with(("page", "with", "pager"), "${{ steps.rota.backup }}")
    assert "effects differ" in await examiner.objection(case, patched)


async def test_retrying_cures_a_flaky_service_and_no_faulty_condition(case, examiner, sandbox):
    upset = Upset("on_call", "reset", passing_share=1)
    fault = Fault("flaky", Truth("rota", "network_fluctuation"), "", upset=upset)
    flaky = await case_of(fault, sandbox)
    assert await examiner.objection(flaky, {}) is not None
    assert await examiner.yields_to_retries(flaky)
    assert not await examiner.yields_to_retries(case)


async def test_the_ledger_tells_finishing_a_run_from_running_it_again(sandbox):
    case = await case_of(edit(("handled", "value"), "nobody"), sandbox)
    before, after = case.stage(sandbox), case.stage(sandbox, ALERTS.workflows)
    logs = await run_all(before, case.tasks)
    assert before.ledger

    assert {passed(log) for log in await finish_failed_runs(after, logs)} == {True}
    assert repeated(before.ledger + after.ledger) == 0

    await run_all(after, case.tasks)
    assert repeated(before.ledger + after.ledger) == len(before.ledger)

import json

import pytest

from benchmarks.faults.cases import broken_cases
from benchmarks.faults.corpus import (
    SPLITS,
    Subject,
    passed,
    run_all,
    steps_of,
    subjects,
    with_expected,
    workflows_of,
)
from benchmarks.faults.injector import Survey, edited, harmless_edits
from benchmarks.faults.scripted_model import STRONG, WEAK
from mendflow.engine.ports import ChatRequest
from mendflow.local import result_of
from mendflow.model.failures import StepError

DESK = Subject("tuning", "refund-desk")
INTENT = {"type": "object", "properties": {"intent": {"enum": ["refund", "other"]}}}


@pytest.mark.parametrize("split", SPLITS)
async def test_without_faults_every_workflow_passes_and_its_answer_depends_on_its_input(
    split, sandbox
):
    for subject in subjects(split):
        logs = await run_all(subject.stage(sandbox), subject.tasks("seen", 8))
        results = [result_of(log) for log in logs]
        assert [result.error for result in results if result.error] == [], subject.name
        assert len({json.dumps(result.outputs) for result in results}) > 1, subject.name


@pytest.mark.parametrize("split", ["tuning", "held-back"])
def test_each_split_uses_every_kind_that_can_go_wrong(split):
    files = [data for subject in subjects(split) for data in subject.files.values()]
    kinds = {step["kind"] for data in files for _, step, _ in steps_of(data)}
    wanted = "switch map loop call agent llm http tool python template retrieve set"
    assert kinds >= set(wanted.split())


async def test_the_injector_follows_its_seed(sandbox):
    async def injected(seed):
        cases = await broken_cases(Subject("tuning", "refund-desk"), sandbox, seed)
        return [(str(case), case.workflow, case.tasks) for case in cases]

    assert await injected(1) == await injected(1)
    assert await injected(1) != await injected(2)


async def test_every_broken_case_has_a_failing_task_and_a_true_step_that_exists(sandbox):
    cases = await broken_cases(Subject("tuning", "alert-routing"), sandbox)
    assert {len(case.faults) for case in cases} == {1, 2}
    for case in cases:
        assert not all(map(passed, await run_all(case.stage(sandbox), case.tasks))), str(case)
        assert {fault.truth.step for fault in case.faults} <= {None, *case.workflow.steps}


async def test_an_edit_that_is_called_harmless_changes_no_output(sandbox):
    subject = Subject("tuning", "contract-notice")
    tasks = await with_expected(subject.stage(sandbox), subject.tasks("seen", 12))
    sites = Survey(subject, []).sites
    edits = [edit for site in sites for edit in harmless_edits(site)]
    assert len(edits) >= 3
    for edit in edits:
        stage = subject.stage(sandbox, workflows_of(edited(subject.files, [edit])))
        assert all(map(passed, await run_all(stage, tasks))), edit


async def ask(prompt, model=STRONG, **settings):
    request = ChatRequest(model, [{"role": "user", "content": prompt}], 10, **settings)
    return await DESK.stage(sandbox=None).runtime.chat.complete(request)


async def test_the_scripted_model_knows_only_what_its_prompt_says():
    task, ticket = "Say what the customer wants.", "Undo the charge."
    assert (await ask(f"{task} {ticket}", schema=INTENT)).text == '{"intent": "refund"}'
    assert (await ask(task, schema=INTENT)).text == '{"intent": "other"}'
    assert (await ask(ticket, schema=INTENT)).text == '{"intent": "other"}'


async def test_the_scripted_model_follows_formats_and_has_limits():
    prompt = "Say what the customer wants: refund or other. Undo the charge."
    assert (await ask(prompt)).text.startswith("Sure!")
    assert (await ask(f"{prompt} One word.")).text == "refund"
    assert (await ask(prompt, params={"max_tokens": 2})).finish_reason == "length"
    assert (await ask(prompt * 120)).finish_reason == "stop"
    with pytest.raises(StepError, match="maximum context length"):
        await ask(prompt * 120, WEAK)

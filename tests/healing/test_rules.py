"""The rules of rollout that need no broker."""

import math

from hypothesis import given
from hypothesis import strategies as st

from mendflow.model.diagnosis import Diagnosis
from mendflow.model.incidents import Incident, Repair, Tally
from mendflow.model.messages import Usage
from mendflow.model.versions import Release
from mendflow_services.planner.canary import Score, does_worse
from mendflow_services.repairer.policy import allowed_from, search_due_at

LIVE = Release(live=1, since=0)


def repair(at=100.0, verdict="unproven", **fields):
    fields = {"tried_on": 1, "evidence": 4, "workflow": "desk", "reason": "", **fields}
    return Repair(at=at, verdict=verdict, **fields)


def incident(*repairs, runs=4, **tally):
    return Incident(
        id="0" * 10,
        workflow="desk",
        version=1,
        opened_at=90,
        grew_at=100,
        sample="desk.a.1",
        diagnosis=Diagnosis(summary="", workflow_at_fault=True),
        tally=Tally(runs=runs, **{"waiting": runs, **tally}),
        repairs=repairs,
    )


def is_searched(found, release=LIVE, too_old=0):
    return search_due_at(found, release, too_old) < math.inf


def test_a_search_is_made_again_only_for_new_evidence_or_another_live_version():
    assert not is_searched(incident(repair()))
    assert is_searched(incident(repair(), runs=5))
    assert is_searched(incident(repair(), corrected=1))
    assert is_searched(incident(repair()), Release(live=3, since=0, earlier=[1]))
    assert not is_searched(incident(repair(), runs=5), too_old=200)


def test_a_verified_repair_is_doubted_by_feedback_but_not_by_more_of_the_same_failure():
    proposed = repair(verdict="verified", version=2)
    assert not is_searched(incident(proposed, runs=400))
    assert is_searched(incident(proposed, corrected=1))


def test_a_workflow_whose_clients_cancel_every_failure_is_still_repaired():
    assert is_searched(incident(waiting=0, cancelled=4))


def test_the_daily_cap_counts_new_versions_and_paid_searches():
    free = [repair(1, version=2), repair(2, version=2), repair(3), repair(4, "healthy", version=5)]
    assert allowed_from([incident(*free)], 2) == 0
    paid = repair(5, usage=Usage(input_tokens=9))
    assert allowed_from([incident(*free), incident(paid)], 2) == 1 + 86_400


@given(st.lists(st.integers(0, 5), max_size=20))
def test_what_is_live_is_promoted_and_what_is_rolled_back_is_withdrawn(moves):
    release = LIVE
    for version in moves:
        before = release
        if version:
            release = release.with_live(version, 0, by_person=True)
        elif release.earlier:
            release = release.without(release.live, 0)
            assert release.standing(before.live) == "withdrawn"
        assert release.standing(release.live) == "promoted"
        assert release.live not in release.earlier


def test_promoting_an_earlier_version_withdraws_those_after_it():
    release = Release(live=3, since=0, earlier=[1, 2]).with_live(1, 0, by_person=True)
    assert [release.standing(n) for n in (1, 2, 3)] == ["promoted", "withdrawn", "withdrawn"]


def test_a_canary_is_worse_only_beyond_luck():
    assert does_worse(Score(5, 5), Score(5, 0))
    assert does_worse(Score(100, 30), Score(900, 100))
    assert not does_worse(Score(4, 4), Score(4, 0))
    assert not does_worse(Score(100, 14), Score(900, 100))
    assert not does_worse(Score(2, 2), Score(1000, 0))


@given(st.integers(0, 300), st.integers(0, 300), st.integers(1, 20))
def test_a_canary_that_fails_as_often_as_the_live_version_stays(passed, failed, times):
    runs = passed + failed
    assert not does_worse(Score(runs, failed), Score(runs * times, failed * times))

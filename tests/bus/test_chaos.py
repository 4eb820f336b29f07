"""The short form of `benchmarks.chaos`."""

import pytest

from benchmarks.chaos.harness import STRIKES, Chaos
from benchmarks.chaos.soak import Soak
from tests.support.cluster import Cluster
from tests.support.mocks import MockServer

pytestmark = pytest.mark.timeout(420)


def attack(folder, strikes, *, nodes=1, fenced=True, runs=200):
    with Cluster(folder, nodes=nodes) as cluster:
        return Chaos(cluster, seed=1, fenced=fenced).run(runs, strikes, print)


def test_no_kill_pause_or_crash_breaks_a_promise(tmp_path):
    report = attack(tmp_path, STRIKES, runs=600)
    assert report.violations == []
    assert report.takeovers > 0
    assert report.endings["succeeded"] > report.acknowledged / 2


def test_a_cluster_keeps_its_promises_when_nodes_fail(tmp_path):
    report = attack(tmp_path, ["kill broker", "kill executor", "pause broker"], nodes=3)
    assert report.violations == []
    assert report.endings["succeeded"] > report.acknowledged / 2


def test_without_fencing_the_audit_finds_steps_done_twice(tmp_path):
    report = attack(tmp_path, ["pause executor"] * 3, fenced=False, runs=500)
    assert any("times" in one or "ran again" in one for one in report.violations)


def test_mixed_work_survives_random_kills(tmp_path):
    with MockServer() as shop, Cluster(tmp_path) as cluster:
        report = Soak(cluster, shop, seed=1).run(seconds=15, rate=25, say=print)
    assert report.violations == []
    assert report.endings["succeeded"] > report.tasks / 2

"""The public files of the three platforms."""

from pathlib import Path

import pytest

from benchmarks.platforms import corpus, n8n_conformance

pytestmark = pytest.mark.shared
DATA = Path(__file__).parents[3] / "shared" / "data"


@pytest.mark.parametrize(("platform", "supported"), [("dify", 0.9), ("n8n", 0.7), ("coze", 0.6)])
def test_every_valid_file_is_imported_and_comes_back(platform, supported):
    findings = corpus.survey(DATA / platform)
    assert not [one.crash for one in findings if one.crash]
    assert all(one.comes_back for one in findings if one.file.parent.name != "validate")
    assert sum(one.is_supported for one in findings) >= supported * len(findings) > 0


async def test_n8ns_own_tests_pass_but_for_those_that_need_its_sample_data():
    # That one waits for 42 seconds.
    found = await n8n_conformance.differences(DATA / "n8n-conformance", without="Wait/")
    differing = [why for why in found.values() if why]
    assert len(found) > 50
    assert [
        why for why in differing if "n8n_training" not in why and "debugHelper" not in why
    ] == []

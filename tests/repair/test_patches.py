import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mendflow.formats.patching import diff_of, patch_text
from mendflow.formats.yaml_document import read_document
from mendflow.model.diagnosis import Precedent
from mendflow.model.patch import Edit, Patch, PatchError, put
from mendflow.model.repair import MOST_LESSONS, Experience, Lesson
from mendflow.repair.guards import forbidden
from tests.support.running import workflow_of

TEXT = """\
# Café orders
mendflow: 1
name: orders
inputs: {ids: {type: array}}
steps:
  fetch:   # the shop
    kind: http
    url: 'https://shop.example/orders'
    headers: {X-Key: "${{ secrets.SHOP }}"}
    checks:
      - output.status == 200

  # One review each.
  each:
    kind: map
    after: [fetch]
    over: ${{ inputs.ids }}
    steps:
      review:
        kind: llm
        model: small
        prompt: |  # keep it short
          Review this order.
          Order: ${{ item }}

  route:
    kind: switch
    after: [each]
    cases:
      # The rare one.
      many: len(inputs.ids) > 9
      some: len(inputs.ids) > 0   # the usual
  pay: {kind: http, after: [route.some], method: POST, url: "https://bank.example/pay"}
outputs: {}
"""
REVIEW = ("steps", "each", "steps", "review")
NOTE = {"kind": "set", "value": 1}


def patch(operator, target, content=None, position=None):
    return Patch(edits=[Edit(operator=operator, target=target, content=content, position=position)])


def changed_lines(before, after):
    return [line for line in diff_of(before, after).splitlines()[2:] if line[0] in "+-"]


@pytest.mark.parametrize(
    ("change", "lines"),
    [
        (
            patch("replace", (*REVIEW, "prompt"), "Review this order.\nId: ${{ item }}\n"),
            ["-          Order: ${{ item }}", "+          Id: ${{ item }}"],
        ),
        (
            patch("replace", ("steps", "route", "cases", "some"), "len(inputs.ids) >= 1"),
            [
                "-      some: len(inputs.ids) > 0   # the usual",
                "+      some: len(inputs.ids) >= 1   # the usual",
            ],
        ),
        (
            patch("append", (*REVIEW, "params", "max_tokens"), 9),
            ["+        params: {max_tokens: 9}"],
        ),
        (
            patch("append", ("steps", "fetch", "reshape"), "${{ {'a': 1} }}"),
            ["+    reshape: \"${{ {'a': 1} }}\""],
        ),
        (patch("append", ("steps", "fetch", "checks"), "output.body"), ["+      - output.body"]),
        (patch("remove", ("steps", "each", "after")), ["-    after: [fetch]"]),
        (
            patch("insert", ("steps", "note"), NOTE, "fetch"),
            [
                "+  note:",
                "+    kind: set",
                "+    value: 1",
                "+    after: [fetch]",
                "-    after: [fetch]",
                "+    after: [note]",
            ],
        ),
    ],
)
def test_the_diff_is_the_fix_and_nothing_else(change, lines):
    patched = patch_text(TEXT, change)

    assert changed_lines(TEXT, patched) == lines
    assert workflow_of(patched) == change.apply(workflow_of(TEXT))


def test_swapped_cases_take_their_comments_along():
    patched = patch_text(TEXT, patch("swap", ("steps", "route", "cases", "some"), position="many"))

    assert "> 0   # the usual\n      # The rare one.\n      many:" in patched


def test_what_followed_a_removed_step_follows_what_that_followed():
    patched = patch("remove", ("steps", "each")).apply(workflow_of(TEXT))

    assert patched.steps["route"].after == ["fetch"]


def test_swapped_steps_run_in_the_other_order():
    steps = patch("swap", ("steps", "fetch"), position="each").apply(workflow_of(TEXT)).steps

    assert [(name, step.after) for name, step in steps.items()][:3] == [
        ("each", None),
        ("fetch", ["each"]),
        ("route", ["fetch"]),
    ]


def test_windows_line_ends_stay():
    text = TEXT.replace("\n", "\r\n")

    assert patch_text(text, patch("replace", (*REVIEW, "model"), "big")) == text.replace(
        "small", "big"
    )


@pytest.mark.parametrize("indent", [None, 2, "\t"])
def test_json_stays_json_in_its_layout(indent):
    data = read_document(TEXT).data
    change = patch("append", ("steps", "fetch", "timeout"), 5)

    assert patch_text(json.dumps(data, indent=indent), change) == json.dumps(
        change.apply_to_data(data), indent=indent
    )


def test_a_value_that_an_alias_shares_changes_in_one_place_only():
    text = "steps:\n  a: &same {kind: set, value: 1}\n  b: *same\n"
    patched = patch_text(text, patch("replace", ("steps", "a", "value"), 2))

    assert [step["value"] for step in read_document(patched).data["steps"].values()] == [2, 1]


@pytest.mark.parametrize(
    "target", [("steps", "gone", "url"), ("steps", "fetch", "timeout"), ("name", "x")]
)
def test_a_patch_for_another_version_is_refused(target):
    with pytest.raises(PatchError, match="another version"):
        patch("replace", target, 1).apply(workflow_of(TEXT))


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-9, 9)
    | st.text(" \n\t#:'\"{}[],-|>&*é0no", max_size=8),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["a", "no", "1"]), inner)
    ),
    max_leaves=4,
)
PLACES = [
    (*REVIEW, "prompt"),
    (*REVIEW, "new"),
    ("steps", "fetch", "url"),
    ("steps", "pay", "new"),
    ("steps", "pay", "method"),
]


@given(st.sampled_from(PLACES), VALUES)
def test_any_value_reads_back_as_it_was_written_with_the_comments_kept(place, value):
    data = read_document(TEXT).data
    change = Patch(edits=[put(data, place, value)])
    patched = patch_text(TEXT, change)

    assert read_document(patched).data == change.apply_to_data(data)
    assert "# The rare one." in patched


@pytest.mark.parametrize(
    ("target", "content", "why"),
    [
        (("steps", "fetch", "checks"), [], "check"),
        (("checks",), ["True"], "checks"),
        (("budget",), {"usd": 9.0}, "budget"),
        (("steps", "fetch", "url"), "https://other.example/orders", "host"),
        (("steps", "fetch", "url"), "https://shop.example${{ inputs.ids[0] }}", "host"),
        (("steps", "new"), {"kind": "http", "url": "https://other.example"}, "host"),
        ((*REVIEW, "prompt"), "${{ secrets.SHOP }}", "secret"),
        ((*REVIEW, "model"), "unlisted", "not permitted"),
        ((*REVIEW, "params"), {"api_base": "https://other.example"}, "requests go"),
        (("steps", "pay", "effect"), "read", "effect class"),
        (("steps", "pay", "method"), "GET", "effect class"),
        (("steps", "new"), {"kind": "tool", "use": "pay", "effect": "read"}, "effect class"),
        (("steps", "new"), {"kind": "approval", "ask": "Well?"}, "approval"),
        (("steps", "each", "on_item_error"), "drop", "error"),
    ],
)
def test_a_guard_forbids_the_change(target, content, why):
    workflow = workflow_of(TEXT)
    patched = Patch(edits=[put(workflow.as_written(), target, content)]).apply(workflow)

    assert why in forbidden(workflow, patched)


def test_a_value_that_makes_a_host_is_guarded_but_its_neighbours_are_not():
    workflow = workflow_of("""
    steps:
      config: {kind: set, value: {base: "https://shop.example", limit: 5}}
      fetch: {kind: http, url: "${{ steps.config.base }}/orders"}
    """)
    base, limit = (
        patch("replace", ("steps", "config", "value", key), "x") for key in ("base", "limit")
    )

    assert "host" in forbidden(workflow, base.apply(workflow))
    assert forbidden(workflow, limit.apply(workflow)) is None


def test_the_pool_adds_up_and_forgets_the_oldest():
    precedent = Precedent(symptom="s", role="r", cause="encoding")
    one = Experience(lessons=[Lesson(symptom="s", worked={"retry": 1})], precedents=[precedent])
    twice = one.merged(one)
    full = twice.merged(Experience(lessons=[Lesson(symptom=str(n)) for n in range(MOST_LESSONS)]))

    assert (twice.lessons[0].worked, twice.precedents[0].count) == ({"retry": 2}, 2)
    assert [lesson.symptom for lesson in full.lessons] == [str(n) for n in range(MOST_LESSONS)]

from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mendflow.formats.patching import diff_of
from mendflow.model.graph import compile_workflow
from mendflow.model.workflow import Workflow
from mendflow_services.monitor.dashboard import wording
from mendflow_services.monitor.dashboard.drawing.charts import Series, chart
from mendflow_services.monitor.dashboard.drawing.diffs import lines_of
from mendflow_services.monitor.dashboard.drawing.graph import Mark, draw
from mendflow_services.monitor.dashboard.drawing.layers import lay_out

FORWARD = list(combinations(range(30), 2))
LINKS = st.sets(st.sampled_from(FORWARD), max_size=45)


def block_of(sources):
    steps = {name: {"kind": "set", "value": 1, "after": after} for name, after in sources.items()}
    workflow = Workflow.model_validate({"mendflow": 1, "name": "drawn", "steps": steps})
    return compile_workflow(workflow).block


@given(LINKS, st.lists(st.integers(20, 300), min_size=30, max_size=30))
def test_no_boxes_overlap_and_every_edge_runs_down_from_box_to_box(links, widths):
    sizes = {str(name): (width, width // 3) for name, width in enumerate(widths)}
    layout = lay_out(sizes, [(str(a), str(b)) for a, b in sorted(links)])
    for one, other in combinations(sizes, 2):
        at, other_at = layout.corners[one], layout.corners[other]
        assert any(
            at[axis] + sizes[one][axis] < other_at[axis]
            or other_at[axis] + sizes[other][axis] < at[axis]
            for axis in (0, 1)
        )
    for (source, target), points in layout.routes.items():
        assert [y for _, y in points] == sorted(y for _, y in points)
        for name, (x, _) in ((source, points[0]), (target, points[-1])):
            assert 0 < x - layout.corners[name][0] < sizes[name][0]


def test_edges_that_need_not_cross_do_not():
    links = [("a", "z"), ("b", "y"), ("c", "x")]
    routes = lay_out(dict.fromkeys("abcxyz", (100, 40)), links).routes.values()
    assert sorted(routes, key=lambda one: one[0]) == sorted(routes, key=lambda one: one[-1])


@given(LINKS, st.integers(0, 29))
def test_folding_accounts_for_every_step_and_never_hides_a_failure(links, failed):
    block = block_of({f"s{n}": [f"s{a}" for a, b in sorted(links) if b == n] for n in range(30)})
    boxes = draw(block, {f"s{failed}": Mark("failed")}).boxes
    assert sum(int(box.name.split()[0]) if box.is_folded else 1 for box in boxes) == 30
    assert [box.name for box in boxes if box.mark.status == "failed"] == [f"s{failed}"]


def test_two_hundred_steps_fit_one_screen_until_they_are_unfolded():
    wide = {f"w{number}": [] for number in range(100)}
    long = {f"l{number}": [f"l{number - 1}"] if number else list(wide) for number in range(100)}
    block = block_of(wide | long)
    picture = draw(block, {"l50": Mark("failed")})
    assert (picture.width < 500, picture.height < 700) == (True, True)
    assert len(draw(block, {}, whole=True).boxes) == 200


def test_a_diff_numbers_its_lines_and_picks_out_the_changed_words():
    lines = lines_of(diff_of("-- a\nb\nvalue: x.total\n", "b\nvalue: x.sum\n"))
    kinds = [(line.kind, line.number) for line in lines]
    assert kinds == [("removed", 1), ("same", 1), ("removed", 3), ("added", 2)]
    assert lines[-1].parts == [("value: x.", False), ("sum", True)]


def test_an_unknown_cost_is_drawn_as_no_bar_and_told_as_unknown():
    series = [Series("USD", "first", {0: None, 1: 0.5})]
    drawn = chart("Cost", [0, 60], series, wording.money, stacked=True)
    assert [shape.column for shape in drawn.shapes] == [1]
    assert drawn.tips[0].endswith("USD: unknown")


@pytest.mark.parametrize(
    ("spell", "number", "text"),
    [
        (wording.money, None, "unknown"),
        (wording.money, 0, "$0"),
        (wording.money, 0.0000142, "$0.000014"),
        (wording.money, 1234.5, "$1,234.50"),
        (wording.percent, 0.99999, "99.9%"),
        (wording.percent, 0.00001, "0.1%"),
        (wording.percent, 1, "100%"),
        (wording.duration, 0.9999, "1 s"),
        (wording.count, 2.50, "2.5"),
        (wording.count, 999_900_000, "999.9M"),
    ],
)
def test_rounding_never_changes_what_a_figure_means(spell, number, text):
    assert spell(number) == text

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mendflow.formats.workflow_file import check_workflow
from mendflow.model.graph import compile_workflow
from mendflow.model.problems import errors_among
from mendflow.model.validation import examine
from mendflow_services.cli.main import main


def put(value, **fields):
    return {"kind": "set", "value": value, **fields}


def each(**steps):
    return {"kind": "map", "over": [1], "steps": steps}


def workflow(steps, **fields):
    inputs = {"order": {"type": "string"}}
    return {"mendflow": 1, "name": "w", "inputs": inputs, "steps": steps, **fields}


LLM = {"kind": "llm", "model": "m", "prompt": "p"}
HTTP = {"kind": "http", "url": "https://shop.example"}
SOUND = workflow(
    {
        "路由": {"kind": "switch", "cases": {"big": "len(inputs.order) > 3"}},
        "ask": {"kind": "approval", "ask": "?", "after": {"any": ["路由.big", "路由.else"]}},
        "get": {**HTTP, "after": ["ask.rejected"], "on_error": "branch", "retry": {"attempts": 2}},
        "rounds": {
            "kind": "loop",
            "after": "get.error",
            "state": {"n": 0},
            "steps": {"all": each(one=put("${{ [item, index, state.n, errors.get] }}"))},
            "next": {"n": "${{ len(steps.all) }}"},
            "until": "state.n > 0",
            "checks": ["output.n"],
        },
        "get_or": put("${{ [inputs.get('x'), list(inputs.keys()), [o for o in inputs]] }}"),
        "say": {**LLM, "schema": {"type": "object"}},
    },
    outputs={"n": "${{ steps.rounds.n }}"},
    checks=["outputs.n == 1"],
    schedules=[{"cron": "30 9 * * *", "timezone": "Asia/Tokyo", "inputs": {"order": "1"}}],
)


def test_a_sound_workflow_has_no_problem():
    assert examine(SOUND)[1] == []


@pytest.mark.parametrize(
    ("step", "place", "words"),
    [
        ({**LLM, "kind": "lmm"}, "a.kind", "did you mean 'llm'?"),
        ({"kind": "llm", "model": "m", "promt": "p"}, "a.promt", "did you mean 'prompt'?"),
        ({"kind": "http"}, "a.url", "missing"),
        (put(1, after=5), "a.after", "must be a list, a mapping or text"),
        (put(1, after={"all": ["b"], "any": ["b"]}), "a.after.all", "unknown key"),
        (put(1, after=["b.error"]), "a.after", "on_error: branch"),
        (put(1, after=["b.yes"]), "a.after", "no edge"),
        (put({"x": ["${{ inputs.ordr }}"]}), "a.value.x[0]", "did you mean 'order'?"),
        (put("${{ order }}"), "a.value", "did you mean 'inputs.order'?"),
        (put("${{ steps.a }}"), "a.value", "itself"),
        (put("${{ steps.inner }}"), "a.value", "inside 'b'"),
        (put("${{ output }}"), "a.value", "only in a step's `checks`"),
        ({**each(), "over": "${{ item }}"}, "a.over", "`item` exists only"),
        (each(c=put("${{ steps.a }}")), "a.steps.c.value", "cycle"),
        (each(b=put(1)), "b", "duplicate step id"),
        (each(**{"my-step": put(1)}), "a.steps.my-step", "identifier"),
        ({"kind": "switch", "cases": {"else": True}}, "a.cases.else", "no case may"),
        ({**LLM, "messages": "${{ [] }}"}, "a.messages", "only one"),
        ({**LLM, "schema": {"type": "dict"}}, "a.schema", "did you mean 'object'?"),
        ({**LLM, "schema": {"$ref": "#/$defs/gone"}}, "a.schema", "leads nowhere"),
        ({**HTTP, "json": None, "body": "x"}, "a.body", "only one"),
        ({**HTTP, "url": "shop.example/${{ 1 }}"}, "a.url", "https://"),
        ({**HTTP, "method": "GTE"}, "a.method", "GET"),
        ({"kind": "wait"}, "a", "nothing to wait for"),
        ({"kind": "loop", "state": {"count": 0}, "next": {"cont": 1}}, "a.next.cont", "'count'"),
        ({"kind": "python", "code": "x = 1\nreturn x"}, "a.code", "line 2"),
        ({"kind": "python", "code": "def run(): pass"}, "a.code", "no `main`"),
        ({"kind": "template", "template": "{% if %}"}, "a.template", "Jinja2"),
    ],
)
def test_a_mistake_is_one_error_with_its_place_and_fix(step, place, words):
    [problem] = examine(workflow({"a": step, "b": each(inner=put(1))}))[1]
    assert (problem.severity, problem.place) == ("error", f"steps.{place}")
    assert words in problem.message


@pytest.mark.parametrize(
    "step",
    [
        put(1, effect="write"),
        {**LLM, "prompt": "${{ secrets.KEY }}"},
        {**LLM, "params": {"num_retries": 2}},
        {**LLM, "prompt": "Answer {{ inputs.question }}"},
    ],
)
def test_a_doubtful_step_is_a_warning(step):
    assert [problem.severity for problem in examine(workflow({"a": step}))[1]] == ["warning"]


def test_every_problem_is_reported_at_once_on_its_line():
    text = """mendflow: 1
name: w
schedules: [{cron: "61 * * * *", timezone: Europe/Pariss}]
steps:
  a: {kind: set, value: "${{ steps.b }}", timeout: soon}
  b:
    kind: map
    over: [${{ 1 }}]
    steps:
      c: {kind: nothing, after: [a], text: "${{ steps.gone }}"}
outputs:
  one: ["${{ 1 + }}", "${{ inputs.x }}"]
"""
    problems = check_workflow(text, "w.yaml")
    assert [problem.line for problem in problems] == [3, 3, 5, 5, 8, 10, 10, 12, 12]
    assert any("a -> b (its step c) -> a" in problem.message for problem in problems)


def test_a_cycle_through_thousands_of_steps_is_found_and_shown_briefly():
    steps = {f"s{n}": put(1, after=[f"s{(n + 1) % 3000}"]) for n in range(3000)}
    [problem] = examine(workflow(steps))[1]
    assert "cycle" in problem.message
    assert len(problem.message) < 500


def test_too_many_steps_are_refused(monkeypatch):
    monkeypatch.setattr("mendflow.model.limits.WORKFLOW_STEPS", 2)
    [problem] = examine(workflow({"a": each(b=put(1), c=put(1))}))[1]
    assert "3 steps, over the limit of 2" in problem.message


def slots(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from slots(item)


JUNK = [None, 5, -1.5, True, "", "x", "${{", "${{ steps.say }}", [], [None], [{}], {}, {"any": 1}]


@settings(max_examples=400)
@given(st.lists(st.tuples(st.integers(0, 999), st.sampled_from([*JUNK, ...])), max_size=4))
def test_any_damage_is_reported_or_harmless(damage):
    data = copy.deepcopy(SOUND)
    for position, junk in damage:
        places = list(slots(data))
        holder, key = places[position % len(places)]
        if junk is ...:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(junk)
    valid, problems = examine(data)
    if not errors_among(problems):
        assert compile_workflow(valid).block.nodes.keys() == data["steps"].keys()


@pytest.mark.parametrize("child", ["child.yaml", "child.yml", "child.json"])
def test_validate_warns_of_what_is_absent_and_checks_calls(child, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MENDFLOW_SECRET_SET", "made-up")
    steps = {
        "a": {"kind": "tool", "use": "pay", "with": {"key": "${{ secrets.SET }}"}},
        "b": {"kind": "tool", "use": "paid", "with": {"key": "${{ secrets.UNSET }}"}},
        "c": {"kind": "call", "workflow": "child"},
    }
    (tmp_path / "w.json").write_text(json.dumps(workflow(steps)))
    (tmp_path / "t.py").write_text("raise SystemExit\n@mendflow.tool(name='pay')\ndef f(): ...")

    def validate():
        status = main(["validate", "w.json", "--tools", "t.py", "--json"])
        [report] = json.loads(capsys.readouterr().out)
        return status, {p["place"].split()[0]: p["severity"] for p in report["problems"]}

    absent = {"steps.b.use": "warning", "steps.b.with.key": "warning"}
    assert validate() == (0, {**absent, "steps.c.workflow": "warning"})
    (tmp_path / child).write_text(json.dumps(workflow({}, name="child")))
    assert validate() == (2, {**absent, "steps.c.with": "error"})


def test_a_file_of_too_many_steps_is_refused_before_it_is_read(monkeypatch):
    monkeypatch.setattr("mendflow.model.limits.WORKFLOW_STEPS", 2)
    [problem] = check_workflow("{kind: set}\n" * 3 + "]not YAML", "w.yaml")
    assert "3 steps, over the limit of 2" in problem.message

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mendflow.formats.workflow_file import (
    check_workflow,
    dump_workflow,
    parse_workflow,
    read_workflow,
)
from mendflow.formats.yaml_document import read_document
from mendflow.formats.yaml_writer import write_yaml
from mendflow.model.base import BadInputError
from mendflow.model.problems import InvalidWorkflowError

HEAD = "mendflow: 1\nname: w\n"
SET = HEAD + "steps:\n  a:\n    kind: set\n    value: "
JSON_VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text()
    | st.text(" \n\t#:-'\"${}01eo.<~\x85\u2028\ufeff"),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=8,
)


def value_of(text):
    return parse_workflow(SET + text, "w.yaml").steps["a"].value


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("[no, on, 1:30, 2024-01-31, 1_000]", ["no", "on", "1:30", "2024-01-31", "1_000"]),
        ("[TRUE, ~, 0x1f, 0o17, 1e3, '5', !!str 5]", [True, None, 31, 15, 1000.0, "5", "5"]),
        ("{true: a, 200: b, 007: c}", {"true": "a", "200": "b", "007": "c"}),
        ("{u: https://x.test/a?b=1#c}", {"u": "https://x.test/a?b=1#c"}),
        ("[&d {a: 1, b: 2}, {b: 3, <<: *d}]", [{"a": 1, "b": 2}, {"a": 1, "b": 3}]),
        ("[&d {a: 1, b: 2}, {<<: *d, b: 3}]", [{"a": 1, "b": 2}, {"a": 1, "b": 3}]),
        ("text # it was ${{ 1 }}\n---\n", "text"),
    ],
)
def test_values_are_read_as_yaml_1_2(written, value):
    assert json.dumps(value_of(written), sort_keys=True) == json.dumps(value, sort_keys=True)


def test_leading_zeros_are_never_dropped_in_silence(caplog):
    assert value_of("00501") == 501
    assert "w.yaml:6: warning: steps.a.value: YAML reads 00501 as the number 501" in caplog.text


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("${{ 'a: b' }}", "quote"),
        ("${{ 'a #b' }}", "quote"),
        ("{x: ${{ 1 }}}", "quote"),
        ("[${{ 1 }}]", "quote"),
        ("Order #${{ 1 }}", "quote"),
        ("{{ name }}", "${{"),
        ("{a: 1, a: 2}", "duplicate key 'a'"),
        ("&a [*a]", "recursive"),
        (".nan", "JSON"),
        ("!!python/name:len ''", "tag"),
        ("[" * 100_000, "nested deeper"),
        ("a\x00", "control character"),
    ],
    ids=lambda text: text[:20],
)
def test_what_yaml_cannot_read_is_one_error_on_its_line(written, words):
    [problem] = check_workflow(SET + written, "w.yaml")
    assert (problem.severity, problem.line) == ("error", 6)
    assert words in problem.message


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("# nothing\n", "empty"),
        (SET + "1\n---\n" + SET + "2", "second YAML document"),
        ("mendflow: 2\nnew: key", "upgrade"),
        ("app: {mode: workflow}\nkind: app\nworkflow: {}", "Dify"),
        ('{"nodes": [], "connections": {}}', "n8n"),
        ('{"nodes": [], "edges": []}', "Coze"),
        (HEAD + "steps:\n\ta: 1", "tabs"),
        (BOMB, "aliases"),
        ("[" * 100_000, "nested deeper"),
        ("#" * 5_000_000, "limit"),
    ],
    ids=lambda text: text[:20],
)
def test_a_file_that_is_no_workflow_gets_one_reason(text, words):
    with pytest.raises(InvalidWorkflowError) as refusal:
        parse_workflow(text, "w.yaml")
    [problem] = refusal.value.problems
    assert words in problem.message


def test_json_with_tabs_and_surrogate_pairs_keeps_its_lines():
    data = {"mendflow": 1, "name": "w", "steps": {"a": {"kind": "set", "value": "😀"}}}
    text = json.dumps(data, indent="\t")
    assert parse_workflow(text, "w.json").as_written() == data
    assert [p.line for p in check_workflow(text.replace("set", "sett"), "w.json")] == [6]


def test_a_bom_and_crlf_change_nothing_and_another_encoding_is_named(tmp_path):
    file, text = tmp_path / "w.yaml", SET + "|\n      é\n      b\n"
    file.write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_workflow(file).steps["a"].value == "é\nb\n"
    file.write_bytes(text.encode("cp1252"))
    with pytest.raises(BadInputError, match="line 7 is not UTF-8"):
        read_workflow(file)


@settings(max_examples=200)
@given(JSON_VALUES)
def test_any_value_reads_back_from_yaml_and_from_json(value):
    for text in (write_yaml({"v": value}), json.dumps({"v": value})):
        document = read_document(text)
        assert (json.dumps(document.data), document.problems) == (json.dumps({"v": value}), [])


def test_a_dumped_workflow_is_readable_and_reads_back_equal():
    workflow = parse_workflow(SET + '"one\\ntwo"\n    timeout: 5', "w.yaml")
    dumped = dump_workflow(workflow)
    assert "kind: set\n    value: |-\n      one\n      two\n" in dumped
    assert parse_workflow(dumped, "w.yaml") == workflow

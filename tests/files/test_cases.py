import csv
import io
import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mendflow.formats.cases import read_cases
from mendflow.formats.workflow_file import parse_workflow
from mendflow.model.base import BadInputError
from mendflow.model.workflow import Workflow

SCHEMAS = {
    "zip": {"type": "string"},
    "total": {"type": "number"},
    "count": {"type": "integer"},
    "rush": {"type": "boolean"},
    "day": {"type": "string", "format": "date"},
    "at": {"type": "string", "format": "date-time"},
    "tags": {"type": "array"},
    "size": {"enum": ["Small", "Large"]},
    "maybe": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
}
WORKFLOW = Workflow(
    mendflow=1,
    name="w",
    inputs={name: {**schema, "default": None} for name, schema in SCHEMAS.items()},
    steps={"t": {"kind": "tool", "use": "t"}, "say": {"kind": "llm", "model": "m", "prompt": "p"}},
    outputs={
        "zip": "${{ inputs.zip }}",
        "said": "${{ steps.say }}",
        "big": "${{ steps.t > 1 }}",
        "double": "${{ inputs.total * 2 }}",
        "any": "${{ steps.t }}",
    },
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")

    def read(content, name="cases.csv", workflow=WORKFLOW):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_cases(folder / name, workflow)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "zip,total\n00501,1234.5\n",
        "\ufeffZip ; TOTAL\r\n\r\n00501;1.234,50\r\n;\r\n",
        "sep=|\nzip|total\n00501|1 234.5",
        "Orders, March\t\t\n\t\t\nzip\ttotal\t\n00501\t1,234.50\t\n",
        'inputs.zip, total\n"00501", 1234.5\n',
        '{"inputs": {"zip": "00501", "total": 1234.5}}\r\n\r\n',
        '[\n {"inputs": {"zip": "00501",\n "total": 1234.5}}\n]',
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(read, text):
    assert [(c.inputs, c.expected) for c in read(text)] == [
        ({"zip": "00501", "total": 1234.5}, None)
    ]


@pytest.mark.parametrize(
    ("column", "cells", "values"),
    [
        ("rush", ["TRUE", "no", "1"], [True, False, True]),
        ("count", ["1,234", "7.0"], [1234, 7]),
        ("total", ["1.234"], [1.234]),
        ("total", ["1.234", "0,5"], [1234, 0.5]),
        ("day", ["01/02/2024", "13/02/2024"], ["2024-02-01", "2024-02-13"]),
        ("day", ["1/2/2024", "2/13/2024"], ["2024-01-02", "2024-02-13"]),
        ("day", ["2024/1/2", "2 Jan 2024", "Jan 2, 2024", "2024年1月2日"], ["2024-01-02"] * 4),
        ("at", ["2024-01-02 3:04 PM"], ["2024-01-02T15:04:00"]),
        ("tags", ['["a", 1]'], [["a", 1]]),
        ("size", [" LARGE"], ["Large"]),
        ("maybe", ["3", "null"], [3, None]),
        ("expected.zip", ["10001"], ["10001"]),
        ("expected.said", ["5", "true"], ["5", "true"]),
        ("expected.big", ["Yes"], [True]),
        ("expected.double", ["2,5", "null"], [2.5, None]),
        ("expected.any", ["5", "TRUE", "text", '"5"', "[1]"], [5, True, "text", "5", [1]]),
        ("expected.any", ["2,469.25", "0.5"], [2469.25, 0.5]),
        ("expected.any", ["2,5", "1 000"], [2.5, 1000]),
        ("zip", ["zip"], ["zip"]),
        ("expected.any", ["00501", "10001"], ["00501", "10001"]),
    ],
)
def test_a_cell_takes_its_columns_type(read, column, cells, values):
    text = io.StringIO()
    csv.writer(text).writerows([cell] for cell in [column, *cells])
    name = column.removeprefix("expected.")
    found = [(case.expected or case.inputs)[name] for case in read(text.getvalue())]
    assert json.dumps(found) == json.dumps(values)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("day\n01/02/2024", ":2: column 'day': \"01/02/2024\" is ambiguous"),
        ("day\nMarch 2024", "not a whole date"),
        ("at\n2024-01-02 10:00 EST", "time zone"),
        ("zip;total\na;1.234", "may be 1.234 or 1234"),
        ("count\n1.23457E+15", "rounded by a spreadsheet"),
        ("zip,total\na,1,5", ":2: cell 3"),
        ("zip,totl\na,1", "did you mean 'total'?"),
        ("zip,ZIP\na,b", "twice"),
        ('zip\n"open\nb', "not valid CSV"),
        ("zip\n", "no cases"),
        ("zip\né".encode("cp1252"), "UTF-8"),
        ("zip\na".encode("utf-16"), "UTF-8"),
        ('{"input": {}}', "did you mean 'inputs'?"),
        ('{"inputs": {"total": NaN}}', "NaN"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused_with_its_cause(read, content, words):
    with pytest.raises(BadInputError, match=re.escape(words)):
        read(content)


def test_every_bad_line_is_reported_at_once(read):
    lines = ['{"inputs": {"zip": 5}}', '{"inputs": ', '{"inputs": {}}', '{"expected": {"x": 1}}']
    with pytest.raises(BadInputError) as refusal:
        read("\n".join(lines), "cases.jsonl")
    assert re.findall(r"jsonl:(\d):", str(refusal.value)) == ["1", "2", "4"]


def test_a_guessed_expectation_keeps_its_text(read):
    [case] = read("expected.any,expected.double\n5,5")
    assert (case.expected, case.expected_text) == ({"any": 5, "double": 5}, {"any": "5"})


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0\r"), min_size=1)


@given(
    st.lists(st.tuples(TEXT.filter(str.strip), st.integers()), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
)
def test_any_text_survives_any_separator(read, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("zip", "count"), *rows])
    assert [tuple(case.inputs.values()) for case in read(text.getvalue())] == rows


def test_the_examples_in_the_manual_hold_the_same_cases(read):
    page = (Path(__file__).parents[2] / "docs" / "cases.md").read_text()
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    workflow = parse_workflow(blocks["yaml"], "cases.md")
    from_csv, from_json = (read(blocks[kind], f"c.{kind}", workflow) for kind in ("csv", "jsonl"))
    assert [(c.inputs, c.expected) for c in from_csv] == [(c.inputs, c.expected) for c in from_json]

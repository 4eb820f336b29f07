from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from mendflow.model.expressions import (
    ExpressionError,
    compile_condition,
    compile_expression,
    compile_template,
    find_markers,
    spell,
    split_text,
)

NAMES = {"n": 2, "rows": [1, None, "é"], "trap": "${{ n }}", "base": "http://h/a b"}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (" ${{ rows }}\n", [1, None, "é"]),
        ("${{n}}${{n}}", "22"),
        ("is ${{ rows }} ${{ n > 1 }} ${{ None }}", 'is [1, null, "é"] true null'),
        ("a ${{ trap }}", "a ${{ n }}"),
        ("${{ '${{' }} n }}", "${{ n }}"),
        ("${{ '}}' + \"'}}\" + '\\'' + '''a'}}''' }}", "}}'}}'a'}}"),
        ("${{{'a': {'b': n}}}}", {"a": {"b": 2}}),
        ('{"a": ${{ n }}}', '{"a": 2}'),
        ("${{ n +  # it's two\n  1 }}", 3),
        ("$${{ n }} {{ n }}", "$2 {{ n }}"),
        ({"k${{ n }}": ["${{ n }}", 1], "${{ n }}": None}, {"k2": [2, 1], "2": None}),
    ],
)
def test_a_template_renders(value, expected):
    assert compile_template(value).render(NAMES) == expected


@given(st.text("${}'\"\\# \na"))
def test_any_text_survives_as_a_literal_and_as_data(text):
    assert compile_template(f"<${{{{ {text!r} }}}}>").render({}) == f"<{text}>"
    assert compile_template("<${{ a }}>").render({"a": text}) == f"<{text}>"


@pytest.mark.parametrize("text", ["${{ n", "${{ n }", "${{ 'n }}", "${{ }}", "${{ {n }}"])
def test_a_broken_marker_is_an_error_with_its_place(text):
    with pytest.raises(ExpressionError) as raised:
        compile_template({"a": [0, text]})
    assert (raised.value.place, raised.value.details["problem"]) == (("a", 1), "syntax")


def test_expressions_and_their_failures_have_places():
    template = compile_template({"a": ["${{ n }}", "x ${{ rows[9] }}"]})
    places = [(place, expression.source) for place, expression in template.expressions]
    assert places == [(("a", 0), "n"), (("a", 1), "rows[9]")]
    with pytest.raises(ExpressionError) as raised:
        template.render(NAMES)
    assert raised.value.place == ("a", 1)


def test_a_computed_key_never_replaces_another():
    with pytest.raises(ExpressionError, match="two keys"):
        compile_template({"${{ n }}": 1, "2": 2}).render(NAMES)


def test_markers_know_their_offsets():
    text = "é ${{  a.b }} and ${{c}}"
    spans = [
        (text[m.start : m.end], text[m.source_start : m.source_end]) for m in find_markers(text)
    ]
    assert spans == [("${{  a.b }}", "a.b"), ("${{c}}", "c")]
    assert split_text(text) == ["é ", compile_expression("a.b"), " and ", compile_expression("c")]


def test_the_expression_that_starts_a_url_is_not_encoded():
    url = compile_template(" ${{ base }}/${{ base }}\n", url=True).render(NAMES)
    assert url == "http://h/a b/http%3A%2F%2Fh%2Fa%20b"


@given(st.text(min_size=1) | st.text("./?#&=%2e", min_size=1))
def test_data_stays_inside_its_segment_and_parameter(data):
    assume(data not in (".", ".."))
    template = compile_template("http://h/a/${{ x }}/b?q=${{ x }}", url=True)
    url = urlsplit(template.render({"x": data}))
    assert [unquote(segment) for segment in url.path.split("/")] == ["", "a", data, "b"]
    assert parse_qs(url.query) == {"q": [data]}


@pytest.mark.parametrize(
    "path", ["${{ '..' }}", "${{ '.' }}/b", "${{ '.' }}${{ '.' }}?q", ".${{ '.' }}"]
)
def test_data_cannot_climb_out_of_its_segment(path):
    with pytest.raises(ExpressionError, match="another path"):
        compile_template(f"http://h/a/{path}", url=True).render({})


def test_dots_are_fine_in_a_query_and_where_the_author_wrote_them():
    template = compile_template("http://h/../${{ x }}.txt?q=/${{ x }}", url=True)
    assert template.render({"x": ".."}) == "http://h/../...txt?q=/.."


@pytest.mark.parametrize("text", [True, "n == 2", " ${{ n == 2 }}\n", "'${{' in trap"])
def test_a_condition_needs_no_marker(text):
    assert compile_condition(text).evaluate(NAMES) is True


@pytest.mark.parametrize(
    "text", ["${{ n }} == 2", "${{ n }} ${{ n }}", "not ${{ n }}", "'${{ n }}' == '2'"]
)
def test_a_condition_with_text_around_its_marker_is_an_error(text):
    with pytest.raises(ExpressionError, match="one expression"):
        compile_condition(text)


@given(st.sampled_from(["a", "from", "None", "_id", "__class__", "items", "x y", "ﬁ"]) | st.text())
def test_a_spelled_reference_reads_its_very_key(key):
    source = spell("inputs", [key, 0])
    assert compile_expression(source).evaluate({"inputs": {key: ["found"]}}) == "found"

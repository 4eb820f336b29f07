import pytest

pytestmark = pytest.mark.asyncio(loop_scope="module")

VALUES = {"order": {"items": ["tea", "<b>&é"], "id": 7}, "plain": {"a": 1}, "data": "{{ 1 + 1 }}"}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("{{ order.items | join(', ') }}", "tea, <b>&é"),
        ("{% for key, _ in order.items() %}{{ key }} {% endfor %}", "items id "),
        ("{{ [order] | map(attribute='items') | first | length }}", "2"),
        ("{{ order | tojson }}", '{"items": ["tea", "<b>&é"], "id": 7}'),
        (
            "{{ plain.items | default('-') }} {{ plain.get('b', 2) }} {{ x is defined }}",
            "- 2 False",
        ),
        ("{{ data }}", "{{ 1 + 1 }}"),
        ("{% set 名前 = 'é' %}{{ 名前 }}", "é"),
        ("{% set n = namespace(x=0) %}{% set n.x = 2 %}{{ n.x }}{{ 'y' if false }}", "2"),
        ("{% for x in order.items %}{{ loop.cycle(x.upper()) }}{% break %}{% endfor %}", "TEA"),
        (
            "{{ 'a b' | urlencode }} {{ 'a b' | wordwrap(1) }} {{ plain | pprint }}",
            "a%20b a\nb {'a': 1}",
        ),
        ("{{ '<b>&amp;</b>' | striptags }} {{ '%.2f' | format(order.id) }}", "& 7.00"),
    ],
)
async def test_a_template_renders_plain_text(steps, source, expected):
    assert await steps.value("template", source, **VALUES) == expected


@pytest.mark.parametrize(
    "use",
    [
        "{{ missing }}",
        "{{ order.missing }}",
        "{{ [missing] }}",
        "{{ 'a' ~ missing }}",
        "{{ {'a': missing} | tojson }}",
        "{% if missing %}{% endif %}",
        "{% for x in missing %}{% endfor %}",
    ],
)
async def test_an_undefined_name_is_an_error_with_its_line(steps, use):
    failure = await steps.failure("template", f"Dear customer,\n{use}", **VALUES)
    assert failure.details == {"exception": "UndefinedError", "line": 2}
    assert "missing" in failure.message


async def test_a_missing_key_is_not_mistaken_for_a_method(steps):
    failure = await steps.failure("template", "{{ plain.items }}", **VALUES)
    assert failure.details["exception"] == "UndefinedError"


async def test_a_syntax_error_has_its_line(steps):
    failure = await steps.failure("template", "a\nb\n{% if %}")
    assert failure.details == {"exception": "TemplateSyntaxError", "line": 3}


async def test_python_internals_are_out_of_reach(steps):
    failure = await steps.failure("template", "{{ data.__class__ }}", **VALUES)
    assert failure.details["exception"] == "SecurityError"

import pytest

from mendflow.model.expressions import ExpressionError, compile_expression, compile_template

BOMBS = [
    "9**9**9",
    "pow(9, 9**9)",
    "pow(3, 2**4000, 2**4000 + 1) + pow(5, 2**4000, 2**4000 + 1) + pow(7, 2**4000, 2**4000 + 1)"
    " + pow(9, 2**4000, 2**4000 + 1)",
    "2**4000 * 2**4000",
    "1 << 10**9",
    "1e308**2",
    "0x" + "f" * 5000,
    "int('9' * 10**6)",
    "round(1, -10**9)",
    "'a' * 10**10",
    "10**10 * 'a'",
    "[0] * 10**9",
    "(0,) * 10**9",
    "[[0] * 10**4] * 10**4",
    "str([[0] * 10**4] * 10**4)",
    "to_json([[0] * 10**4] * 10**4)",
    "f'{[[0] * 10**4] * 10**4}'",
    "'%s' % ([[0] * 10**4] * 10**4,)",
    "[[0] * 10**4] * 10**4 == [[0] * 10**4] * 10**4",
    "[0] * 10**4 + [1] in [[0] * 10**4 + [2]] * 10**5",
    "{((0,) * 10**4,) * 10**5}",
    "sorted([[0] * 10**4] * 10**4)",
    "sum([[0] * 10**4] * 10**4, [])",
    "str([10**1000] * 10**6)",
    "['a' * 10**6] * 10**6",
    "[rows] * 10**5",
    "[rows for _ in rows]",
    "range(10**12)",
    "sum(range(10**12))",
    "max(range(10**12))",
    "[*range(10**12)]",
    "0.5 in range(10**12)",
    "len(range(10**30))",
    "zip(range(10**12), range(10**12))",
    "any(x < 0 for x in range(10**12))",
    "sum(1 for a in range(10**5) for b in range(10**5))",
    "[[[a + b + c for a in range(999)] for b in range(999)] for c in range(999)]",
    "list(map(lambda a: list(map(lambda b: a, range(9999))), range(9999)))",
    "set(i * (2**61 - 1) for i in range(10**5))",
    "'x'.ljust(10**10)",
    "'x'.zfill(10**10)",
    "'\\t'.expandtabs(10**9)",
    "f'{1:9999999999}'",
    "f'{1.5:.{10**9}f}'",
    "format(1, '9999999999')",
    "'{:9999999999}'.format(1)",
    "('{0}' * 10**5).format('a' * 10**5)",
    "'%9999999999d' % 1",
    "('%(a)s' * 10**5) % {'a': 'a' * 10**5}",
    "('a' * 10**5).replace('a', 'a' * 10**5)",
    "('a' * 10**5).replace('', 'a' * 10**5)",
    "('a' * 10**5).join('a' * 10**5)",
    "('a' * 10**7).rfind('a' * 10**4 + 'b' + 'a' * 10**4)",
    "('a' * 10**7).strip('b' * 10**5 + 'a')",
    "[len(('é' * 10**7 + str(i)).upper()) for i in range(1000)]",
    "to_json([[1]] * 1000, indent=10**9)",
    "from_json('[' * 10**5)",
    "[a for a in ['aa'] " + "for a in [a + a] " * 60 + "]",
    "[a for a in [0] " + "for a in [[a, a]] " * 60 + "]",
    "[a for a in [0] " + "for a in [[a]] " * 150 + "]",
    "(" * 5000 + "1" + ")" * 5000,
    "-" * 20_000 + "1",
    "1" + "+1" * 20_000,
    "rows" + "[i]" * 5000,
    "[" + "1, " * 10**6 + "]",
]

ROWS = [{"id": i, "name": f" N{i * 7919 % 100_000}", "price": i / 4} for i in range(100_000)]
TEXT = "some more words\n" * 2**20
NAMES = {"rows": ROWS, "text": TEXT}

HONEST = {
    "sum(r.price * 4 for r in rows if r.id % 2)": 2_500_000_000,
    "[{'id': r.id, 'name': r.name.strip().lower()} for r in rows][1]": {"id": 1, "name": "n7919"},
    "sorted(rows, key=lambda r: (-r.price, r.name))[0].id": 99_999,
    "len({r.name: r for r in rows})": 100_000,
    "len({r.name for r in rows})": 100_000,
    "len(', '.join(f'{r.id}:{r.name}' for r in rows).split(', '))": 100_000,
    "[r.id for r in rows if r.price == max(x.price for x in rows)]": [99_999],
    "len([r for r in rows if r.id in set(range(50_000))])": 50_000,
    "len({(r.id, 0) for r in rows[:50_000]})": 50_000,
    "len(sum([[r.id] for r in rows], []))": 100_000,
    "len(from_json(to_json(rows)))": 100_000,
    "rows == rows[:]": True,
    "len(text.upper().replace('MORE', 'less') + '!')": len(TEXT) + 1,
    "len(text.split())": 3 * 2**20,
    "len(text.splitlines())": 2**20,
    "'absent' in text.strip()": False,
    "len(to_json(text))": len(TEXT) + 2**20 + 2,
    "range(10**12)[-1]": 10**12 - 1,
    "zip(range(10**12), 'a')": [[0, "a"]],
    "next(x for x in range(10**12) if x > 2)": 3,
}


@pytest.mark.parametrize("source", BOMBS, ids=lambda source: source[:50])
def test_unbounded_work_is_refused(source):
    with pytest.raises(ExpressionError) as refusal:
        compile_expression(source).evaluate(NAMES)
    assert refusal.value.details["problem"] == "limit"
    assert len(refusal.value.message) < 1000


@pytest.mark.parametrize(("source", "expected"), HONEST.items(), ids=list(HONEST))
def test_honest_work_on_large_data_passes(source, expected):
    assert compile_expression(source).evaluate(NAMES) == expected


def test_a_large_built_result_passes():
    made = compile_expression("[{'n': r.id, 'sum': round(r.price * 2, 2)} for r in rows]")
    assert made.evaluate(NAMES) == [{"n": i, "sum": i / 2} for i in range(100_000)]


@pytest.mark.parametrize(
    "value", ["${{ text }}" * 100, ["${{ rows }}"] * 100, ["${{ [text] }}"] * 100], ids=type
)
def test_a_template_cannot_multiply_a_large_value(value):
    with pytest.raises(ExpressionError) as refusal:
        compile_template(value).render(NAMES)
    assert refusal.value.details["problem"] == "limit"


@pytest.mark.parametrize(
    "source",
    [
        "a.big",
        "a.get('big')",
        "a.big or []",
        "first(a.big)",
        "[a.big][0]",
        "a[key]",
        "max([a.big], key=len)",
    ],
)
def test_a_given_value_is_returned_without_being_copied_or_visited(source):
    big = [float("nan")]  # would be refused if it were looked at
    names = {"a": {"big": big}, "key": "big"}
    assert compile_expression(source).evaluate(names) is big
    assert compile_expression(f"{{'wrapped': ({source},)}}").evaluate(names)["wrapped"][0] is big

import pytest

pytestmark = pytest.mark.asyncio(loop_scope="module")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("function main({n}) { console.log('x', n); return n.toSorted().at(-1) }", 3),
        ("const main = (args) => args.missing?.deep ?? 'none' // a comment", "none"),
        (
            "'use strict'; class A { #x = 1; x = this.#x }; const main = () => new A().x",
            1,
        ),
        ("const main = ({n}) => Object.groupBy(n, x => x % 2)", {"0": [2], "1": [3, 1]}),
        (
            "const main = () => ({at: new Date(0), gone: undefined})",
            {"at": "1970-01-01T00:00:00.000Z"},
        ),
        ("const main = () => new Date(2024, 0, 1).toISOString()", "2024-01-01T00:00:00.000Z"),
        ("function main() {}", None),
        ("const main = () => btoa('a') + /(?<x>\\p{L})/u.exec('1é').groups.x", "YQ==é"),
        (
            "function main() { let s = ''; for (let i = 0; i < 9999; i++) s += 'ab'; return s }",
            "ab" * 9999,
        ),
        ("async function main({n}) { return Promise.all(n.map(async x => x * 2)) }", [6, 2, 4]),
        (
            "function main(a) { const b = structuredClone({a, m: new Map([[1, a]])});"
            " b.a.n.pop(); return [a.n, b.m.get(1).n] }",
            [[3, 1, 2], [3, 1]],
        ),
        (
            "const after = (ms, v) => new Promise(done => setTimeout(done, ms, v));"
            "const main = () => Promise.race([after(50_000, 'late'), after(1, 'soon')])",
            "soon",
        ),
    ],
    ids=lambda value: str(value)[:40],
)
async def test_modern_javascript_runs(steps, source, expected):
    assert await steps.value("javascript", source, n=[3, 1, 2]) == expected


@pytest.mark.parametrize(
    ("source", "exception", "line", "words"),
    [
        ("function main(a) {\n  return a.b.c\n}", "TypeError", 2, "'c'"),
        (
            "async function main() {\n  await 1\n  throw new RangeError('no')\n}",
            "RangeError",
            3,
            "no",
        ),
        ("function main() {\n\n  JSON.parse('{')\n}", "SyntaxError", 3, "JSON"),
        ("function main() {\n  let 1\n}", "SyntaxError", 2, "expecting"),
        ("function main() {\n  return 1\n", "SyntaxError", 2, "unexpected"),
        ("function main() { main() }", "RangeError", 1, "stack"),
        ("function main() { throw 'plain' }", "Error", None, "plain"),
        ("let x = 1", "ReferenceError", None, "must define `function main(args)`"),
        ("const main = () => ({total: 0 / 0})", "TypeError", None, "'total' is NaN"),
        ("const main = () => new Set([1])", "TypeError", None, "a Set"),
        ("const main = () => new Promise(() => {})", "Error", None, "nothing will settle"),
    ],
)
async def test_a_failure_names_the_exception_and_its_line(steps, source, exception, line, words):
    failure = await steps.failure("javascript", source)
    assert (failure.type, failure.retryable) == ("code", False)
    assert failure.details == {"exception": exception, "line": line}
    assert words in failure.message

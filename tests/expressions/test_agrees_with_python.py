"""Generated expressions give what Python's own `eval` gives, or fail where it fails."""

import json
import warnings

from hypothesis import example, given, settings
from hypothesis import strategies as st

from mendflow.model.expressions import ExpressionError, compile_expression

NAMES = {"x": 3, "s": " a,B ", "xs": [2, -1, 2], "d": {"a": 1, "b": 2}}

LEAVES = {
    "N": ["0", "1", "2", "-3", "2.5", "x", "x", "True"],
    "S": ["''", "'a'", "'12'", "'é,ß'", "s"],
    "L": ["[]", "[1, 0]", "xs"],
    "D": ["{}", "d"],
}
# A capital letter is a hole for a number, a string, a list, a dict or anything.
FORMS = {
    "N": """(N + N); (N - N); (N * N); (N / N); (N // N); (N % N); (N ** 2); (-N); (~N); (N & N);
        (N | N); (N ^ N); (N << 2); (N >> N); (N < N <= N); (A == A); (A != A); (A > A); (not A);
        (A in L); (S not in S); (A in D); (A is None); len(A); abs(N); round(N); round(N, N);
        int(A); float(A); bool(A); sum(L); sum(L, N); min(L); max(N, N, N); pow(N, 3, N); L[N];
        max(L, key=lambda x: N, default=N); D[S]; D.get(S, N); S.find(S); S.count(S); L.index(N);
        L.count(A); any(N for x in L); all(L); S.startswith((S, S)); S.isdigit(); S.rfind(S);
        isinstance(A, (int, str)); (set(L) <= set(L)); (D.keys() == set(S)); (N if A else N);
        next((x for x in L if N), N); (N in range(N)); ((S, N) in D.items())""",
    "S": """(S + S); (S * N); S[N]; S[N:N]; S[::N]; str(A); repr(A); S.upper(); S.title();
        S.strip(); S.lstrip(S); S.replace(S, S); S.replace(S, S, N); S.join(S); S.zfill(N);
        S.center(N); S.removeprefix(S); S.join(map(str, L)); ('%s|%5r' % (A, A)); ('%.1f%%' % N);
        ('%(a)d' % D); (S % A); '{}{k!r:>4}'.format(A, k=A); '{1:{0}}'.format(N, A); (S or S);
        format(N, '+.2f'); f"{x:{x}}{s!r}{xs}"; hex(N); min(S, S); (S and S)""",
    "L": """[N, N]; [*L, A]; (L + L); (N * L); L[N:]; L[N:N:N]; sorted(L); list(range(N, N));
        sorted(L, key=lambda x: N, reverse=True); list(reversed(L)); [A for x in L if N];
        [N for x in L for c in S if A if A]; [[N for s in S] for x in L]; S.split(); S.split(S);
        S.rsplit(S, N); list(S.partition(S)); list(zip(L, S)); list(enumerate(L, N));
        list(divmod(N, N)); list(filter(lambda x: N, L)); list(D.values()); list(D.items());
        sorted(set(L) - {N}); sorted({N for x in L} | set(L)); sum([L, L], L); list(A)""",
    "D": """{S: A}; {**D, S: N}; (D | D); dict(D, k=A); dict(zip(S, L)); {s: N for s in S};
        {s: A for s, x in D.items()}""",
}


@st.composite
def expressions(draw, kind="A", depth=3):
    # Now and then a hole gets the wrong type, so that failures are compared too.
    if kind == "A" or draw(st.integers(0, 19)) == 7:
        kind = draw(st.sampled_from("NSLD"))
    if depth == 0 or (depth < 3 and draw(st.booleans())):
        return f"({draw(st.sampled_from(LEAVES[kind]))})"
    form = draw(st.sampled_from(FORMS[kind].split(";"))).strip()
    return "".join(
        draw(expressions(letter, depth - 1))
        if letter in "NSLDA" and not form.startswith("None", at)
        else letter
        for at, letter in enumerate(form)
    )


@settings(max_examples=800)
@example("''.startswith(('', 1))")
@example("'a'.rsplit('b', -0.5)")
@given(expressions())
def test_an_expression_means_what_it_means_in_python(source):
    try:
        with warnings.catch_warnings(action="ignore"):
            expected = json.dumps(eval(source, dict(NAMES)), allow_nan=False)
    except (TypeError, ValueError, LookupError, ArithmeticError, AttributeError):
        expected = None
    expression = compile_expression(source)
    try:
        actual = json.dumps(expression.evaluate(NAMES))
    except ExpressionError:
        actual = None
    assert actual == expected

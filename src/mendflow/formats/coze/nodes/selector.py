"""The selector, whose conditions hold or fail on null where Python's would be an error."""

from mendflow.formats.coze.translation import Site
from mendflow.formats.coze.values import NULL, Value, grouped
from mendflow.formats.foreign_json import mapping, records
from mendflow.model.base import Json

ANY, ALL = 1, 2
EQUAL, UNEQUAL, CONTAINS, LACKS, EMPTY, NOT_EMPTY, IS_TRUE, IS_FALSE = 1, 2, 7, 8, 9, 10, 11, 12
LENGTHS = {3: ">", 4: ">=", 5: "<", 6: "<="}
ORDERS = {13: ">", 14: ">=", 15: "<", 16: "<="}
UNARY = (EMPTY, NOT_EMPTY, IS_TRUE, IS_FALSE)
OPERATORS = range(1, 17)
# Coze measures a text in the bytes of its UTF-8.
_BYTES = r"sum(1 + (c > '\x7f') + (c > '\u07ff') + (c > '\uffff') for c in {})"


def selector(site: Site) -> None:
    branches = [mapping(one).get("condition") for one in records(site.node.inputs.get("branches"))]
    cases = {f"case_{n}": _condition(site, mapping(one)) for n, one in enumerate(branches, 1)}
    if len(cases) + 1 != len(site.node.choices) or not cases:
        site.fault("it has a branch with no condition")
        return
    site.put({"kind": "switch", "cases": cases})
    edges = (f"{site.built.id}.{case}" for case in (*cases, "else"))
    site.built.edges = dict(zip(site.node.choices, edges, strict=True))


def _condition(site: Site, condition: dict[str, Json]) -> str:
    clauses = [clause_of(site, one) for one in records(condition.get("conditions"))]
    if len(clauses) == 1:
        return clauses[0]
    if not clauses:
        site.fault("it has a branch with no condition")
    word = " or " if str(condition.get("logic")) == str(ANY) else " and "
    return word.join(f"({one})" if " and " in one or " or " in one else one for one in clauses)


def clause_of(site: Site, written: dict[str, Json]) -> str:
    operator = next((n for n in OPERATORS if str(n) == str(written.get("operator"))), None)
    if operator is None:
        return site.fault(f"a condition has the unknown operator {written.get('operator')!r}").code
    left = site.value(mapping(written.get("left")).get("input"), "a condition")
    if operator in UNARY:
        return clause(operator, left, NULL)
    return clause(
        operator, left, site.value(mapping(written.get("right")).get("input"), "a condition")
    )


def clause(operator: int, left: Value, right: Value) -> str:
    a, b = left.atom, right.atom
    if operator in (EQUAL, UNEQUAL):
        return f"{a} {'==' if operator == EQUAL else '!='} {b}"
    if operator in (EMPTY, NOT_EMPTY) and left.shape == "string":
        return f"{a} {'in' if operator == EMPTY else 'not in'} (None, '', 'None')"
    if operator in UNARY:
        return f"not {a}" if operator in (EMPTY, IS_FALSE) else f"bool({a})"
    if operator in LENGTHS:
        is_text = left.shape == "string"
        whole = left.otherwise("" if is_text else []).code
        length = _BYTES.format(grouped(whole)) if is_text else f"len({whole})"
        return f"{length} {LENGTHS[operator]} {right.otherwise(0).atom}"
    if operator in (CONTAINS, LACKS):
        part = right.filled().atom if left.shape == "string" else b
        test = f"{part} {'in' if operator == CONTAINS else 'not in'} {a}"
        return f"{a} is not None and {test}" if left.may_be_null else test
    # Null is less than any number.
    sign = ORDERS[operator]
    if right.may_be_null:
        return f"({a} is not None, {a} or 0) {sign} ({b} is not None, {b} or 0)"
    guard = f"{a} is not None and " if ">" in sign else f"{a} is None or "
    return f"{guard if left.may_be_null else ''}{a} {sign} {b}"

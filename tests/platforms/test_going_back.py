"""Edits go back into the platform's nodes, or are refused by name."""

from copy import deepcopy

import pytest

from benchmarks.faults.imported import (
    coze_points,
    coze_weather,
    dify_helpdesk,
    dify_postage,
    n8n_inbox,
    n8n_reorder,
)
from mendflow.formats.platforms import InexpressibleError, steps_in
from mendflow.formats.platforms.files import import_document
from mendflow.model.patch import changed_leaves, value_at
from tests.support.platforms import n8n


def edited(imported, place, old, new):
    """With `old` None the value is set; otherwise that part of its text is replaced."""
    data = deepcopy(imported.data)
    step_id, *path, key = place.split(".")
    holder = data if step_id == "" else {name: step for name, step, _ in steps_in(data)}[step_id]
    for name in path:
        holder = holder.setdefault(name, {})
    assert old is None or old in holder[key]
    holder[key] = new if old is None else holder[key].replace(old, new)
    return data


EDITS = [
    (dify_postage, "read.code", '"total"]', '"sum"]', ['order["sum"]']),
    (dify_postage, "large.cases.if", ">= 50", "> 60", [">", "60"]),
    (dify_postage, "fee.with.kilos", "kilos", "total", ["total"]),
    (dify_postage, "paid.template", "euros", "EUR", ["EUR"]),
    (dify_postage, "fetch.url", "orders/", "v2/orders/", ["v2/orders/{{#start.order#}}"]),
    (dify_postage, "fetch.query.id", None, "${{ inputs.order }}", ["id:{{#start.order#}}"]),
    (dify_postage, "fee.retry", None, {"attempts": 3}, [True, 2, 500]),
    (
        dify_helpdesk,
        "team.prompt",
        "one word",
        "one word for ${{ inputs.customer }}",
        ["word for {{#start.customer#}}"],
    ),
    (dify_helpdesk, "team.model", None, "anthropic/large", ["anthropic", "large"]),
    (dify_helpdesk, "team.params.temperature", None, 0, [0]),
    (dify_helpdesk, "account.with.customer", "customer", "message", ["{{#start.message#}}"]),
    (dify_helpdesk, ".outputs.team", None, "${{ inputs.message }}", ["start", "message"]),
    (n8n_reorder, "total.code", "line.missing", "line.count", ["sum + line.count"]),
    (
        n8n_reorder,
        "missing.code",
        "25 - $json.count",
        "30 - $json.left",
        ["={{ 30 - $json.left }}"],
    ),
    (n8n_reorder, "low.code", '"lt"', '"lte"', ["lte"]),
    (
        n8n_reorder,
        "stock_call.url",
        "get('depot')",
        "get('site')",
        ["=https://depot.example/stock/{{ $json.body?.site }}"],
    ),
    (n8n_reorder, "stock_call.retry", None, {"attempts": 4}, [True, 4, 500]),
    (n8n_inbox, "kind_call.prompt", "one word", "a word", ["a word.\n{{ $json.body.message }}"]),
    (n8n_inbox, "kind_call.model", None, "openai/large", ["large"]),
    (n8n_inbox, "kind_call.params.max_tokens", None, 50, [50]),
    (
        n8n_inbox,
        "contact_call.with.contact",
        "customer",
        "user",
        ["={{ $('Webhook').item.json.body?.user }}"],
    ),
    (coze_points, "points.code", ">= 3", ">= 5", ["years >= 5"]),
    (coze_points, "points.with.years", "'years'", "'spent'", ["float", "spent"]),
    (coze_weather, "cold.cases.case_1", "< 3", "< 1", [1]),
    (coze_weather, "calm.value", "No frost", "Mild", ["Mild near {{place}}."]),
]


@pytest.mark.parametrize(
    ("subject", "place", "old", "new", "written"), EDITS, ids=[one[1] for one in EDITS]
)
def test_an_edit_changes_one_node_and_only_what_it_must(subject, place, old, new, written):
    imported = import_document(subject.document)
    document, left = imported.written_back(edited(imported, place, old, new))
    changes = list(changed_leaves(subject.document, document))
    assert not left
    assert len({path[: path.index("nodes") + 2] for path, _, _ in changes}) == 1
    assert len(changes) == len(written), changes
    for (_, _, value), wanted in zip(changes, written, strict=True):
        assert wanted in value if isinstance(wanted, str) else wanted == value


@pytest.mark.parametrize(
    ("subject", "place", "new", "why"),
    [
        (
            dify_postage,
            "fee.with.kilos",
            "${{ steps.read.kilos * 2 }}",
            "compute it in a code node",
        ),
        (
            dify_postage,
            "read.with.body",
            "${{ steps.fee.fee }}",
            "no variable that this node can read",
        ),
        (dify_postage, "large.cases.if", "steps.read.total % 2 == 0", "no comparison"),
        (dify_postage, "fetch.reshape", "${{ output }}", "Dify has no setting"),
        (n8n_reorder, "low.code", "function main() { return []; }", "no longer one call"),
        (n8n_reorder, "stock_call.url", "${{ sorted(item.json)[0] }}", "no counterpart"),
        (n8n_inbox, "kind_call.model", "anthropic/large", "another provider"),
        (coze_points, "points.code", "def main(): pass", "lines around"),
    ],
)
def test_an_edit_that_the_platform_cannot_express_is_refused_by_name(subject, place, new, why):
    imported = import_document(subject.document)
    with pytest.raises(InexpressibleError, match=rf"steps\.{place}: .*{why}"):
        imported.written_back(edited(imported, place, None, new))


def test_a_computed_expression_goes_back_to_where_it_stood():
    request = n8n.node(
        "httpRequest", 4.2, url="=https://a.example/{{ $json.id.trim() }}?n={{$json.n}}"
    )
    imported = import_document(n8n.file({"Start": n8n.node("manualTrigger"), "Get": request}))
    document, _ = imported.written_back(edited(imported, "get_values.code", ".id.", ".key."))
    assert (
        value_at(document, ("nodes", 1, "parameters", "url"))
        == "=https://a.example/{{ $json.key.trim() }}?n={{ $json.n }}"
    )


def test_reading_another_step_moves_the_link():
    imported = import_document(n8n_reorder.document)
    document, _ = imported.written_back(edited(imported, "missing.with.input", "low", "products"))
    assert document["connections"]["Low"]["main"] == [[]]
    assert [end["node"] for end in document["connections"]["Products"]["main"][0]] == [
        "Low",
        "Missing",
    ]

"""The dashboard of a real system, in Chromium. Every tab also fails on a console error."""

import csv
import json
import re
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from mendflow.model.identity import span_id
from mendflow_services.monitor.dashboard import PAGES
from mendflow_services.monitor.dashboard.pages.sql import EXAMPLES
from tests.dashboard.shop import TICKETS, Shop, send_trace
from tests.support.cluster import eventually
from tests.support.mocks import Response, chat_error

MARKUP = "</pre></textarea></title>\"'><img src=x class=planted onerror=alert(1)><b class=planted>"
ASK = """
name: ask
heal: "off"
inputs: {what: {type: string}}
steps:
  review: {kind: approval, ask: "Allow ${{ inputs.what }}?"}
outputs: {decision: "${{ steps.review }}"}
"""


@pytest.fixture(scope="module")
def shop(cluster, server):
    return Shop(cluster, server)


def press(page, name, *, confirm=False):
    page.get_by_role("button", name=name, exact=True).click()
    if confirm:
        page.get_by_role("button", name="Confirm").click()


def await_run(cluster, run, status):
    query = f"SELECT run FROM runs WHERE run = '{run}' AND status = '{status}'"
    eventually(lambda: cluster.client.sql(query), every=0.2)
    return f"/runs/{run}"


def ask(cluster, task, what="this"):
    cluster.deploy(ASK)
    cluster.client.submit("ask", {"what": what}, id=task)
    return await_run(cluster, f"ask.{task}.1", "waiting")


def test_a_person_walks_from_a_failed_run_to_its_repair_and_sees_the_run_healed(page, reader, shop):
    shop.open()
    shop.serve(TICKETS * 2, "succeeded")
    shop.has_changed = True
    task, _ = shop.serve(TICKETS[:2], "failed")
    incident = shop.proposed_repair(2)
    paid = len(shop.server.sent("POST", "/refunds"))

    page.goto("/runs?workflow=refund-desk")
    page.get_by_label("Any status").select_option("failed")
    expect(page).to_have_url(re.compile(r"/runs\?workflow=refund-desk&status=failed$"))
    expect(page.locator("tbody tr")).to_have_count(2)
    page.get_by_role("link", name=task).click()
    expect(page.locator(".box.failed")).to_contain_text("receipt")
    page.locator(".box", has_text="triage").click()
    expect(page.locator("#detail")).to_contain_text(f"What does the customer want? {TICKETS[0]}")
    expect(page.locator("#detail")).to_contain_text(re.compile(r"Cost\s*\$0\.0000\d"))

    page.get_by_role("link", name="See the fix").click()
    expect(page.locator("h1")).to_contain_text("Interface mismatch")
    expect(page.locator(".box.blamed")).to_contain_text("%")
    expect(page.locator("#evidence")).to_contain_text("total")
    expect(page.locator(".diff .added").first).to_contain_text("payment")
    reader.goto(f"/incidents/{incident}")
    expect(reader.locator(".diff")).to_be_visible()
    assert reader.locator("main button").count() == 0

    press(page, "Reject")
    expect(page.locator("#repair")).to_contain_text("is withdrawn")
    press(page, "Promote version 2", confirm=True)
    expect(page.locator("h1")).to_contain_text("resolved")
    page.locator("#runs").get_by_role("link", name=task).click()
    expect(page.locator("#summary")).to_contain_text("Healed by")
    page.get_by_role("link", name=f"refund-desk.{task}.2").click()
    expect(page.locator("h1")).to_contain_text("succeeded")
    expect(page.locator(".box", has_text="refund")).to_contain_text("reused")
    assert len(shop.server.sent("POST", "/refunds")) == paid

    page.goto(f"/incidents/{incident}")
    press(page, "Roll back", confirm=True)
    expect(page.locator("#repair")).to_contain_text("is withdrawn")
    assert [one["live"] for one in shop.client.versions("refund-desk")] == [True, False]


def test_markup_stays_text_on_every_page_and_each_fits_a_phone(page, cluster, server):
    server.chat(chat_error(503, MARKUP), MARKUP)
    text = json.dumps(MARKUP)
    cluster.deploy(f"""
        name: marked
        goal: {text}
        heal: "off"
        inputs: {{text: {{type: string}}}}
        steps:
          echo: {{kind: llm, model: openai/unpriced, prompt: "${{{{ inputs.text }}}}"}}
          parse: {{kind: set, value: "${{{{ int(steps.echo) }}}}"}}
    """)
    run = cluster.client.run("marked", {"text": MARKUP}, id="one").run
    token = cluster.env["MENDFLOW_TOKEN"]
    trace = send_trace(cluster.origin, service=MARKUP, question=MARKUP, error=MARKUP, token=token)
    ask(cluster, "marked", MARKUP)
    (incident,) = eventually(lambda: cluster.client.incidents("marked"))
    names = {"run": run, "trace": trace, "workflow": "marked", "incident": incident["id"]}
    showing = [
        f"/runs/{run}?span={span_id(run, 'echo')}",
        f"/traces/{trace}?span={2:016x}",
        f"/sql?q={quote(f'SELECT $${MARKUP}$$')}",
        *("/approvals", "/traces", "/workflows/marked"),
    ]
    others = {one.format(**names) for one in PAGES} | {f"/runs?q={quote(MARKUP)}"}

    page.set_viewport_size({"width": 390, "height": 800})
    for address in sorted({*showing, *others}):
        assert page.goto(address).ok, address
        assert page.locator(".planted").count() == 0, address
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, address
        if address in showing:
            assert MARKUP in page.locator("main").text_content(), address

    page.goto(showing[0])
    expect(page.locator(".attempts li")).to_contain_text([MARKUP, "succeeded"])
    for part in ("#summary", "#detail"):
        expect(page.locator(part)).to_contain_text(re.compile(r"Cost\s*unknown"))


def test_an_approval_is_given_with_a_note_and_a_late_rejection_is_refused(page, reader, cluster):
    address = ask(cluster, "first")
    reader.goto(address)
    expect(reader.locator("#summary")).to_contain_text("Allow this?")
    assert reader.locator("main button").count() == 0
    form = {"action": "cancel", "workflow": "ask", "id": "first"}
    assert reader.request.post("/actions/task", data=form).status == 403

    page.goto(address)
    page.get_by_label("Note").fill("within budget")
    page.get_by_label("Note").press("Enter")
    press(page, "Approve")
    expect(page.locator("h1")).to_contain_text("succeeded")
    outputs = cluster.client.wait("ask", "first").outputs
    assert outputs == {"decision": {"approved": True, "note": "within budget"}}

    page.goto(ask(cluster, "second"))
    press(page, "Live")
    cluster.client.approve("ask", "second", "review")
    press(page, "Reject")
    expect(page.get_by_role("status")).to_contain_text("Refused: review was already approved")


def test_a_run_appears_without_a_reload_and_is_cancelled_from_the_keyboard(page, cluster):
    page.goto("/")
    page.keyboard.type("gr")
    page.wait_for_url("/runs")
    page.keyboard.type("/UNHEARD of\n")
    expect(page.locator("#runs")).to_contain_text("No run matches")
    ask(cluster, "late", "something unheard of")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.keyboard.type("j\n")
    page.wait_for_url("/runs/ask.late.1")
    press(page, "Cancel", confirm=True)
    expect(page.locator("h1")).to_contain_text("cancelled")


def test_a_failed_run_is_retried_and_its_answer_corrected(page, cluster, server):
    server.on("GET", "/stock", Response(status=403), {"left": 3})
    cluster.deploy(f"""
        name: stock
        heal: "off"
        steps: {{look: {{kind: http, url: "{server.url}/stock"}}}}
        outputs: {{left: "${{{{ steps.look.body.left }}}}"}}
    """)
    page.goto(await_run(cluster, cluster.client.run("stock", id="one").run, "failed"))
    press(page, "Retry")
    expect(page.locator("#summary")).to_contain_text("Healed by")
    page.get_by_role("link", name="stock.one.2").click()
    page.get_by_text("Give feedback").click()
    page.locator("textarea").fill("{left: 4}")
    press(page, "Send feedback")
    expect(page.get_by_role("status")).to_contain_text("Refused: that is not JSON")
    page.locator("textarea").fill('{"left": 4}')
    press(page, "Send feedback")
    expect(page.locator("#task")).to_contain_text(re.compile(r'Feedback\s*{\s*"left": 4'))


def test_an_effect_in_doubt_is_settled_and_not_sent_again(page, cluster, server):
    server.on("POST", "/pay", Response(hang_up=True))
    cluster.deploy(f"""
        name: pay
        steps: {{pay: {{kind: http, method: POST, url: "{server.url}/pay"}}}}
        outputs: {{receipt: "${{{{ steps.pay.body }}}}"}}
    """)
    page.goto(await_run(cluster, cluster.client.run("pay", id="one").run, "failed"))
    page.locator("#summary textarea").fill('{"status": 200, "headers": {}, "body": "r-7"}')
    press(page, "It happened: go on", confirm=True)
    expect(page.locator("#summary")).to_contain_text("Healed by")
    assert cluster.client.result("pay", "one").outputs == {"receipt": "r-7"}
    assert len(server.sent("POST", "/pay")) == 1


def test_a_large_map_shows_its_failure_at_once_and_every_item_by_pages(page, cluster):
    cluster.deploy("""
        name: many
        heal: "off"
        steps:
          items:
            kind: map
            over: ${{ range(150) }}
            on_item_error: keep
            steps: {share: {kind: set, value: "${{ 1 / (item - 140) }}"}}
    """)
    page.goto(await_run(cluster, cluster.client.run("many").run, "succeeded"))
    expect(page.locator(".box.failed")).to_contain_text("1 failed of 150")
    expect(page.locator(".span.failed")).to_contain_text("items[140].share")
    page.get_by_role("link", name="137 more").click()
    expect(page.get_by_role("link", name="Back to all spans")).to_be_visible()
    seen = page.locator(".span .clip").all_inner_texts()
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".pager")).to_contain_text("Page 2")
    seen += page.locator(".span .clip").all_inner_texts()
    assert len(set(re.findall(r"items\[\d+\]", " ".join(seen)))) == 150


def test_pages_of_runs_neither_skip_nor_repeat_one_as_more_arrive(page, cluster):
    cluster.deploy("name: tiny\nsteps: {one: {kind: set, value: 1}}")
    tasks = [cluster.client.submit("tiny", id=f"t{number}") for number in range(55)]
    await_run(cluster, f"tiny.{cluster.client.wait('tiny', tasks[-1]).id}.1", "succeeded")
    eventually(lambda: len(cluster.client.sql("FROM runs WHERE workflow = 'tiny'")) == 55)
    page.goto("/runs?workflow=tiny")
    press(page, "Live")
    seen = page.locator("[data-row]").all_inner_texts()
    await_run(cluster, cluster.client.run("tiny").run, "succeeded")
    page.get_by_role("link", name="Older").click()
    page.wait_for_url(re.compile("before="))
    assert sorted(seen + page.locator("[data-row]").all_inner_texts()) == sorted(tasks)


def test_pages_of_traces_show_each_once(page, cluster):
    token = cluster.env["MENDFLOW_TOKEN"]
    sent = [
        send_trace(cluster.origin, service="paged", question="?", token=token) for _ in range(53)
    ]
    query = "SELECT DISTINCT trace_id FROM spans WHERE service = 'paged'"
    eventually(lambda: len(cluster.client.sql(query)) == len(sent))
    links = "rows => rows.map(row => row.pathname.split('/')[2])"
    page.goto("/traces?q=Paged")
    seen = page.locator("[data-row]").evaluate_all(links)
    page.get_by_role("link", name="Older").click()
    page.wait_for_url(re.compile("before="))
    assert seen + page.locator("[data-row]").evaluate_all(links) == sent[::-1]


def test_a_specification_is_muted_and_pinned_and_a_stale_rollback_refused(page, cluster):
    cluster.deploy("""
        name: pinned
        steps:
          one: {kind: set, value: {total: 1}}
          two: {kind: set, value: "${{ steps.one.total }}"}
    """)
    page.goto("/workflows/pinned/specifications")
    row = page.locator("tr", has_text="'total' in output")
    press(row, "Mute")
    press(row, "Unmute")
    press(row, "Pin")
    press(page, "Confirm")
    expect(page.locator("h1")).to_contain_text("version 2 is live")
    page.get_by_role("link", name="Versions").click()
    expect(page.locator(".diff")).to_contain_text("'total' in output")
    press(page, "Live")
    cluster.deploy("name: pinned\nsteps: {one: {kind: set, value: 1}}")
    press(page, "Roll back", confirm=True)
    expect(page.get_by_role("status")).to_contain_text("would now undo version 3, not 2")


def test_each_example_of_the_console_gives_a_table(reader):
    for query in EXAMPLES.values():
        assert 'class="answer"' in reader.request.get("/sql", params={"q": query}).text(), query


def test_the_console_refuses_a_write_and_downloads_no_formula(reader):
    reader.goto("/sql")
    reader.get_by_label("Query").fill("DELETE FROM runs")
    press(reader, "Run")
    expect(reader.get_by_role("alert")).to_contain_text("read-only")
    reader.get_by_label("Query").fill("""SELECT '=1+1' AS "@a", -2 AS b, ' +é' AS c""")
    reader.get_by_label("Query").press("Control+Enter")
    with reader.expect_download() as download:
        reader.get_by_role("link", name="Download CSV").click()
    lines = download.value.path().read_text("utf-8-sig").splitlines()
    assert list(csv.reader(lines)) == [["'@a", "b", "c"], ["'=1+1", "-2", "' +é"]]


def test_the_theme_follows_the_system_until_it_is_switched(page):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    page.goto("/sql")
    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    press(page, "Switch between light and dark")
    page.reload()
    assert background() == light


@pytest.mark.parametrize(
    ("address", "status"),
    [
        *((f"/{kind}/no such.*", 404) for kind in ("runs", "incidents", "workflows", "traces")),
        ("/runs/a.b.1", 404),
        ("/runs?status=odd", 422),
        ("/runs?before=1", 422),
        ("/incidents?page=0", 422),
        ("/sql.csv?q=", 422),
    ],
)
def test_a_wrong_address_gets_a_page_that_says_so(cluster, browser, address, status):
    bearer = {"Authorization": f"Bearer {cluster.env['MENDFLOW_READ_TOKEN']}"}
    with browser.new_context(base_url=cluster.origin, extra_http_headers=bearer) as context:
        answer = context.request.get(address)
        assert (answer.status, "Go back</a>" in answer.text()) == (status, True)


def test_an_experiment_shows_its_card_and_an_ailing_agent_is_refreshed(page, cluster, server):
    server.chat(MARKUP)
    cluster.deploy(f"""
name: idle
goal: {json.dumps(MARKUP)}
heal: "off"
inputs: {{n: {{type: integer}}}}
steps:
  muse: {{kind: llm, model: openai/any, prompt: {json.dumps(MARKUP)}}}
outputs: {{share: "${{{{ 6 / inputs.n }}}}"}}
""")
    for number in (1, 2, 3, 0):
        cluster.client.submit("idle", {"n": number}, id=f"n{number}")
        await_run(cluster, f"idle.n{number}.1", "succeeded" if number else "failed")
    page.goto("/agents")
    row = page.locator("tr", has_text="idle")
    expect(row).to_contain_text("ailing")
    row.get_by_role("button", name="Refresh").click()
    expect(row).not_to_contain_text("ailing")

    cluster.client.start_experiment("idle")
    page.goto("/experiments?workflow=idle")
    page.get_by_role("link", name="idle, version 1").click()
    expect(page.locator(".callout")).to_contain_text("Improved")
    expect(page.locator(".scatter circle")).to_have_count(2)
    expect(page.locator(".diff")).to_contain_text("class=planted")
    assert page.locator(".planted").count() == 0

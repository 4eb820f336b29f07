"""The nodes that steer a run: batches, waits, responses and sub-workflows."""

from collections.abc import Callable

from mendflow.formats.foreign_json import mapping
from mendflow.formats.n8n.javascript import is_expression
from mendflow.formats.n8n.site import Site, as_item
from mendflow.formats.n8n.surroundings import batch_size
from mendflow.formats.n8n.translation import joined
from mendflow.formats.platforms import UnsupportedError, slug
from mendflow.model.base import Json
from mendflow.model.expressions import marked

_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400}


def pass_through(site: Site) -> None:
    if site.node in site.translation.roots:
        site.translation.inputs.setdefault("items", {"type": "array", "default": [{}]})
        site.pass_on("[{'json': one} for one in inputs.items or [{}]]")
        return
    site.pass_on(joined(site.links(0)) if site.node.is_disabled else site.input)
    if site.node.type == "executionData" and not site.node.is_disabled:
        site.built.differs("it saves nothing to search by; `mendflow sql` searches every value")


def batches(site: Site) -> None:
    node, size = site.node, batch_size(site.node)
    if not str(node.get("batchSize", 1)).strip("={} ").isdecimal():
        raise UnsupportedError("the size of its batches is an expression")
    if node.is_disabled:
        raise UnsupportedError("it is switched off, so its loop would never end")
    if site.translation.loop_led_by(node):
        site.pass_on(f"{site.input}[index * {size}:(index + 1) * {size}]")
    elif site.loops:
        raise UnsupportedError("it stands in a loop that does not begin with it")
    else:
        site.pass_on(f"{site.input}[:{size}]")
    if node.get("options.reset"):
        site.built.differs("it starts afresh whenever it is reached from outside, and only then")


def wait(site: Site) -> None:
    node = site.node
    resume = node.get("resume", "timeInterval")
    if resume in ("webhook", "form"):
        _wait_for_event(site, "{'body': %s}" if resume == "webhook" else "%s")
        return
    if resume == "specificTime":
        call: Json = {"kind": "wait", "until": site.text("dateTime")}
    else:
        amount = node.get("amount", 1 if node.version < 1.1 else 5)
        unit = _SECONDS[node.get("unit", "hours" if node.version < 1.1 else "seconds")]
        computed = is_expression(amount) and f"float({site.computed(amount, 'amount')}) * {unit}"
        call = {"kind": "wait", "seconds": marked(computed) if computed else float(amount) * unit}
    site.for_each_item(call, site.input, lambda logged: None, once=True)


def _wait_for_event(site: Site, shape: str) -> None:
    def data(logged: Json) -> Json:
        return logged.values[0] if shape == "%s" else mapping(logged.values[0]).get("body")

    site.built.differs(f"it waits for the event {site.built.id}, which brings the data")
    call = {"kind": "wait", "event": site.built.id}
    site.for_each_item(call, as_item(shape % site.call), data, once=True)


def form(site: Site) -> None:
    if site.node.get("operation") != "completion":
        _wait_for_event(site, "%s")
        return
    shown = {"title": site.text("completionTitle"), "message": site.text("completionMessage")}
    _respond_with(site, shown)


def respond(site: Site) -> None:
    node = site.node
    bodies: dict[str, Callable[[], Json]] = {
        "allIncomingItems": lambda: marked(f"[one.json for one in {site.input}]"),
        "firstIncomingItem": lambda: marked("item.json"),
        "json": lambda: site.value("responseBody", ""),
        "text": lambda: site.text("responseBody"),
        "redirect": lambda: site.text("redirectURL"),
    }
    body = bodies.get(node.get("respondWith", "firstIncomingItem"), lambda: None)()
    _respond_with(site, {"status": site.value("options.responseCode", 200), "body": body})


def _respond_with(site: Site, response: Json) -> None:
    site.for_each_item({"kind": "set", "value": response}, site.input, None, once=True)
    site.built.differs(f"nobody is answered here: the response is the value of {site.built.call}")


def sub_workflow(site: Site) -> None:
    node, translation = site.node, site.translation
    if node.get("source", "database") != "database":
        raise UnsupportedError("it reads the workflow to run from a file, a URL or a parameter")
    chosen = node.get("workflowId", "")
    key = str(mapping(chosen).get("value", chosen))
    if "$workflow.id" in key or key == translation.document.get("id"):
        name = translation.name
    elif is_expression(key) and "{{" in key:
        raise UnsupportedError("the workflow to run is chosen by an expression")
    else:
        name = slug(str(mapping(chosen).get("cachedResultName") or f"workflow {key}"))
    is_once = node.get("mode", "once") == "once"
    json, source = "item.json", site.input
    if fields := node.get("workflowInputs.value"):
        json, source = site.computed(fields, "inputs"), f"steps.{site.values_step}"
    items = f"[{json} for item in {source}]" if is_once else f"[{json}]"
    call = {"kind": "call", "workflow": name, "with": {"items": marked(items)}}
    last = f"([[]] + [some for some in {site.call}.values() if some])[-1]"
    results = f"[{{**item, 'json': one}} for one in {last}]"
    site.for_each_item(call, results, lambda logged: {"last": logged.values}, once=is_once)
    if node.get("options.waitForSubWorkflow") is False:
        site.built.differs("it waits for the other workflow, and gives its items")

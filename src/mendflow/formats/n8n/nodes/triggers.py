"""The nodes at which a run begins. What they would have received is the workflow's inputs."""

from collections.abc import Iterator

from mendflow.formats.foreign_json import mapping, sequence
from mendflow.formats.n8n.canvas import Node
from mendflow.formats.n8n.nodes.computing import library_step
from mendflow.formats.n8n.site import Site
from mendflow.formats.platforms import key_of
from mendflow.model.base import Json
from mendflow.model.expressions import marked
from mendflow.model.validation.declarations import timing_problems
from mendflow.model.workflow import Schedule

_BY_HAND = ("manualTrigger", "start")
_TIMED = ("scheduleTrigger", "cron", "interval")
_ITEMS = {
    "type": "array",
    "items": {"type": "object"},
    "default": [],
    "description": "The trigger's items. If there are any, the other inputs are not read.",
}
_MAPPING = {"type": "object", "default": {}}
_TEXT = {"type": "string", "default": ""}
_FIELDS: dict[str, dict[str, Json]] = {
    "webhook": {
        "body": {"default": {}},
        "query": _MAPPING,
        "params": _MAPPING,
        "headers": _MAPPING,
    },
    "ai.chatTrigger": {"chatInput": _TEXT, "sessionId": _TEXT},
    "ai.manualChatTrigger": {"chatInput": _TEXT, "sessionId": _TEXT},
}


def roots_among(nodes: dict[str, Node]) -> list[Node]:
    """The triggers, the one that a task starts by default first."""
    triggers = [node for node in nodes.values() if node.is_trigger and not node.incoming]
    for wanted in (
        [node for node in triggers if node.outgoing and not node.is_disabled],
        [node for node in triggers if node.outgoing],
    ):
        if wanted:
            return sorted(wanted, key=lambda node: node.type not in _BY_HAND)
    parts = {part for node in nodes.values() for part in node.with_parts()[1:]}
    loose = [node for node in nodes.values() if not node.incoming and node not in parts]
    loose = [node for node in loose if not node.is_trigger]
    if not loose:
        return triggers[:1]
    # With no trigger, its author ran it by hand from its first nodes.
    start = Node({"name": "Start", "type": "n8n-nodes-base.manualTrigger"})
    for node in loose:
        start.link_to(node)
    return [start]


def if_chosen(site: Site, items: str) -> str:
    names = [root.name for root in site.translation.roots]
    choice = {"enum": names, "default": names[0], "description": "Where the run begins."}
    site.translation.inputs["trigger"] = choice
    return f"({items} if inputs.trigger == {site.node.name!r} else [])"


def trigger(site: Site) -> None:
    node, inputs = site.node, site.translation.inputs
    fields = {
        name: one for name, one in _fields_of(node).items() if name not in ("items", "trigger")
    }
    inputs |= fields | {"items": _ITEMS}
    usual = ", ".join(f"{name!r}: {key_of('inputs', name)}" for name in fields)
    items = f"[{{'json': one}} for one in inputs.items or [{{{usual}}}]]"
    items = if_chosen(site, items) if len(site.translation.roots) > 1 else items
    if node.type == "scheduleTrigger":
        site.put(library_step(site, {"input": marked(items)}, {}))
    else:
        site.pass_on(items)
    if node.type in _TIMED:
        _schedule(site)
    elif node.type not in (*_BY_HAND, "executeWorkflowTrigger"):
        given = ", ".join(fields) or "items"
        site.built.differs(f"nothing listens here: submit a task with {given} as its inputs")


def _fields_of(node: Node) -> dict[str, Json]:
    if node.type == "formTrigger":
        labels = (mapping(row).get("fieldLabel") for row in node.get("formFields.values", []))
        return {str(label): {"default": None} for label in labels if label}
    if node.type == "executeWorkflowTrigger":
        names = (mapping(row).get("name") for row in node.get("workflowInputs.values", []))
        return {str(name): {"default": None} for name in names if name}
    return _FIELDS.get(node.type, {})


def _schedule(site: Site) -> None:
    translation = site.translation
    chosen = {"inputs": {"trigger": site.node.name}} if len(translation.roots) > 1 else {}
    for cron in _crons(site):
        if any(timing_problems(Schedule(cron=cron, timezone=translation.zone), ())):
            site.built.differs(f"the schedule {cron!r} is left out, as it is no cron expression")
        else:
            translation.schedules.append({"cron": cron, "timezone": translation.zone, **chosen})


def _crons(site: Site) -> Iterator[str]:
    node = site.node
    if node.type == "interval":
        unit = node.get("unit", "seconds")
        yield _cron(site, {"field": unit, f"{unit}Interval": node.get("interval", 1)})
    for rule in node.get("rule.interval", [{}]) if node.type == "scheduleTrigger" else ():
        yield _cron(site, mapping(rule))
    for row in map(mapping, node.get("triggerTimes.item", [])):
        mode = row.get("mode", "everyDay")
        unit = (
            row.get("unit", "hours")
            if mode == "everyX"
            else mode.removeprefix("every").lower() + "s"
        )
        rule = {
            "field": "cronExpression" if mode == "custom" else unit,
            "expression": row.get("cronExpression", "* * * * *"),
            f"{unit}Interval": row.get("value", 2) if mode == "everyX" else 1,
            "triggerAtHour": row.get("hour", 14),
            "triggerAtMinute": row.get("minute", 0),
            "triggerAtDay": [row.get("weekday", 1)],
            "triggerAtDayOfMonth": row.get("dayOfMonth", 1),
        }
        yield _cron(site, rule)


def _cron(site: Site, rule: dict[str, Json]) -> str:
    unit = rule.get("field", "days")
    if unit == "cronExpression":
        return " ".join(str(rule.get("expression", "")).removeprefix("=").split()[-5:])
    every = rule.get(f"{unit}Interval", {"seconds": 30, "minutes": 5}.get(unit, 1))
    each = "*" if every == 1 else f"*/{every}"
    if unit == "seconds" or (every != 1 and unit in ("days", "weeks", "months")):
        site.built.differs(f"a cron expression only comes close to every {every} {unit}")
    time = f"{rule.get('triggerAtMinute', 0)} {rule.get('triggerAtHour', 0)}"
    return {
        "seconds": "* * * * *",
        "minutes": f"{each} * * * *",
        "hours": f"{rule.get('triggerAtMinute', 0)} {each} * * *",
        "days": f"{time} {each} * *",
        "weeks": f"{time} * * {','.join(map(str, sequence(rule.get('triggerAtDay')) or [0]))}",
        "months": f"{time} {rule.get('triggerAtDayOfMonth', 1)} {each} *",
    }[unit]

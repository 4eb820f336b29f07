"""What changed since the last version that worked."""

import re
from collections.abc import Iterator
from dataclasses import replace

from mendflow.diagnosis.fields import Keys, dig, shortened
from mendflow.diagnosis.flow import Flow, Part
from mendflow.diagnosis.inquiry import PLAUSIBLE, STRONG, WEAK, Finding, Inquiry
from mendflow.diagnosis.replay import Replay, WhatIf, edited
from mendflow.diagnosis.suspicion import usual_cause
from mendflow.diagnosis.wording import cause_in
from mendflow.model.base import Json
from mendflow.model.diagnosis import Cause
from mendflow.model.kinds import CODE, MODELS, SERVICES
from mendflow.model.values import preview, same_json
from mendflow.model.workflow import Workflow

_BY_FIELD: dict[str, Cause] = {
    "after": "bad_dependency",
    "workflow": "bad_dependency",
    "schema": "response_format",
    "params": "content_deviation",
    "model": "knowledge_limit",
    "tools": "action_planning",
    "max_turns": "loop_or_deadlock",
    "on_error": "missing_input_check",
    "on_item_error": "missing_input_check",
}
_RUNTIME = (
    "timeout",
    "retry",
    "needs",
    "concurrency",
    "effect",
    "stream",
    "fallbacks",
    "description",
)
_GUARD = re.compile(r"""\.(?:get|strip|lower|upper)\(|first\(|\bNone\b|\b(?:or|else) [0'"\[{]""")
# A change settles where the fault is. Why it is one, other findings often say better.
_WHY = 0.68


def findings(inquiry: Inquiry, flow: Flow, previous: Workflow) -> Iterator[Finding]:
    before = Flow(previous, flow.called)
    removed = before.parts.keys() - flow.parts.keys()
    changed = {
        key
        for key, part in flow.parts.items()
        if key not in before.parts or before.parts[key].settings != part.settings
    }
    # No edit explains why a service that is called just as before answers in another shape.
    locates = not any(
        breach.departure in ("moved", "type")
        and inquiry.kind(breach.key) in SERVICES
        and changed.isdisjoint(flow.behind([breach.key]))
        for breach in inquiry.breaches
    )
    for key, part in flow.parts.items():
        old = before.parts.get(key)
        if old is None:
            if key in inquiry.reach:
                text = f"{inquiry.label(key)} is new since the last good version."
                yield inquiry.finding("diff", key, usual_cause(inquiry, key), WEAK, text)
            continue
        lost = sorted(name for name in _read(old) if before.named(key, name) in removed)
        for place, was, now in _differences(old.settings, part.settings, ()):
            undo = _undoing(old, part, place)
            if lost:
                undo = None
            if not _bears(inquiry, part, place) or (undo and _is_inert(inquiry, flow, undo)):
                continue
            field = ".".join(map(str, place))
            text = f"The {field} of {inquiry.label(key)} was {_excerpt(was, now)} in the last "
            text += f"good version, and is {_excerpt(now, was)} now."
            cause, weight = (
                _cause(inquiry, old, part, place),
                _WHY if inquiry.error.type == "check" else PLAUSIBLE,
            )
            if place == ("model",):
                weight = STRONG
            if lost:
                text += f" The step {lost[0]} was removed."
                cause, weight = "bad_decomposition", 0.96
            shown = {"seen": now, "passing": [shortened(was)]}
            finding = inquiry.finding("diff", key, cause, weight, text, place, **shown)
            yield replace(finding, locates=int(locates), undo=undo)


def _differences(old: Json, new: Json, place: Keys) -> Iterator[tuple[Keys, Json, Json]]:
    if isinstance(old, dict) and isinstance(new, dict):
        if place == ("cases",) and old == new and list(old) != list(new):
            yield place, list(old), list(new)
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), (*place, key))
    elif not same_json(old, new):
        yield place, old, new


def _bears(inquiry: Inquiry, part: Part, place: Keys) -> bool:
    reach = inquiry.reach.get(part.key)
    if part.is_outputs:
        return reach is not None and any(site.place[0] == place[0] for site in reach.sites)
    if place[0] in _RUNTIME:
        return part.key == inquiry.failed_key and cause_in(inquiry.error) is not None
    # An edge that is gone is no longer there to be followed back.
    return reach is not None or place[0] == "after"


def _undoing(old: Part, new: Part, place: Keys) -> WhatIf | None:
    field = str(place[0])
    is_comparable = field in old.settings and (field in new.settings or field == "after")
    if is_comparable and field not in (*_RUNTIME, "kind", "checks", "on_error", "on_item_error"):
        return WhatIf(new.key, (field,), old.settings[field])
    return None


def _is_inert(inquiry: Inquiry, flow: Flow, undo: WhatIf) -> bool:
    """Whether the run would have ended just the same without the change."""
    before = Replay(flow, inquiry.run, None, None).ending()
    after = Replay(flow, inquiry.run, undo, edited(flow.parts[undo.key], undo)).ending()
    is_known = None not in after.goals.values()
    return is_known and before.goals == after.goals and same_json(before.outputs, after.outputs)


def _excerpt(value: Json, other: Json) -> str:
    if isinstance(value, str) and isinstance(other, str) and "\n" in value:
        value = "\n".join(line for line in value.splitlines() if line not in other.splitlines())
    return "not set" if value is None else preview(value, 160)


def _read(part: Part, place: Keys = ()) -> set[str]:
    return {
        str(reference.keys[0])
        for site in part.sites
        for reference in site.expression.references
        if reference.root == "steps" and site.place[: len(place)] == place
    }


def _cause(inquiry: Inquiry, old: Part, new: Part, place: Keys) -> Cause:
    if place[0] in _BY_FIELD and not new.is_outputs:
        return _BY_FIELD[str(place[0])]
    if _read(new, place) - _read(old, place) and _read(old, place) - _read(new, place):
        return "bad_dependency"
    if new.kind in MODELS:
        return "poor_prompt"
    was, now = str(dig(old.settings, place)), str(dig(new.settings, place))
    if new.kind != "switch" and len(_GUARD.findall(was)) > len(_GUARD.findall(now)):
        return "missing_input_check"
    site = next((one for one in new.sites if one.place[: len(place)] == place), None)
    return "code_defect" if new.kind in CODE else usual_cause(inquiry, new.key, site)

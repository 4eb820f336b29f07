"""The nodes that ask a person. Each waits for an event that has its step's name."""

from dataclasses import replace

from mendflow.formats.coze.nodes.code import cast_outputs
from mendflow.formats.coze.nodes.data import settings
from mendflow.formats.coze.nodes.models import chat_step, route
from mendflow.formats.coze.shapes import converted, fields_of, json_schema
from mendflow.formats.coze.translation import Site, Step, declared_fields, pieces_of
from mendflow.formats.coze.values import Value, text_of
from mendflow.formats.foreign_json import mapping, records, sequence
from mendflow.model.expressions import marked

RESPONSE = "USER_RESPONSE"
MOST_OPTIONS = 26
_MATCH = "Give the number of the option that the user's reply means, or -1 if it means none.\n"
_EXTRACT = (
    "Take the `fields` from the user's replies. While a required one is missing, ask for it in "
    "`question`, in the user's language; otherwise leave `question` empty.\nRequired: "
)


def receiver(site: Site) -> None:
    site.put({"kind": "wait", "event": site.built.id})
    cast_outputs(site)
    required = [str(one.get("name")) for one in site.node.outputs if one.get("required")]
    if required:
        site.built.main["checks"] = [f"output.get({name!r}) is not None" for name in required]
    _says_how_to_answer(site, "a mapping of the fields")


def question(site: Site) -> None:
    parameters = site.parameters()
    asked = site.template(site.node.inputs.get("question"), parameters)
    if site.node.inputs.get("answer_type") == "option":
        _choice(site, asked, parameters)
    elif site.node.inputs.get("extra_output"):
        _interview(site, asked, parameters)
    else:
        shown = site.add("question", {"kind": "set", "value": asked})
        value = site.put(_reply(site) | {"after": [shown]})
        site.built.fields[RESPONSE] = replace(value, shape="string")
    _says_how_to_answer(site, "the reply")


def _says_how_to_answer(site: Site, data: str) -> None:
    site.differs(f"it waits for the event {site.built.id}, whose data is {data}")


def _reply(site: Site) -> Step:
    text = marked("cast(output, 'string') or ''")
    return {"kind": "wait", "event": site.built.id, "reshape": text}


def _choice(site: Site, asked: str, parameters: dict[str, Value]) -> None:
    inputs = site.node.inputs
    if inputs.get("option_type") == "dynamic":
        given = site.value(inputs.get("dynamic_option"), "the options").otherwise([])
        listed = marked(f"{given.atom}[:{MOST_OPTIONS}]")
    else:
        names = [mapping(one).get("name") for one in sequence(inputs.get("options"))]
        listed = [site.template(name, parameters) for name in names]  # type: ignore[assignment]
    shown = site.add("question", {"kind": "set", "value": {"question": asked, "options": listed}})
    wait = site.add("reply", _reply(site) | {"after": [shown]})
    options, reply = f"steps.{shown}.options", f"steps.{wait}"
    match = site.add("match", {"kind": "switch", "cases": {"exact": f"{reply} in {options}"}})
    guess = site.add(
        "guess",
        chat_step(site)
        | {
            "after": [f"{match}.else"],
            "system": _MATCH + marked(f"dict(enumerate({options}))"),
            "prompt": marked(reply),
            "schema": {"type": "integer"},
        },
    )
    site.built.steps[match]["after"] = [wait]
    number = f"{options}.index({reply}) if steps.{match} == 'exact' else steps.{guess}"
    chosen = f"{{'optionId': chr(ord('A') + output), 'optionContent': {options}[output]}}"
    other = f"{{'optionId': 'other', 'optionContent': {reply}}}"
    reshape = marked(f"{chosen} if 0 <= output < len({options}) else {other}")
    value = site.put({"kind": "set", "after": [match], "value": marked(number), "reshape": reshape})
    for name in ("optionId", "optionContent"):
        site.built.fields[name] = Value(f"{value.source}.{name}", "string")
    letter = f"{value.source}.optionId"
    if isinstance(listed, str):
        route(site, {"chosen": f"{letter} != 'other'"})
    else:
        letters = [chr(ord("A") + n) for n in range(min(len(listed), MOST_OPTIONS))]
        route(site, {f"option_{one.lower()}": f"{letter} == {one!r}" for one in letters})


def _interview(site: Site, asked: str, parameters: dict[str, Value]) -> None:
    """A model takes fields from the replies, and asks again while it lacks one."""
    inputs = site.node.inputs
    wanted = [one for one in records(site.node.outputs) if one.get("name") != RESPONSE]
    required = ", ".join(str(one.get("name")) for one in wanted if one.get("required"))
    optional = [one | {"required": False} for one in wanted]
    fields = json_schema({"type": "object", "schema": optional}, nullable=True)
    persona = str(settings(inputs.get("llmParam")).get("systemPrompt") or "")
    shown, wait, model = (
        site.translation.ids.new(f"{site.built.id[:36]} {role}")
        for role in ("question", "reply", "fields")
    )
    site.built.inner += [shown, wait, model]
    turn = (
        f"{{'role': 'assistant', 'content': steps.{shown}}}, "
        f"{{'role': 'user', 'content': steps.{wait}}}"
    )
    extraction = chat_step(site) | {
        "system": text_of(
            [_EXTRACT, required, *pieces_of(persona and f"\n\n{persona}", parameters)]
        ),
        "messages": marked(f"state.turns + [{turn}]"),
        "schema": {
            "type": "object",
            "properties": {"fields": fields, "question": {"type": ["string", "null"]}},
        },
    }
    shapes = fields_of(wanted) | {RESPONSE: "string"}
    found = Value(f"{{**output.fields, {RESPONSE!r}: output.turns[-1].content}}")
    value = site.put(
        {
            "kind": "loop",
            "state": {"question": asked, "turns": [], "fields": {}},
            "steps": {
                shown: {"kind": "set", "value": marked("state.question")},
                wait: _reply(site) | {"after": [shown]},
                model: extraction,
            },
            "next": {
                "question": marked(f"steps.{model}.get('question')"),
                "turns": extraction["messages"],
                "fields": marked(f"steps.{model}.get('fields') or {{}}"),
            },
            "until": "not state.question",
            "max": min(max(converted(inputs.get("limit"), "integer") or 3, 1), 100),
            "reshape": found.cast(shapes).written,
        }
    )
    site.built.fields = declared_fields(replace(value, is_whole=True), shapes)
    site.differs("the model is asked in other words than Coze's")

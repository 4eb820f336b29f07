"""The nodes whose prompt Dify writes: the classifier and the parameter extractor."""

import json

from mendflow.formats.dify.nodes.models import (
    Message,
    conversation,
    history,
    model_fields,
    model_outputs,
    seen_files,
)
from mendflow.formats.dify.scope import Draft
from mendflow.formats.dify.values import Pieces, Value, expression_of, kind_of
from mendflow.formats.foreign_json import records
from mendflow.formats.platforms import StepIds, UnsupportedError, key_of, literal
from mendflow.model.base import Json
from mendflow.model.expressions import marked

OWN_PROMPT = "the prompt is mendflow's own, so a model may answer otherwise"
INSTRUCTIONS = "\n\nInstructions:\n"
_CATEGORY = {
    "type": "object",
    "properties": {"category_id": {"type": "string"}, "category_name": {"type": "string"}},
}
# An answer of the wrong shape fails no run in Dify: each parameter falls back to its zero.
_EXTRACT = """\
import json

TYPES = {"string": str, "number": (int, float), "boolean": int, "object": dict}
ZEROS = {"string": "", "number": 0, "boolean": False}


def fitted(value, kind):
    if kind.startswith("array"):
        items = (fitted(one, kind[6:-1]) for one in value) if isinstance(value, list) else ()
        return [one for one in items if one is not None]
    if kind == "number" and isinstance(value, (str, bool)):
        try:
            return float(value) if "." in str(value) else int(value)
        except ValueError:
            return None
    if isinstance(value, TYPES[kind]):
        return bool(value) if kind == "boolean" else value


def first_object(text):
    for start in (at for at, character in enumerate(text) if character == "{"):
        try:
            return json.JSONDecoder().raw_decode(text, start)[0]
        except ValueError:
            pass
    return {}


def main(answer, kinds, options):
    found = first_object(answer)
    values = {name: fitted(found.get(name), kind) for name, kind in kinds.items()}
    wrong = [name for name in kinds if values[name] is None or values[name] != found.get(name)]
    wrong += [name for name in options if values[name] not in options[name]]
    wrong += [name for name in found if name not in kinds]
    reason = "missing, unexpected or of the wrong type: " + ", ".join(wrong) if wrong else None
    values = {name: ZEROS[kinds[name]] if one is None else one for name, one in values.items()}
    return {**values, "__is_success": int(not wrong), "__reason": reason}
"""


def _ask(draft: Draft, task: Pieces, selector: Json) -> dict[str, Json]:
    instruction = draft.pieces(draft.data.get("instruction"))
    system = [*task, INSTRUCTIONS, *instruction] if any(instruction) else task
    value = draft.read(selector)
    query = Value(value.otherwise().string() if value else "''")
    messages = [Message("system", system), Message("user", [query])]
    draft.caveats.append(OWN_PROMPT)
    model = model_fields(draft, draft.data.get("model"))
    return model | conversation(draft, messages, history(draft), seen_files(draft))


def classifier(draft: Draft) -> None:
    classes = records(draft.data.get("classes"))
    if not classes:
        raise UnsupportedError("it has no class, so Dify fails too")
    task: Pieces = [
        "Put the user's message into one of these categories. Answer with a JSON object that "
        "holds the category's category_id and category_name, and nothing else.\n"
    ]
    for one in classes:
        row = {"category_id": str(one.get("id")), "category_name": str(one.get("name"))}
        task += ["\n", *draft.pieces(json.dumps(row, ensure_ascii=False))]
    fields = _ask(draft, task, draft.data.get("query_variable_selector"))
    draft.add("llm", fields | {"schema": _CATEGORY})
    names = StepIds(["error"])
    by_case = {names.new(str(one.get("name"))[:24], "class"): one for one in classes}
    chosen = f"{draft.own}.get('category_id')"
    tests = {case: f"{chosen} == {str(one.get('id'))!r}" for case, one in by_case.items()}
    # Dify takes the first class when the model names none of them.
    fallback, *others = tests
    other_ids = [str(by_case[case].get("id")) for case in others]
    cases = tests | {fallback: f"{chosen} not in {other_ids!r}"}
    route = draft.add_after("route", "switch", {"cases": cases})
    draft.exits = {str(one.get("id")): f"{route}.{case}" for case, one in by_case.items()}
    tables = {
        "class_name": [expression_of(draft.pieces(one.get("name"))) for one in classes],
        "class_id": [repr(str(one.get("id"))) for one in classes],
        "class_label": [repr(one.get("label") or f"CLASS {n}") for n, one in enumerate(classes, 1)],
    }
    draft.outputs = model_outputs()
    for name, sources in tables.items():
        pairs = (f"{case!r}: {source}" for case, source in zip(by_case, sources, strict=True))
        draft.outputs[name] = Value(f"{{{', '.join(pairs)}}}[steps.{route}]")


def extractor(draft: Draft) -> None:
    parameters = {str(one.get("name")): one for one in records(draft.data.get("parameters"))}
    kinds = {
        name: "string" if one.get("type") == "select" else kind_of(one.get("type"))
        for name, one in parameters.items()
    }
    options = {
        name: one["options"]
        for name, one in parameters.items()
        if one.get("options") and kinds[name] == "string"
    }
    schema = {
        "type": "object",
        "properties": {name: _property(one, kinds[name]) for name, one in parameters.items()},
        "required": [name for name, one in parameters.items() if one.get("required")],
    }
    task: Pieces = [
        "Extract parameters from the user's message. Answer with one JSON object that has every "
        "property of this schema, and nothing else.\n\n" + json.dumps(schema, ensure_ascii=False)
    ]
    draft.add("llm", _ask(draft, task, draft.data.get("query")))
    given = {"answer": marked(draft.own), "kinds": literal(kinds), "options": literal(options)}
    values = "steps." + draft.add_after("values", "python", {"with": given, "code": _EXTRACT})
    draft.outputs = {name: Value(key_of(values, name), kind) for name, kind in kinds.items()} | {
        "__is_success": Value(key_of(values, "__is_success"), "number"),
        "__reason": Value(key_of(values, "__reason"), nullable=True),
        "__usage": model_outputs()["usage"],
    }


def _property(parameter: dict[str, Json], kind: str) -> dict[str, Json]:
    is_list = kind.startswith("array[")
    shape: dict[str, Json] = {"type": "array" if is_list else kind}
    shape |= {"items": {"type": kind[6:-1]}} if is_list else {}
    shape |= {"enum": parameter["options"]} if parameter.get("options") else {}
    return shape | {"description": str(parameter.get("description") or "")}

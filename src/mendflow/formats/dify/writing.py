"""Takes the edits of an imported workflow back into Dify's nodes."""

import json
import re
from copy import deepcopy

from mendflow.formats.dify.failures import RETRYING
from mendflow.formats.dify.graph import cases_of
from mendflow.formats.dify.nodes.blocks import ERROR_MODES, BreakReader
from mendflow.formats.dify.nodes.code import GIVEN_NAMES
from mendflow.formats.dify.nodes.models import PARAMS
from mendflow.formats.dify.nodes.questions import INSTRUCTIONS
from mendflow.formats.dify.scope import Block, Draft
from mendflow.formats.dify.simple_apps import is_simple, take_back, workflow_of_app
from mendflow.formats.dify.spelling import Speller, reference
from mendflow.formats.foreign_json import mapping, records
from mendflow.formats.platforms import (
    Conversion,
    InexpressibleError,
    Refusal,
    litellm_name,
    platform_model,
    steps_in,
)
from mendflow.formats.platforms.editing import Leaf, edit_each
from mendflow.model.base import Json
from mendflow.model.patch import value_at
from mendflow.model.problems import KeyPath
from mendflow.model.values import as_text


def write_back(document: Json, conversion: Conversion, edited: dict[str, Json]) -> Json:
    top: Block = conversion.memo
    workflow = workflow_of_app(document)
    nodes = {str(node.get("id")): node.get("data") for node in workflow["graph"]["nodes"]}
    steps = {step_id: step for step_id, step, _ in steps_in(edited)}

    def write(leaf: Leaf) -> None:
        if leaf.step and leaf.step == top.app.environment_step:
            [variable] = (
                one for one in workflow["environment_variables"] if one["name"] == leaf.path[1]
            )
            variable["value"] = _constant(steps[leaf.step]["value"][leaf.path[1]])
            return
        draft = (
            _end_of(top, leaf)
            if leaf.step is None
            else top.app.drafts[conversion.node_of_step[leaf.step].id]
        )
        _Writer(draft, nodes[draft.node.id], steps.get(leaf.step or "", {})).write(leaf)

    edit_each(conversion, edited, "Dify", write)
    if is_simple(document) and not take_back(document, workflow):
        why = "an app without a graph has only its prompts and its model's settings"
        raise InexpressibleError(Refusal("steps", why))
    return document


def _end_of(top: Block, leaf: Leaf) -> Draft:
    ends = [one for one in top.drafts.values() if one.node.type == "end" and not one.steps]
    if leaf.path[0] != "outputs" or len(leaf.path) != 2 or len(ends) != 1:
        raise ValueError("in Dify this follows from the start, end and answer nodes; edit those")
    return ends[0]


def _constant(value: Json) -> Json:
    if "${{" in json.dumps(value):
        raise ValueError("Dify takes only a constant here")
    return value


class _Writer:
    def __init__(self, draft: Draft, data: dict[str, Json], step: dict[str, Json]) -> None:
        self._draft, self._data, self._step = draft, data, step
        self._speller = Speller(draft)

    def write(self, leaf: Leaf) -> None:
        """Raises ValueError, with the reason if there is more to say than that there is no way."""
        draft, field = self._draft, str(leaf.path[0])
        if draft.roles.get(leaf.step or "") == "messages" and leaf.path[2:] == ("content",):
            return self._message(int(leaf.path[1]) + ("system" in draft.steps[draft.id]), leaf)
        if leaf.step not in (None, draft.id):
            raise ValueError("this step only stands for something that Dify does by itself")
        if field == "retry" and draft.node.type in RETRYING:
            return self._retry()
        writers = {
            "code": self._code,
            "template-transform": self._code,
            "http-request": self._http,
            "if-else": self._if_else,
            "answer": self._answer,
            "end": self._end,
            "iteration": self._iteration,
            "loop": self._loop,
            "tool": self._tool,
            "knowledge-retrieval": self._knowledge,
            **dict.fromkeys(
                ("llm", "agent", "question-classifier", "parameter-extractor"), self._model
            ),
        }
        return writers[draft.node.type](leaf)

    def _put(self, path: KeyPath, value: Json) -> None:
        value_at(self._data, path[:-1])[path[-1]] = value

    def _retry(self) -> None:
        retry = self._step.get("retry", {"attempts": 3 if self._step["kind"] == "llm" else 1})
        attempts, pause = retry.get("attempts", 3), retry.get("backoff", 0.5)
        if attempts > 11 or pause > 5:
            raise ValueError("Dify retries at most 10 times, at most 5 seconds apart")
        settings = {"max_retries": attempts - 1, "retry_interval": round(pause * 1000)}
        self._data["retry_config"] = {"retry_enabled": attempts > 1, **settings}

    def _variable(self, rows: str, name: str | int, field: Json) -> None:
        old = self._data.get(rows) or []
        row = next((one for one in old if one.get("variable") == name), None)
        if field is ...:
            self._data[rows] = [one for one in old if one is not row]
        elif row is None:
            self._data[rows] = [
                *old,
                {"variable": name, "value_selector": self._speller.selector(field)},
            ]
        else:
            row["value_selector"] = self._speller.selector(field)

    def _code(self, leaf: Leaf) -> None:
        match leaf.path:
            case ("with", name):
                self._variable("variables", name, leaf.new)
            case ("template",):
                self._data["template"] = re.sub(r"(\|\s*tojson)_html\b", r"\1", leaf.new)
            case ("code",):
                source = leaf.new
                for line in reversed(GIVEN_NAMES.values()):
                    source = source.removesuffix(line)
                self._data["code"] = source
            case _:
                raise ValueError

    def _answer(self, leaf: Leaf) -> None:
        if leaf.path != ("value",):
            raise ValueError
        self._data["answer"] = self._speller.text(leaf.new)

    def _end(self, leaf: Leaf) -> None:
        if leaf.path[0] not in ("value", "outputs"):
            raise ValueError
        [name] = leaf.path[1:]
        self._variable("outputs", name, leaf.new)

    def _if_else(self, leaf: Leaf) -> None:
        old = list(self._draft.steps[self._draft.id]["cases"])
        if leaf.path[0] != "cases" or list(self._step["cases"]) != old:
            raise ValueError("a case cannot be added, removed or moved, as each has its edges")
        number = old.index(leaf.path[1])
        case = self._data if self._data.get("cases") is None else self._data["cases"][number]
        before = deepcopy(records(cases_of(self._data)[number].get("conditions")))
        logic, case["conditions"] = self._speller.conditions(leaf.new, before)
        if len(case["conditions"]) > 1:
            case["logical_operator"] = logic

    def _model(self, leaf: Leaf) -> None:
        is_agent = self._draft.node.type == "agent"
        model = (
            self._data["agent_parameters"]["model"]["value"] if is_agent else self._data["model"]
        )
        has_system = "system" in self._draft.steps[self._draft.id]
        match leaf.path:
            case ("system",) if leaf.old is ... and self._draft.node.type == "llm":
                self._data["prompt_template"].insert(
                    0, {"role": "system", "text": self._speller.text(leaf.new)}
                )
            case ("system",):
                self._message(0, leaf)
            case ("prompt",):
                self._message(has_system, leaf)
            case ("messages", int(number), "content"):
                self._message(number + has_system, leaf)
            case ("model",):
                provider, name = platform_model(_constant(leaf.new))
                if litellm_name(str(model.get("provider")), name) != litellm_name(provider, name):
                    is_plugin = "/" in str(model.get("provider"))
                    model["provider"] = (
                        f"langgenius/{provider}/{provider}" if is_plugin else provider
                    )
                model["model" if "model" in model else "name"] = name
            case ("params", str(name)) if name in PARAMS and name != "response_format":
                params = model.setdefault("completion_params", {})
                key = next((one for one in params if PARAMS.get(one) == name), name)
                params.pop(key) if leaf.new is ... else params.update({key: _constant(leaf.new)})
            case ("schema", *_) if (
                self._draft.node.type == "llm" and "structured_output" in self._draft.outputs
            ):
                self._data["structured_output"]["schema"] = self._step["schema"]
            case ("max_turns",):
                self._put(
                    ("agent_parameters", "maximum_iterations"),
                    {"type": "constant", "value": leaf.new - 1},
                )
            case _:
                raise ValueError

    def _message(self, number: int, leaf: Leaf) -> None:
        text = "" if leaf.new is ... else self._speller.text(leaf.new)
        if place := self._draft.messages[number]:
            if place[0] == "prompt_template" and isinstance(place[1], int):
                # A system message may just have been put before it.
                added = len(self._data[place[0]]) - len(self._draft.data[place[0]])
                place = (place[0], place[1] + added, *place[2:])
            self._put(place, text)
        elif number:
            key = (
                "query"
                if self._draft.node.type == "parameter-extractor"
                else "query_variable_selector"
            )
            self._data[key] = self._speller.selector(leaf.new)
        else:
            # The part before the instructions is the import's own, and Dify has another.
            own = self._speller.text(leaf.old).partition(INSTRUCTIONS)[0]
            if not text.startswith(own):
                raise ValueError(
                    "Dify writes this prompt itself, and takes only instructions after it"
                )
            self._data["instruction"] = text[len(own) :].removeprefix(INSTRUCTIONS).lstrip("\n")

    def _http(self, leaf: Leaf) -> None:
        data, text = self._data, self._speller.text
        match leaf.path:
            case ("url",):
                data["url"] = text(leaf.new)
            case ("method",):
                data["method"] = "get" if leaf.new is ... else _constant(leaf.new).lower()
            case ("timeout",):
                data["timeout"] = mapping(data.get("timeout")) | {"read": round(leaf.new)}
            case ("headers" | "query" as part, str(name)):
                key = "params" if part == "query" else part
                lines = str(data.get(key) or "").splitlines()
                at = next(
                    (n for n, one in enumerate(lines) if one.partition(":")[0].strip() == name),
                    None,
                )
                if at is None and leaf.old is not ...:
                    raise ValueError("it follows from the node's authorization or body")
                new = [] if leaf.new is ... else [f"{name}:{text(as_text(leaf.new))}"]
                lines[slice(len(lines), None) if at is None else slice(at, at + 1)] = new
                data[key] = "\n".join(lines)
            case ("json" | "body" as part, *_) if part in self._draft.steps[self._draft.id]:
                body = text(leaf.new) if part == "body" else self._json(self._step["json"])
                is_old = isinstance(data["body"].get("data"), str)
                data["body"]["data"] = (
                    body if is_old else [data["body"]["data"][0] | {"value": body}]
                )
            case _:
                raise ValueError

    def _json(self, value: Json) -> str:
        if isinstance(value, dict):
            return (
                "{" + ", ".join(f"{self._json(k)}: {self._json(v)}" for k, v in value.items()) + "}"
            )
        if isinstance(value, list):
            return f"[{', '.join(map(self._json, value))}]"
        if not isinstance(value, str):
            return json.dumps(value)
        if bare := self._speller.pasted(value):
            return reference(bare)
        return json.dumps(self._speller.text(value), ensure_ascii=False)

    def _iteration(self, leaf: Leaf) -> None:
        assert self._draft.inner
        match leaf.path:
            case ("over",):
                self._data["iterator_selector"] = self._speller.selector(leaf.new)
            case ("output",):
                self._data["output_selector"] = Speller(
                    self._draft, self._draft.inner.end()
                ).selector(leaf.new)
            case ("concurrency",):
                self._data |= {"is_parallel": leaf.new > 1, "parallel_nums": leaf.new}
            case ("on_item_error",):
                modes = {ours: theirs for theirs, ours in ERROR_MODES.items()}
                self._data["error_handle_mode"] = modes.get(leaf.new, "terminated")
            case _:
                raise ValueError

    def _loop(self, leaf: Leaf) -> None:
        assert self._draft.inner
        if leaf.path not in (("max",), ("until",)):
            raise ValueError
        count = re.compile(r" or index \+ 1 >= (\d+)$")
        until, was = (
            str(step.get("until", "")) for step in (self._step, self._draft.steps[self._draft.id])
        )
        if (limit := count.search(until)) and int(limit[1]) > self._step["max"]:
            raise ValueError("a loop of Dify's ends at its count, and never fails there")
        self._data["loop_count"] = int(limit[1]) if limit else _constant(self._step["max"])
        if count.sub("", until) != count.sub("", was):
            speller = Speller(self._draft, BreakReader(self._draft.inner, None))
            found = speller.conditions(
                count.sub("", until), records(self._data.get("break_conditions"))
            )
            self._data["logical_operator"], self._data["break_conditions"] = found

    def _tool(self, leaf: Leaf) -> None:
        if leaf.path[0] != "with":
            raise ValueError
        name = str(leaf.path[1])
        value, settings = (
            self._step["with"].get(name, ...),
            mapping(self._data.get("tool_configurations")),
        )
        if name in settings and not isinstance(settings[name], dict):
            settings[name] = _constant(value)
            return
        holder = settings if name in settings else self._data.setdefault("tool_parameters", {})
        if value is ...:
            del holder[name]
        elif mapping(holder.get(name)).get("type") == "variable":
            holder[name]["value"] = self._speller.selector(value)
        elif isinstance(value, str):
            holder[name] = {"type": "mixed", "value": self._speller.text(value)}
        else:
            holder[name] = {"type": "constant", "value": _constant(value)}

    def _knowledge(self, leaf: Leaf) -> None:
        match leaf.path:
            case ("query",):
                self._data["query_variable_selector"] = self._speller.selector(leaf.new)
            case ("top",):
                self._put(("multiple_retrieval_config", "top_k"), _constant(leaf.new))
            case _:
                raise ValueError

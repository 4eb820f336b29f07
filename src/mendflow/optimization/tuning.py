"""Moves that change one step's model or settings."""

import math
from collections.abc import Iterator, Mapping
from functools import partial

from mendflow.model.base import Json
from mendflow.model.settings import ModelSettings
from mendflow.model.steps import ChatStep, LoopStep, RetrieveStep
from mendflow.model.validation.fields import is_computed
from mendflow.model.workflow import Workflow, walk
from mendflow.optimization.candidates import Move
from mendflow.optimization.order import Order
from mendflow.optimization.rewriting import Sheet


class Ladder:
    """The permitted models, the cheapest first and those with no price last."""

    def __init__(self, workflow: Workflow, models: Mapping[str, ModelSettings]) -> None:
        steps = [step for _, step in walk(workflow.steps) if isinstance(step, ChatStep)]
        named = [
            one for step in steps for one in (step.model, *step.fallbacks) if not is_computed(one)
        ]
        self._prices = dict.fromkeys(named, math.inf) | {
            name: math.inf
            if one.input_price is None
            else 3 * one.input_price + (one.output_price or 0)
            for name, one in models.items()
        }
        self.models = sorted(self._prices, key=self._prices.__getitem__)

    def others(self, name: str, step: ChatStep, *, dearer_too: bool) -> Iterator[Move]:
        """A price that only the provider's list knows shows in the trials."""
        own = self._prices.get(step.model, -math.inf)
        for model in self.models if not is_computed(step.model) else ():
            price = self._prices[model]
            if model != step.model and (dearer_too or price < own or math.inf in (price, own)):
                make = partial(_put, name, "model", model)
                yield Move("model", name, f"ask {model} in {name}", make, instead=model)


def settings(order: Order, ran: set[str], *, for_quality: bool) -> Iterator[Move]:
    for name, node in order.nodes.items():
        step = node.step
        if name not in ran:
            continue
        if isinstance(step, RetrieveStep) and isinstance(step.top, int):
            for top in sorted({1, 2, step.top // 2, 2 * step.top * for_quality} - {0, step.top}):
                summary = f"retrieve {top} passage(s) in {name}"
                yield Move("settings", name, summary, partial(_put, name, "top", top))
        is_free_loop = isinstance(step, LoopStep) and name not in order.fixed and not step.until
        if is_free_loop and isinstance(step, LoopStep) and isinstance(step.max, int):
            for rounds in sorted({1, 2, step.max // 2} & set(range(1, step.max))):
                summary = f"make {rounds} round(s) in {name}"
                yield Move("settings", name, summary, partial(_put, name, "max", rounds))
        if isinstance(step, ChatStep) and for_quality and not isinstance(step.params, str):
            params = (step.params or {}) | {"temperature": 0}
            summary = f"ask {name} at temperature 0"
            yield Move("settings", name, summary, partial(_put, name, "params", params))


def with_fallback(name: str, cheap: str, strong: str) -> Move:
    """The cascade whose test is the step's own schema and checks."""

    def make(sheet: Sheet) -> None:
        step = sheet[name]
        later = [one for one in step.get("fallbacks", ()) if one not in (cheap, strong)]
        step.update(model=cheap, fallbacks=[strong, *later])

    summary = f"ask {cheap} in {name}, and {strong} if its answer is turned down"
    return Move("cascade", name, summary, make)


def _put(name: str, field: str, value: Json, sheet: Sheet) -> None:
    sheet[name][field] = value

"""Runtime settings: retries, time limits, fallbacks, the model, and the size of its prompt."""

import re
from collections.abc import Iterator

from mendflow.model.base import Json
from mendflow.model.diagnosis import Cause
from mendflow.model.failures import Failure
from mendflow.model.patch import put
from mendflow.model.steps import AgentStep, ChatStep, MapStep
from mendflow.model.values import as_text
from mendflow.repair.candidates import Candidate
from mendflow.repair.generators.vocabulary import roundest
from mendflow.repair.refusals import is_transient, outage, refusal
from mendflow.repair.rounds import NoValue
from mendflow.repair.scene import Scene
from mendflow.repair.sites import Placed
from mendflow.repair.syntax import Source

# A service that asks for a longer wait than this is not pressed; its runs are retried later.
_LONGEST_WAIT = 5.0
_TIMEOUTS = {"http": 60, "tool": 300, "llm": 300, "agent": 300}
_CHARACTERS_PER_TOKEN = 3


def setting_candidates(scene: Scene) -> Iterator[Candidate]:
    for placed in scene.steps.values():
        failed = [
            (execution, execution.failure)
            for round_, execution in scene.executions(placed.id)
            if execution.failure and round_.outcome.failure and not refusal(round_.outcome)
            if not execution.handled or outage(round_.outcome)
        ]
        settings = _Settings(scene, placed)
        if failed and placed.step.kind not in ("map", "loop", "call"):
            execution, failure = failed[0]
            for candidate in settings.against(failure, may_resend=execution.effect == "read"):
                is_moot = scene.is_outage_over and is_transient(failure)
                if candidate.tactic == "retry" or not is_moot:
                    yield candidate
        if isinstance(placed.step, ChatStep) and placed.id in scene.suspects and scene.failing:
            yield from settings.other_models(placed.step, {failure.type for _, failure in failed})


class _Settings:
    def __init__(self, scene: Scene, placed: Placed) -> None:
        self._scene, self._placed = scene, placed

    def _set(
        self, field: str, value: Json, tactic: str, cause: Cause, cost: float, needs: float = 0
    ) -> Candidate:
        placed = self._placed
        edit = put(self._scene.document, (*placed.path, *field.split(".")), value)
        summary = f"set {field} of {placed.id} to {as_text(value)}"
        return Candidate(
            [edit],
            summary,
            tactic,
            cause,
            placed.id,
            cost,
            needs=needs,
            plausible=True,
            rerun=frozenset([placed.id]),
        )

    def against(self, failure: Failure, *, may_resend: bool) -> Iterator[Candidate]:
        step = self._placed.step
        usual = _TIMEOUTS.get(step.kind, 30)
        if failure.type == "timeout" and step.timeout and step.timeout < usual:
            yield self._set(
                "timeout",
                min(max(round(10 * step.timeout), 30), usual),
                "raise a limit",
                "network_fluctuation",
                1.0,
            )
        if (
            failure.retryable
            and may_resend
            and failure.type != "code"
            and (failure.retry_after or 0) <= _LONGEST_WAIT
        ):
            yield from self._retries(failure)
        if isinstance(step, ChatStep):
            yield from self._for_a_model(step, failure)

    def _retries(self, failure: Failure) -> Iterator[Candidate]:
        step = self._placed.step
        is_chat = isinstance(step, ChatStep)
        attempts = step.retry.attempts if step.retry else 3 if is_chat else 1
        backoff = step.retry.backoff if step.retry else 0.25
        # Another try cures a wrong answer only by luck.
        cost = 2.6 if failure.type in ("check", "expression", "schema") else 1.4
        if attempts < 3 and not (failure.type in ("check", "expression") and not is_chat):
            yield self._set(
                "retry", {"attempts": 4, "backoff": backoff}, "retry", "network_fluctuation", cost
            )
        holder = self._scene.steps.get(self._placed.block or "")
        is_limited = failure.type == "rate_limit" or failure.details.get("status") == 429
        if (
            is_limited
            and holder
            and isinstance(holder.step, MapStep)
            and holder.step.concurrency != 1
        ):
            yield _Settings(self._scene, holder)._set(
                "concurrency", 1, "slow down", "network_fluctuation", 1.8
            )

    def _for_a_model(self, step: ChatStep, failure: Failure) -> Iterator[Candidate]:
        if failure.type in ("model_unavailable", "connection", "timeout"):
            for number, model in enumerate(self._permitted(step)):
                yield self._set(
                    "fallbacks",
                    [*step.fallbacks, model],
                    "fall back",
                    "service_unavailable",
                    1.8 + number / 100,
                )
        if failure.type == "truncated" and not isinstance(step.params, str):
            params = step.params or {}
            name = "max_completion_tokens" if "max_completion_tokens" in params else "max_tokens"
            old = params[name] if isinstance(params.get(name), int) else 1024
            for number, new in enumerate((max(4 * old, 1024), max(16 * old, 4096))):
                yield self._set(
                    f"params.{name}", new, "raise a limit", "output_limit", 1 + number / 2
                )
        # An agent that repeats itself fails as `no_progress`, which more turns would not cure.
        if (
            failure.type == "max_turns"
            and isinstance(step, AgentStep)
            and isinstance(step.max_turns, int)
        ):
            yield self._set(
                "max_turns", max(2 * step.max_turns, 10), "raise a limit", "loop_or_deadlock", 1.0
            )
        if failure.type == "context_overflow":
            yield from self._trimmed(failure)

    def other_models(self, step: ChatStep, failures: set[str]) -> Iterator[Candidate]:
        is_refused = bool(failures & {"model_rejected", "context_overflow"})
        cause: Cause = (
            "context_overflow"
            if "context_overflow" in failures
            else "service_unavailable"
            if is_refused
            else "knowledge_limit"
        )
        for number, model in enumerate(self._permitted(step) if "${{" not in step.model else ()):
            yield self._set(
                "model",
                model,
                "switch the model",
                cause,
                (1.0 if is_refused else 2.0) + number / 100,
                0 if failures else 0.9,
            )
        if isinstance(step.params, dict) and step.params.get("temperature"):
            yield self._set(
                "params.temperature", 0, "cool the model", "content_deviation", 2.1, 0.9
            )

    def _permitted(self, step: ChatStep) -> list[str]:
        """The cheapest first."""
        models = self._scene.models
        others = [name for name in models if name not in (step.model, *step.fallbacks)]
        return sorted(others, key=lambda name: models[name].output_price or 0)

    def _trimmed(self, failure: Failure) -> Iterator[Candidate]:
        """Keep as much of the value that grew as will fit, and all of any that fitted before."""
        scene = self._scene
        sizes = {
            site: [
                (one.round.case in scene.failing, one.value)
                for one in scene.sightings(site)
                if not isinstance(one.value, NoValue)
            ]
            for site in scene.suspect_sites
            if site.step == self._placed.id and site.span
        }
        grown = {
            site: max((len(as_text(v)) for failed, v in seen if failed), default=0)
            for site, seen in sizes.items()
        }
        if not grown:
            return
        site = max(grown, key=lambda one: grown[one])
        fitted = max(
            (len(as_text(value)) for failed, value in sizes[site] if not failed), default=0
        )
        failed = min((len(as_text(value)) for failed, value in sizes[site] if failed), default=0)
        numbers = [
            int(n.replace(",", ""))
            for n in re.findall(
                r"\d[\d,]{2,}(?= tokens| max)|(?<=limit of )\d[\d,]{2,}", failure.message
            )
        ]
        length = min([failed * 3 // 4, *(n * _CHARACTERS_PER_TOKEN for n in numbers)])
        source = Source(site.source)
        is_text = all(isinstance(value, str) for _, value in sizes[site])
        text = source.atom(site.expression.tree) if is_text else f"to_json({site.source})"
        for number in range(8):
            kept = max(int(next(roundest(length * 0.8, length), 0)), fitted)
            if kept < 50:
                return
            summary = f"send only the first {kept:,} characters of {site.source}; the rest is lost"
            yield Candidate(
                [site.edit(f"{text}[:{kept}]")],
                summary,
                "trim a prompt",
                "context_overflow",
                site.step,
                1.4 + 0.31 * number,
            )
            length //= 2

"""Trials for runs that were made elsewhere, with keys and on a network that are not here.

A call that cannot be made from here is held back as an effect is. It then leaves open what
depends on it, where failing would have counted against the patch.
"""

from dataclasses import replace
from urllib.parse import urlsplit

from mendflow.engine.kinds import Request
from mendflow.engine.ports import Runtime
from mendflow.engine.secrets import Secrets, StandIns
from mendflow.engine.state import RunState
from mendflow.engine.trial import Trial, run_trial
from mendflow.model.events import Event
from mendflow.model.validation import AtHand
from mendflow.model.values import as_text


class Reach:
    def __init__(self, runtime: Runtime, secrets: set[str], here: AtHand) -> None:
        """`secrets` are the names that the workflow reads."""
        real = {name: runtime.secrets.lookup(name) for name in runtime.secrets.names}
        self._made_up = {name: StandIns(()).lookup(name) for name in secrets - real.keys()}
        self.runtime = replace(runtime, secrets=Secrets(real | self._made_up))
        self.missed: dict[str, None] = {}
        """What trials would have needed."""
        self._here = here
        self._unreachable: set[str] = set()

    async def run_trial(self, trial: Trial) -> list[Event]:
        while True:
            known = set(self._unreachable)
            log = await run_trial(trial, self.runtime, self._lacks)
            failed = {
                _host(one.request)
                for one in RunState.of(log).executions.values()
                for attempt in one.attempts[-1:]
                if one.kind == "http" and attempt.failure and not attempt.reused
                if attempt.failure.type == "connection"
            }
            if failed <= known:
                return log
            self._unreachable |= failed

    def _lacks(self, request: Request) -> bool:
        text, model = as_text(dict(request)), request.get("model")
        lacking = []
        if "url" in request:
            lacking += [
                f"the secret {name}" for name, fake in self._made_up.items() if fake in text
            ]
            lacking += [f"a way to {host}" for host in {_host(request)} & self._unreachable]
        elif isinstance(model, str) and not self._here.has_model(model):
            lacking.append(f"a key for the model {model}")
        elif "from" in request and request["from"] not in self._here.collections:
            lacking.append(f"the collection {request['from']}")
        self.missed |= dict.fromkeys(lacking)
        return bool(lacking)


def _host(request: Request) -> str:
    try:
        return urlsplit(as_text(request["url"])).netloc.rpartition("@")[2]
    except ValueError:
        return ""

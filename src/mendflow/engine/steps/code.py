"""The `python`, `javascript` and `template` steps: the author's own code, run in the sandbox."""

from mendflow.engine.kinds import Answer, Call, CallKind, Request
from mendflow.engine.ports import Language

DEFAULT_TIMEOUT = 30.0


def _kind(language: Language, source_field: str) -> CallKind:
    async def perform(request: Request, call: Call) -> Answer:
        source, arguments = request[source_field], request.get("with", {})
        return Answer(await call.runtime.sandbox.run(language, source, arguments, call.timeout))

    return CallKind(perform, timeout=DEFAULT_TIMEOUT, sandboxed=True)


PYTHON = _kind("python", "code")
JAVASCRIPT = _kind("javascript", "code")
TEMPLATE = _kind("template", "template")

"""The `retrieve` step: the passages of a collection that best match a query."""

from mendflow.engine.kinds import Answer, Call, CallKind, Request
from mendflow.model.failures import StepError
from mendflow.model.values import as_text

DEFAULT_TOP = 4


async def _perform(request: Request, call: Call) -> Answer:
    query, top = request.get("query"), request.get("top", DEFAULT_TOP)
    if query is None:
        raise StepError("expression", "`query` is null; give it the text to search for")
    if type(top) not in (int, float) or top < 1 or top != int(top):
        raise StepError("expression", "`top` must be a whole number, 1 or more")
    return Answer(await call.runtime.collections.search(request["from"], as_text(query), int(top)))


RETRIEVE = CallKind(_perform, timeout=300)

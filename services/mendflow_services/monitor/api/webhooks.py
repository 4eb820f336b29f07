"""Starts tasks from other systems' signed requests."""

import os
from hashlib import blake2b

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic_core import from_json

from mendflow.engine.secrets import PREFIX
from mendflow.model.base import BadInputError
from mendflow.model.messages import Task
from mendflow.model.settings import Settings
from mendflow_services.monitor import signatures
from mendflow_services.monitor.api.tasks import Accepted, accepted, hand_in
from mendflow_services.monitor.deps import Given

SIGNED_HEADERS = (signatures.ID, signatures.TIMESTAMP, signatures.SIGNATURE)
router = APIRouter(tags=["webhooks"])


def webhook_keys(settings: Settings) -> dict[str, bytes]:
    keys = {}
    for name, webhook in settings.webhooks.items():
        variable = PREFIX + webhook.secret
        if not os.environ.get(variable):
            raise BadInputError(f"webhooks.{name}.secret: {variable} is not set; set it to the key")
        keys[name] = signatures.key_of(os.environ[variable], variable)
    return keys


@router.post(
    "/v1/webhooks/{name}",
    status_code=202,
    openapi_extra={
        "security": [],
        "parameters": [
            {"name": name, "in": "header", "required": True, "schema": {"type": "string"}}
            for name in SIGNED_HEADERS
        ],
        "requestBody": {"required": True, "content": {"application/json": {"schema": {}}}},
    },
)
async def webhook(name: str, request: Request, response: Response, deps: Given) -> Accepted:
    """Start a task from a request that is signed as Standard Webhooks prescribes."""
    key, body = request.app.state.webhook_keys.get(name), await request.body()
    if key is None or not signatures.is_authentic(key, request.headers, body):
        raise HTTPException(
            401,
            "the signature is missing, wrong or over five minutes old; check the webhook's name, "
            f"its key, your clock and the headers {', '.join(SIGNED_HEADERS)}",
        )
    hook = deps.settings.webhooks[name]
    try:
        payload = from_json(body)
    except ValueError as error:
        raise BadInputError(f"the body is not JSON ({error}); send a JSON object") from None
    inputs = {hook.input: payload} if hook.input else payload
    if not isinstance(inputs, dict):
        raise BadInputError(
            f"the body is not a JSON object; send one, or set webhooks.{name}.input"
        )
    # The same delivery is the same task, so neither a retry nor a replay starts a second run.
    delivery = f"{name}\n{request.headers[signatures.ID]}".encode()
    task_id = f"hook-{blake2b(delivery, digest_size=16).hexdigest()}"
    await hand_in(deps, Task(id=task_id, workflow=hook.workflow, inputs=inputs), request)
    return accepted(hook.workflow, task_id, response)

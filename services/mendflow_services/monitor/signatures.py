"""Webhook signatures as the Standard Webhooks specification has them, in and out."""

import base64
import binascii
import hmac
import time
from collections.abc import Mapping

from mendflow.model.base import BadInputError

ID, TIMESTAMP, SIGNATURE = "webhook-id", "webhook-timestamp", "webhook-signature"
TOLERANCE_SECONDS = 300
_ENCODED = "whsec_"


def key_of(secret: str, setting: str) -> bytes:
    if not secret.startswith(_ENCODED):
        return secret.encode()
    try:
        key = base64.b64decode(secret.removeprefix(_ENCODED) + "==")
    except (binascii.Error, ValueError):
        key = b""
    if not key:
        raise BadInputError(f"{setting}: what follows {_ENCODED} is not base64; copy it again")
    return key


def signed_headers(key: bytes, message_id: str, body: bytes) -> dict[str, str]:
    timestamp = str(int(time.time()))
    signature = _signature(key, message_id, timestamp, body)
    return {ID: message_id, TIMESTAMP: timestamp, SIGNATURE: signature}


def is_authentic(key: bytes, headers: Mapping[str, str], body: bytes) -> bool:
    """The header may list several signatures, as it does while a key is being replaced."""
    message_id, timestamp = headers.get(ID, ""), headers.get(TIMESTAMP, "")
    is_time = timestamp.isdecimal() and len(timestamp) < 16
    if not message_id or not is_time or abs(time.time() - int(timestamp)) > TOLERANCE_SECONDS:
        return False
    expected = _signature(key, message_id, timestamp, body).encode()
    given = headers.get(SIGNATURE, "").encode().split()
    return any(hmac.compare_digest(one, expected) for one in given)


def _signature(key: bytes, message_id: str, timestamp: str, body: bytes) -> str:
    digest = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"

"""What a token, or the cookie that stands for one, allows."""

import hmac
import ipaddress
import time
from typing import Literal

from mendflow.model.base import BadInputError
from mendflow.model.settings import Settings

Role = Literal["act", "read"]
SESSION_SECONDS = 7 * 86_400


class Credentials:
    def __init__(self, settings: Settings) -> None:
        given: dict[Role, str] = {
            "act": settings.token.get_secret_value() if settings.token else "",
            "read": settings.read_token.get_secret_value() if settings.read_token else "",
        }
        self._tokens = {role: token.encode() for role, token in given.items() if token}
        # Browsers send a cookie to every port of its host.
        self.cookie_name = f"mendflow_{settings.port}"
        if given["read"] and given["act"] in ("", given["read"]):
            raise BadInputError(
                "read_token: it needs a different MENDFLOW_TOKEN beside it; set one"
            )
        if not self._tokens and not is_loopback(settings.host):
            raise BadInputError(
                f"host: others can reach {settings.host!r}, so it needs a token; "
                "set MENDFLOW_TOKEN, or leave the host at 127.0.0.1"
            )

    @property
    def are_needed(self) -> bool:
        return bool(self._tokens)

    def role_of_token(self, token: bytes) -> Role | None:
        known = self._tokens.items()
        return next((role for role, one in known if hmac.compare_digest(one, token)), None)

    def role_of_cookie(self, cookie: str) -> Role | None:
        until = cookie.partition(".")[0]
        if not until.isdecimal() or len(until) > 16 or int(until) < time.time():
            return None
        for role in self._tokens:
            if hmac.compare_digest(self._cookie(role, until).encode(), cookie.encode()):
                return role
        return None

    def new_cookie(self, role: Role) -> str:
        """It does not give the token away, and is void once the token is changed."""
        return self._cookie(role, str(int(time.time()) + SESSION_SECONDS))

    def _cookie(self, role: Role, until: str) -> str:
        return f"{until}.{hmac.digest(self._tokens[role], until.encode(), 'sha256').hex()}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost" or host.lower().endswith(".localhost")

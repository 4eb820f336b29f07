"""The settings that only the monitor reads."""

from pydantic import Field, SecretStr

from mendflow.model.base import Authored
from mendflow.model.steps import Name


class Webhook(Authored):
    """Starts a task for each signed request to /v1/webhooks/<its name>."""

    workflow: Name
    secret: str = Field(description="NAME, for the key in MENDFLOW_SECRET_NAME.")
    input: str | None = Field(None, description="The input that gets the whole body.")


class MonitorSettings(Authored):
    read_token: SecretStr | None = Field(None, description="May look, but not act.")
    allowed_hosts: list[str] = Field([], description="Other names that HTTP is reached by.")
    sql_seconds: float = Field(10, gt=0, le=100, description="The longest that a query may run.")
    sql_memory_mb: int = Field(1024, ge=128, description="For DuckDB as a whole.")
    webhooks: dict[str, Webhook] = {}
    dify_keys: dict[Name, str] = Field(
        {}, description="For a workflow, the NAME of the secret that is its key in Dify's API."
    )
    alert_url: SecretStr | None = Field(None, description="Where notices are posted.")
    alert_secret: SecretStr | None = Field(None, description="The key that signs them.")
    alert_kinds: list[str] = Field(
        ["incident", "repair", "rollback", "budget", "executor_lost", "storage"],
        description="The kinds of notice that are posted.",
    )

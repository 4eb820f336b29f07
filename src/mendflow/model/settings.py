"""What an operator configures, in mendflow.toml or in MENDFLOW_* variables."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, SecretStr, model_validator

from mendflow.model.base import Authored, Effect
from mendflow.model.monitor_settings import MonitorSettings


class McpServer(Authored):
    command: list[str] | None = Field(None, min_length=1)
    url: str | None = None
    env: dict[str, str] = Field({}, description="For `command`; may use ${{ secrets.NAME }}.")
    headers: dict[str, str] = Field({}, description="For `url`; may use ${{ secrets.NAME }}.")
    trust_hints: bool = Field(False, description="Believe the server's read-only hints.")
    effects: dict[str, Effect] = Field({}, description="The effect class of single tools.")

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("give either `command` or `url`")
        return self


class ModelSettings(Authored):
    input_price: float | None = Field(None, ge=0, description="USD per million tokens.")
    output_price: float | None = Field(None, ge=0, description="USD per million tokens.")
    requests_per_minute: float | None = Field(None, gt=0, description="Over all executors.")


class Settings(MonitorSettings):
    nats_url: str | None = Field(None, description="Several are separated by commas.")
    nats_user: str | None = None
    nats_password: SecretStr | None = None
    nats_ca: Path | None = Field(None, description="Who signed the server's certificate.")
    nats_cert: Path | None = Field(None, description="Ours, if the server asks for one.")
    nats_key: Path | None = Field(None, description="That certificate's key.")
    data: Path = Path(".mendflow")
    host: str = "127.0.0.1"
    port: int = Field(8420, ge=0, le=65535)
    nats_port: int = Field(4222, ge=0, le=65535)
    token: SecretStr | None = None
    replicas: int = Field(1, ge=1, le=5, description="Copies of each stream in a NATS cluster.")
    backlog: int = Field(100_000, ge=1, description="Open runs past which tasks are rejected.")
    retention_days: float = Field(30, gt=0, description="How long finished tasks are kept.")
    reserve_mb: int = Field(200, ge=0, description="Storage kept for the runs that are open.")
    log_format: Literal["text", "json"] = "text"
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    span_content: bool = Field(True, description="Whether exported spans hold values.")

    tools: list[Path] = []
    labels: list[str] = []
    location: str | None = None
    slots: int = Field(1000, ge=1, description="Runs that one executor holds at once.")
    drain_seconds: float = Field(30, ge=0, description="How long a stop waits for effects.")
    sandbox: Literal["required", "unsafe"] = "required"
    sandbox_memory_mb: int = Field(256, ge=32)
    mcp: dict[str, McpServer] = {}

    model: str | None = Field(None, description="The model that diagnoses and repairs.")
    models: dict[str, ModelSettings] = {}
    repairs_per_day: int = Field(10, ge=0, description="For each workflow.")
    repair_seconds: float = Field(60, gt=0, description="How long one repair may search.")
    repair_usd: float = Field(1.0, ge=0, description="What one repair may spend on models.")
    finish_per_second: float = Field(200, gt=0, description="Failed runs of one incident.")
    finish_within_hours: float = Field(72, gt=0, description="Older failures need `retry`.")

    allow_plan_effects: bool = Field(False, description="Plans with effects need no approval.")
    plan_seconds: float = Field(30, gt=0, description="How long one plan may be searched for.")
    plan_usd: float = Field(1.0, gt=0, description="What that search may spend on models.")
    agent_rest_seconds: float = Field(300, gt=0, description="A first stay in the archive.")
    drift_experiments_per_day: int = Field(0, ge=0, description="For each workflow.")
    drift_experiment_usd: float = Field(1.0, ge=0, description="What one may spend on models.")
    drift_experiment_calls: int = Field(2000, ge=0, description="Its requests to models.")
    drift_experiment_canary: float | None = Field(None, gt=0, lt=1, description="A share of tasks.")

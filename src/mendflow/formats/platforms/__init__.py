"""What the converters for Dify, n8n and Coze share. `table.py` lists them."""

from mendflow.formats.platforms.changes import Changes, StepChange, changes_between, steps_in
from mendflow.formats.platforms.conversion import (
    Answer,
    Conversion,
    Credential,
    Fidelity,
    InexpressibleError,
    NodeReport,
    Platform,
    Refusal,
    UnconvertibleError,
)
from mendflow.formats.platforms.models import litellm_name, platform_model
from mendflow.formats.platforms.naming import StepIds, identifier, secret_name, slug
from mendflow.formats.platforms.writing import key_of, literal, unsupported_step

__all__ = [
    "Answer",
    "Changes",
    "Conversion",
    "Credential",
    "Fidelity",
    "InexpressibleError",
    "NodeReport",
    "Platform",
    "Refusal",
    "StepChange",
    "StepIds",
    "UnconvertibleError",
    "changes_between",
    "identifier",
    "key_of",
    "litellm_name",
    "literal",
    "platform_model",
    "secret_name",
    "slug",
    "steps_in",
    "unsupported_step",
]

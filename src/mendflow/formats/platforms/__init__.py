"""What the converters for Dify, n8n and Coze share. `table.py` lists them."""

from mendflow.formats.platforms.changes import Changes, StepChange, changes_between, steps_in
from mendflow.formats.platforms.conversion import (
    MISSHAPEN,
    Answer,
    Conversion,
    Credential,
    Fidelity,
    InexpressibleError,
    NodeReport,
    Platform,
    Refusal,
    UnconvertibleError,
    UnsupportedError,
)
from mendflow.formats.platforms.models import litellm_name, platform_model
from mendflow.formats.platforms.naming import StepIds, identifier, secret_name, slug
from mendflow.formats.platforms.python_syntax import foreign_imports, python_tree
from mendflow.formats.platforms.writing import key_of, literal, problem_with, unsupported_step

__all__ = [
    "MISSHAPEN",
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
    "UnsupportedError",
    "changes_between",
    "foreign_imports",
    "identifier",
    "key_of",
    "litellm_name",
    "literal",
    "platform_model",
    "problem_with",
    "python_tree",
    "secret_name",
    "slug",
    "steps_in",
    "unsupported_step",
]

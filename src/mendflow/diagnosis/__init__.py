"""Names the step at which a run went wrong, and the cause."""

from typing import get_args

from mendflow.diagnosis.attribution import diagnose, refine, specifications
from mendflow.diagnosis.precedents import precedent_of, signature
from mendflow.diagnosis.profile import Profile
from mendflow.diagnosis.tracing import trace_of, with_workflow
from mendflow.model.diagnosis import Source

SOURCES: tuple[Source, ...] = get_args(Source)

__all__ = [
    "SOURCES",
    "Profile",
    "diagnose",
    "precedent_of",
    "refine",
    "signature",
    "specifications",
    "trace_of",
    "with_workflow",
]

"""Finds a patch for a workflow's failing cases, and proves it by trials that perform no effect."""

from mendflow.repair.loop import repair
from mendflow.repair.outcomes import RecordedCase

__all__ = ["RecordedCase", "repair"]

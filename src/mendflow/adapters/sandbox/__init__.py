"""Runs the code of `python`, `javascript` and `template` steps where it can do no harm.

Each language has a zygote: a warm process that never sees a step's code or data. For each call it
forks a child, which gives up every system call that reaches outside it, runs the code and ends.
The child cannot open even the standard library, so it asks mendflow's process for each module.
"""

from mendflow.adapters.sandbox.sandboxes import Sandboxes

__all__ = ["Sandboxes"]

"""Drives a run: folds its events into state, and starts each step when it is ready."""

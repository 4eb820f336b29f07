"""Allocation beside its baselines, on real processes."""

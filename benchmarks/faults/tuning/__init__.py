"""The workflows that diagnosis and repair are tuned on, each beside its world."""

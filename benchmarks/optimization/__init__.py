"""Optimizes two workflows on BANKING77 with real models, beside DSPy."""

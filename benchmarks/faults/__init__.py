"""Breaks working workflows on purpose, and scores diagnosis and repair on the result."""

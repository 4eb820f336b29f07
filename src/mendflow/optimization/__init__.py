"""Measures workflows: the shape of their graphs, and their report cards."""

"""Measures workflows, and searches by trials for versions that are better, cheaper or faster."""

"""Finds and proves patches for diagnosed incidents."""

"""Draws up report cards of deployed workflows."""

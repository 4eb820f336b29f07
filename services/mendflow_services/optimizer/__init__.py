"""Draws up report cards of deployed workflows, and looks for better versions of them."""

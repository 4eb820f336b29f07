"""Learns what passing runs look like, and groups failed ones into diagnosed incidents."""

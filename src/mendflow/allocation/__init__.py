"""Decides which executor runs what. It is told of events, and has no I/O or clock of its own."""

"""Decides which executor runs what. It is told of events, and does no I/O."""

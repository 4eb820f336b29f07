"""Admits tasks, keeps versions, and assigns runs to executors."""

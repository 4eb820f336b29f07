"""Runs workflows and trials: the only service that calls tools or runs users' code."""

"""Kills and pauses real processes while runs go on, and then audits what happened."""

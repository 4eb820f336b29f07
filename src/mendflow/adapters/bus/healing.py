"""Incidents and their repairs, as kept on the bus."""

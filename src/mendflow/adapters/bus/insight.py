"""Questions for the monitor and the optimizer."""

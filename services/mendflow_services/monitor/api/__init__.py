"""The HTTP API, and the access rules that also guard the dashboard."""

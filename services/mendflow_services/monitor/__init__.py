"""Watches the other services, keeps the analytics, and serves the dashboard and the HTTP API."""

"""The Python client of a running mendflow: `Client`, and its blocking twin."""

from mendflow.client.asynchronous import Client
from mendflow.client.blocking import BlockingClient

__all__ = ["BlockingClient", "Client"]

"""The topology of docker/compose.yaml as processes, with the NATS configuration of infra/."""

import asyncio
import os
import subprocess
from contextlib import aclosing
from pathlib import Path
from unittest.mock import patch

from mendflow import BlockingClient
from mendflow.adapters.bus.connection import Bus
from mendflow.adapters.nats_binary import find_nats_server
from mendflow.formats.settings_file import load_settings
from tests.support.cluster import PATIENCE, Cluster, eventually, free_port, is_listening

NATS = Path(__file__).parents[2] / "infra" / "nats"
TLS_FILES = {"CA": "ca.pem", "CERT": "server.pem", "KEY": "server.key"}


class Topology(Cluster):
    """Its `client` and its commands are the operator's."""

    def __init__(self, folder, env=None):
        super().__init__(folder, env=env, nodes=3)
        self.secrets = self.folder / "secrets"
        subprocess.run([NATS / "make-secrets.sh", self.secrets], check=True)
        lines = (self.secrets / "passwords.env").read_text().split()
        self.passwords = dict(line.split("=") for line in lines)
        self.url = self.url.replace("nats://", "tls://")
        self.env |= {"MENDFLOW_NATS_URL": self.url, **self.login("operator")}

    def login(self, user):
        return {
            "MENDFLOW_NATS_CA": str(self.secrets / "ca.pem"),
            "MENDFLOW_NATS_USER": user,
            "MENDFLOW_NATS_PASSWORD": self.passwords[f"{user.upper()}_PASSWORD"],
        }

    def connected(self, user="operator", node=None):
        url = self.url if node is None else self.url.split(",")[node]
        with patch.dict(os.environ, self.env | self.login(user)):
            return BlockingClient(url)

    def on_bus(self, work, user="operator"):
        """Await `work(bus)` on a connection of that user's."""
        with patch.dict(os.environ, self.env | self.login(user)):
            settings = load_settings()

        async def connected():
            async with aclosing(await Bus.connect(settings, "test", PATIENCE)) as bus:
                return await work(bus)

        return asyncio.run(connected())

    def start_broker(self, node=0):
        routes = [f"127.0.0.1:{port}" for port in self._route_ports]
        env = self.passwords | {
            "NODE_NAME": f"nats-{node}",
            "NODE_LISTEN": f"127.0.0.1:{self.ports[node]}",
            "NODE_CLUSTER": routes[node],
            "NODE_PROBES": f"127.0.0.1:{free_port()}",
            "NODE_STORE": f'"{self.folder / f"nats{node}"}"',
            **{f"ROUTE_{n}": f"nats://{route}" for n, route in enumerate(routes, 1)},
            **{f"TLS_{part}": f'"{self.secrets / name}"' for part, name in TLS_FILES.items()},
            "STORE_LIMIT": "3GB",
        }
        command = [find_nats_server(print), "-c", NATS / "nats.conf"]
        assert self._spawn([*command, "-t"], env).wait() == 0, self.log
        self.brokers[node] = self._spawn(command, env)
        eventually(lambda: is_listening(self.ports[node]))

    def spawn(self, service, *arguments, env=None, **more):
        return super().spawn(service, *arguments, env=self.login(service) | (env or {}), **more)

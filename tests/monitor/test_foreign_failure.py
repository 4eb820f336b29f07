"""An application that knows only OpenTelemetry fails, and gets a diagnosis."""

import subprocess
import sys

import httpx2 as httpx

from tests.support.cluster import Cluster, clean_environment, eventually

APPLICATION = """
import contextlib
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
span = provider.get_tracer("app").start_as_current_span
tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "weather"}
with contextlib.suppress(RuntimeError), span("plan a trip"):
    with span("execute_tool weather", attributes=tool):
        raise RuntimeError("401 Unauthorized: the API key has expired")
provider.shutdown()
"""


def test_its_failure_is_diagnosed_and_shown(tmp_path):
    with Cluster(tmp_path) as cluster:
        cluster.start("monitor", "diagnoser")
        url = f"http://127.0.0.1:{cluster.http_port}"
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_SERVICE_NAME": "trips", "NO_PROXY": "*"}
        subprocess.run(
            [sys.executable, "-c", APPLICATION], env=clean_environment() | env, check=True
        )
        [incident] = eventually(cluster.client.incidents)
        diagnosis = incident["diagnosis"]
        assert "weather" in diagnosis["step"]
        assert diagnosis["cause"] == "access_denied"
        page = httpx.get(f"{url}/incidents/{incident['id']}", trust_env=False, timeout=60)
        assert "the API key has expired" in page.text

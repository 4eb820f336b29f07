"""Three NATS servers with TLS and a user for each service, as infra/ sets them up."""

import json
import re
import signal
from pathlib import Path

import pytest
import yaml

from mendflow import MendflowError
from mendflow.adapters.bus import layout, reading
from mendflow_services.permissions import users_conf
from mendflow_services.supervisor import SERVICES
from tests.deployment.topology import NATS, Topology
from tests.support.cluster import PATIENCE, eventually, mendflow
from tests.support.mocks import MockServer, Response

ROOT = Path(__file__).parents[2]
ORDERS = """
name: orders
heal: auto
inputs: {order: {type: string}}
steps:
  find: {kind: http, url: "SHOP/orders/${{ inputs.order }}"}
  pay: {kind: http, after: [find], method: POST, url: "SHOP/pay/${{ inputs.order }}"}
  total: {kind: set, after: [pay], value: "${{ steps.find.body.total }}"}
outputs: {total: "${{ steps.total }}"}
"""


@pytest.fixture(scope="module")
def shop():
    with MockServer() as shop:
        shop.on("GET", "/orders/*", lambda request: {"total": len(request.path)})
        yield shop.on("POST", "/pay/*", Response({}, delay=0.1))


@pytest.fixture(scope="module")
def system(shop, tmp_path_factory):
    with Topology(tmp_path_factory.mktemp("topology")) as system:
        system.start(*SERVICES, "executor")
        system.deploy(ORDERS.replace("SHOP", shop.url))
        yield system
        refused = [line for line in system.log.splitlines() if "Violation" in line]
        assert not [line for line in refused if not re.search('User "client"|user:client"', line)]
        assert "Traceback" not in system.log, system.log


def test_the_committed_users_are_those_of_the_table():
    assert (NATS / "users.conf").read_text() == users_conf(), "run `make schemas`"


def test_a_client_submits_and_its_failed_task_is_healed(system, shop):
    for node, order in enumerate("abc"):
        with system.connected("client", node) as client:
            assert client.run("orders", {"order": order}, timeout=PATIENCE).status == "succeeded"
    with system.connected("client") as client:
        shop.on("GET", "/orders/new*", lambda request: {"sums": {"total": len(request.path)}})
        healed = client.run("orders", {"order": "new"}, healing=True, timeout=PATIENCE)
        assert client.run("nowhere", timeout=PATIENCE).status == "rejected"
    assert (healed.outputs, healed.version) == ({"total": 11}, 2)
    assert len(shop.sent("POST", "/pay/new")) == 1


def test_a_client_can_neither_deploy_nor_write_to_a_log(system):
    env, log = system.env | system.login("client"), "mendflow.runs.orders.forged.1"
    refused = mendflow("deploy", "deployed.yaml", cwd=system.folder, env=env)
    assert (refused.returncode, "client may not do this" in refused.stderr) == (1, True)

    async def forge(bus):
        await bus.client.publish(log, b'{"events": []}')
        task = {"id": "sly", "workflow": "orders", "inputs": {"order": "sly"}}
        await bus.client.publish("mendflow.tasks.submit", json.dumps(task).encode(), reply=log)
        await bus.client.flush()

    system.on_bus(forge, user="client")
    with system.connected("client") as client:
        client.wait("orders", "sly", timeout=PATIENCE)
        with pytest.raises(MendflowError, match="may not do this"):
            client.approve("orders", "sly", "pay")
    assert system.on_bus(lambda bus: reading.last(bus, layout.RUNS.name, log)) is None


def test_a_wrong_password_or_authority_is_named(system):
    for change, words in (
        ({"MENDFLOW_NATS_PASSWORD": "not-the-password"}, "refuses the login"),
        ({"MENDFLOW_NATS_CA": ""}, "not trusted"),
    ):
        refused = mendflow("status", cwd=system.folder, env=system.env | change)
        assert (words in refused.stderr, "not-the-password" in refused.stderr) == (True, False)


def test_a_rolling_restart_loses_no_task_and_repeats_no_effect(system, shop):
    orders = []

    def send_some():
        for _ in range(8):
            orders.append(f"rolling{len(orders)}")
            system.client.submit("orders", {"order": orders[-1]}, id=orders[-1])

    for service in ("executor", "planner"):
        for old in system.alive(service):
            system.start(service)
            send_some()
            system.kill(old, signal.SIGTERM)
            assert old.returncode == 0
    for order in orders:
        assert system.client.wait("orders", order, timeout=PATIENCE).status == "succeeded"
        assert len(shop.sent("POST", f"/pay/{order}")) == 1


def test_the_operator_can_back_up_and_finds_all_well(system):
    assert system.json("backup", "all.zip")["streams"] > 20
    eventually(lambda: {one["status"] for one in system.json("doctor")} == {"ok"}, every=1)


def test_compose_and_kubernetes_give_each_service_its_user_and_each_server_its_variables():
    compose = yaml.safe_load((ROOT / "docker/compose.yaml").read_text())["services"]
    files = [ROOT / f"infra/kubernetes/{name}.yaml" for name in ("nats", "services")]
    pods = {
        one["metadata"]["name"]: one["spec"]["template"]["spec"]["containers"][0]
        for file in files
        for one in yaml.safe_load_all(file.read_text())
        if "template" in one["spec"]
    }
    for name in SERVICES:
        assert (
            compose[name]["command"]
            == pods[name]["args"]
            == ["serve", name, "--probe-port", "8421"]
        )
        assert (
            compose[name]["environment"]["MENDFLOW_NATS_USER"]
            == pods[name]["env"][0]["value"]
            == name
        )
    conf = (NATS / "nats.conf").read_text() + users_conf()
    wanted = {name for name in re.findall(r'(?<!")\$([A-Z_0-9]+)', conf) if "PASSWORD" not in name}
    assert (
        wanted
        == set(compose["nats-1"]["environment"])
        == {one["name"] for one in pods["nats"]["env"]}
    )

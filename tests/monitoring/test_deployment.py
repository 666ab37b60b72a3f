"""The files in workers/ pass their checkers, and their commands work outside a container."""

import json
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from streamnb import Client
from streamnb.connection.program import install
from tests.serve.helpers import HAM

WORKERS = Path(__file__).parents[2] / "workers"
SERVICES = yaml.safe_load((WORKERS / "compose.yaml").read_text())["services"]
OBJECTS = [
    each
    for path in sorted(WORKERS.glob("kubernetes/*.yaml"))
    for each in yaml.safe_load_all(path.read_text())
]
CONTAINERS = {
    container["name"]: container
    for each in OBJECTS
    if each["kind"] == "Deployment"
    for container in each["spec"]["template"]["spec"]["containers"]
}


def test_compose_accepts_its_file_and_publishes_only_on_loopback(pytestconfig):
    prefix = pytestconfig.rootpath / ".pytest_cache" / "streamnb" / "docker-compose"
    install(prefix, "docker-compose")
    command = [prefix / "bin" / "docker-compose", "-f", WORKERS / "compose.yaml", "config"]
    services = json.loads(subprocess.check_output([*command, "--format", "json"]))["services"]
    ports = [port for each in services.values() for port in each.get("ports", ())]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}


def test_the_manifests_fit_the_schemas_of_kubernetes():
    for each in OBJECTS:
        if not each["apiVersion"].startswith("keda.sh/"):
            kubernetes_validate.validate(each, "1.34", strict=True)


@pytest.mark.parametrize("role", ["worker", "server"])
def test_a_containers_command_passes_its_probes(role, start):
    container, service = CONTAINERS[role], SERVICES[role]
    # They differ at most in the number of processes, which comes last.
    assert container["args"][:-1] == service["command"][:-1]
    listened = {word.removeprefix("0.0.0.0:") for word in container["args"] if ":" in word}
    assert listened == {str(port["containerPort"]) for port in container["ports"]}

    command = start(*("127.0.0.1:0" if ":" in word else word for word in service["command"]))
    command.wait_until_ready()
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert command.get(container[probe]["httpGet"]["path"])[0] == 200
    check = service["healthcheck"]["test"][-1].replace("9464", str(command.address("are")[1]))
    subprocess.run([sys.executable, "-c", check], check=True)


def test_keda_watches_the_streams_and_group_that_workers_use(start, config, shared_server):
    [scaled] = [each for each in OBJECTS if each["kind"] == "ScaledObject"]
    triggers = [each["metadata"] for each in scaled["spec"]["triggers"]]

    def lag(trigger):
        """As KEDA reads it: the group's lag, or with no such group the stream's length."""
        groups = shared_server.client.xinfo_groups(trigger["stream"])
        lags = {group["name"].decode(): group["lag"] for group in groups}
        return lags.get(trigger["consumerGroup"], shared_server.client.xlen(trigger["stream"]))

    with Client(config=config) as client:
        for _ in range(2):  # Before there is a group, and after its entries were trimmed.
            client.send_many(["hello"] * 3)
            client.learn(HAM, "ham")
            assert list(map(lag, triggers)) == [3, 1]
            assert start("work", "--drain").process.wait(180) == 0
            assert list(map(lag, triggers)) == [0, 0]
    groups = shared_server.client.xinfo_groups(triggers[0]["stream"])
    assert [group["name"].decode() for group in groups] == [triggers[0]["consumerGroup"]]

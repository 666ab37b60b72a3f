"""A running command, watched from outside."""

import json
import re
import socket
import subprocess
from contextlib import closing
from http.client import HTTPConnection

from prometheus_client.parser import text_string_to_metric_families

from tests.protocols import wire
from tests.serve.helpers import STREAMNB, environment, read_all
from tests.servers import wait_for


class Command:
    def __init__(self, log, redis_url, *words):
        self._log = log
        with log.open("wb") as file:
            self.process = subprocess.Popen(
                [*STREAMNB, *words, "--log-format", "json"], env=environment(redis_url), stderr=file
            )

    def logs(self):
        return [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]

    def address(self, what):
        found = wait_for(lambda: re.search(rf"{what} on ([\d.]+):(\d+)", self._log.read_text()))
        return found[1], int(found[2])

    def get(self, path):
        with closing(HTTPConnection(*self.address("health are"), timeout=30)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def wait_until_ready(self):
        wait_for(lambda: self.get("/readyz")[0] == 200, 180)  # The first start compiles.

    def metric(self, name, **labels):
        """Return the sum of the matching samples, or None if there are none."""
        values = [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics")[1])
            for sample in family.samples
            if sample.name == f"streamnb_{name}" and labels.items() <= sample.labels.items()
        ]
        return sum(values) if values else None

    def spamd(self, verb, mail, *headers):
        client = socket.create_connection(self.address("spamd"), 60)
        client.sendall(wire.spamd_request(verb, mail, *headers))
        return read_all(client)

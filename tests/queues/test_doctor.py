from contextlib import closing

import pytest

from streamnb import Client
from streamnb.monitoring import Reporter, SharedCounters
from streamnb.upkeep.checks import check_queues
from tests.servers import wait_for


@pytest.mark.parametrize("kind", ["rabbitmq", "kafka"])
def test_on_a_broker_doctor_counts_the_fleet_s_workers(on_broker, kind, monkeypatch):
    def workers():
        return next((f.level, f.detail) for f in check_queues(config) if f.check == "workers")

    config = on_broker(kind)
    with Client(config=config) as client:
        client.send("is anyone there?")
    wait_for(lambda: workers() == ("problem", "None is alive, and messages are waiting: 1."))
    monkeypatch.setattr("streamnb.monitoring.fleet.REPORT_SECONDS", 0.05)
    with (
        closing(SharedCounters.create(1)) as counters,
        closing(Reporter(config, "worker", counters)),
    ):
        counters.join().tick(600)
        wait_for(lambda: workers() == ("ok", "1 alive."))

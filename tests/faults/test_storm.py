"""Short by default. FAULT_OPERATIONS=200000 makes it long, and FAULT_SEED picks another run."""

import os

import pytest

from tests.faults import workers
from tests.faults.storm import Storm
from tests.setups import Cluster, Sentinel, Single

OPERATIONS = int(os.environ.get("FAULT_OPERATIONS", 5000))
SEED = int(os.environ.get("FAULT_SEED", 0))
ROUNDS = max(12, OPERATIONS // 1000)
USUAL = ["kill_a_worker", "pause_a_worker", "cut_connections"]


def test_promises_hold_while_workers_connections_and_redis_die(redis_program, tmp_path):
    with Single(redis_program, durable=True) as setup:
        assert Storm(setup, tmp_path, SEED).run(OPERATIONS, ROUNDS, [*USUAL, "restart_redis"]) == []


def test_promises_hold_while_cluster_slots_migrate(redis_program, tmp_path):
    faults = ["restart_redis", *USUAL * 2, *["migrate_a_slot"] * 5]
    with Cluster(redis_program, durable=True) as setup:
        assert Storm(setup, tmp_path, SEED, partitions=4).run(OPERATIONS, ROUNDS, faults) == []


def test_promises_hold_through_a_failover_if_a_replica_is_waited_for(redis_program, tmp_path):
    faults = ["fail_over", *USUAL * 6]
    with Sentinel(redis_program) as setup:
        assert Storm(setup, tmp_path, SEED, wait_replicas=1).run(OPERATIONS, ROUNDS, faults) == []


@pytest.mark.parametrize(
    ("patch", "promise"),
    [(workers.count_repeated_lessons, "counters"), (workers.publish_repeated_verdicts, "verdicts")],
)
def test_the_storm_notices_when_idempotence_is_switched_off(
    redis_program, tmp_path, patch, promise
):
    with Single(redis_program) as setup:
        assert Storm(setup, tmp_path, SEED, [patch]).run(800, 3, USUAL) == [promise]

"""Things that went wrong for people who run other filters and consumers."""

import itertools
import signal

import pytest
from msgspec.structs import replace

from streamnb import Classifier, Client, Document, Lesson
from streamnb.queues import Lag
from streamnb.store import read_memory
from tests.classifier.test_upkeep import BUDGET, assert_sums_hold, with_new_words
from tests.faults import workers
from tests.faults.storm import Traffic
from tests.models import stored_counters
from tests.servers import wait_for


@pytest.fixture
def start_worker(config, tmp_path):
    started, quick = [], replace(config, batch_size=8, reclaim_after=0.2, max_attempts=100)

    def start():
        started.append(workers.start(workers.work, quick, [], tmp_path, workers.shorten_the_lease))
        return started[-1]

    yield start
    for worker in started:
        worker.kill()
        worker.join()


def unfinished(client, queue):
    lag = getattr(client.queues.stats(), queue)
    return lag.unread + lag.pending


def kill_after_progress(worker, client, queue):
    before = unfinished(client, queue)
    wait_for(lambda: unfinished(client, queue) < max(before, 1), 120)
    worker.kill()


def test_twenty_workers_killed_during_training_leave_exact_totals(config, start_worker):
    Classifier(config=config, preset="text")
    traffic, running = Traffic(1), [start_worker()]
    with Client(config=config) as client:
        for _ in range(20):
            running.append(start_worker())
            client.teach(traffic.take(60)[0])
            kill_after_progress(running.pop(0), client, "learn")
        wait_for(lambda: unfinished(client, "learn") == 0, 120)
    assert stored_counters(config.redis_url) == traffic.recount()


def test_ten_workers_shrinking_to_one_give_each_message_one_verdict(config, start_worker):
    traffic, running = Traffic(2), [start_worker() for _ in range(10)]
    with Client(config=config, partitions=3) as client:
        client.teach(traffic.take(100)[0])
        traffic.asked.clear()
        for victim in running[1:]:
            client.send_many(traffic.take(1000)[1])
            kill_after_progress(victim, client, "classify")
        wait_for(lambda: client.queues.stats().classify == Lag(0, 0), 120)
        assert sorted(verdict.id for verdict in client.queues.verdicts()) == sorted(traffic.asked)


def test_a_pruner_killed_at_any_point_leaves_nothing_to_clean_up(config, shared_server):
    raw, classifier = shared_server.client, Classifier(config=config, preset="text", word_pairs=0)
    classifier.learn_many(with_new_words(950))
    classifier.change(memory_budget=BUDGET)
    assert read_memory(config) > 1.3 * BUDGET
    keys, sizes, config = set(raw.keys()), set(), replace(config, mirror=False)
    # Each pruner gets further than the last, until one is left with little enough to finish.
    for trips, sent in itertools.product(range(2, 100), (False, True)):
        pruner = workers.start(workers.prune, config, trips, sent)
        pruner.join(120)
        if pruner.exitcode == 0:
            break
        assert pruner.exitcode == -signal.SIGKILL
        assert 0 < (lease := raw.pttl("streamnb:{default}:writer")) <= 2000 or lease == -2
        raw.delete("streamnb:{default}:writer")  # Only to spare waiting for it.
        assert set(raw.keys()) <= keys
        if (size := raw.hget("streamnb:{default}:model", "vocabulary")) not in sizes:
            sizes.add(size)
            assert_sums_hold(config.redis_url)
    assert len(sizes) >= 3
    assert read_memory(config) <= BUDGET
    assert_sums_hold(config.redis_url)
    lesson = Lesson(Document("still learning", "last", ("ham",)))
    assert classifier.teach([lesson])[0].status == "learned"
    assert classifier.unlearn(id="last").status == "unlearned"

"""Whatever goes wrong, each message ends as exactly one verdict, learn or dead letter."""

import logging
import os
import signal

import pytest
import redis
from msgspec.structs import replace

from streamnb.classifier import Classifier
from streamnb.client import Client
from streamnb.connection import connect
from streamnb.queues import Lag
from streamnb.values.config import Config
from streamnb.values.document import Document
from streamnb.values.errors import StreamnbError, Unavailable
from streamnb.values.lesson import Lesson
from streamnb.worker import loop, run_workers
from tests.servers import wait_for
from tests.worker.helpers import (
    counters,
    counters_of_one_process,
    drain,
    mails,
    worker_process,
    working,
)


def send_work(client, lessons=100, questions=100):
    training, unseen = mails(lessons), mails(questions, "unseen")
    client.teach(map(Lesson, training))
    client.send_many(unseen)
    return training, unseen


def is_finished(client):
    stats = client.queues.stats()
    return stats.learn == stats.classify == Lag(0, 0)


def assert_exactly_once(client, training, unseen, dead=()):
    assert is_finished(client)
    assert counters(client.config) == counters_of_one_process(training)
    assert sorted(v.id for v in client.queues.verdicts()) == sorted(d.name for d in unseen)
    assert [letter.id for letter in client.queues.dead_letters()] == list(dead)


def worker_pids(server):
    consumers = server.client.xinfo_consumers("streamnb:{default:0}:classify", "workers")
    names = [consumer["name"].split(b":") for consumer in consumers]
    return {int(parts[-2]) for parts in names if len(parts) > 1}


def pids_of_busy_workers(client, server, count):
    """Redis 7.0 lists a consumer only once it has had a message, so keep some coming."""
    client.queues.consumer().close()  # Creates the group.
    sent = []

    def enough():
        sent.extend(mails(4, f"extra{len(sent)}-"))
        client.send_many(sent[-4:])
        return len(pids := worker_pids(server)) >= count and pids

    return wait_for(enough, 120), sent


def test_workers_killed_between_commit_and_acknowledgement_repeat_nothing(config, client):
    config = replace(config, batch_size=16, reclaim_after=0.2)
    training, unseen = send_work(client)
    client.learn("a text with no identity of its own", "ham")
    for fault in ("die after learning", "die after classifying"):
        with worker_process(config, drain=True, fault=fault) as process:
            assert process.wait() == -signal.SIGKILL
    drain(config)
    text = Document("a text with no identity of its own", labels=("ham",))
    assert_exactly_once(client, [*training, text], unseen)


@pytest.mark.parametrize("fault", ["poison", "hang"])
def test_a_message_that_stops_its_worker_becomes_the_only_dead_letter(config, client, fault):
    config = replace(config, reclaim_after=0.2, max_attempts=1, batch_timeout=2)
    training, unseen = send_work(client, 4, 4)
    client.send_many([Document("fatal", "poison"), *(after := mails(3, "after"))])
    for expected in (-signal.SIGKILL, -signal.SIGKILL):
        with worker_process(config, drain=True, fault=fault) as process:
            assert process.wait() == expected
    drain(config)
    assert_exactly_once(client, training, unseen + after, dead=["poison"])


def test_sigterm_finishes_the_batch_and_exits_cleanly(config, client):
    client.send_many(mails(25))
    config = replace(config, batch_size=10)
    with worker_process(config, fault="terminate while classifying") as process:
        assert (process.wait(), process.stderr.read()) == (0, b"")
    stats = client.queues.stats()
    assert (stats.verdicts, stats.classify) == (10, Lag(15, 0))


def test_a_supervisor_replaces_killed_workers_and_passes_on_sigterm(config, client, shared_server):
    config = replace(config, batch_size=4, reclaim_after=0.5)
    with worker_process(config, processes=2) as supervisor:
        first, extra = pids_of_busy_workers(client, shared_server, 2)
        training, unseen = send_work(client, 300, 300)
        for pid in first:
            os.kill(pid, signal.SIGKILL)
        last = mails(1, "last")
        client.wait_many(client.send_many(last), 120)
        wait_for(lambda: is_finished(client))
        supervisor.terminate()
        assert supervisor.wait() == 0
        assert supervisor.stderr.read().count(b"killed by signal 9") == 2
    assert_exactly_once(client, training, unseen + extra + last)


def test_workers_end_with_their_supervisor(config, client, shared_server):
    with worker_process(config, processes=2) as supervisor:
        client.classify("is anyone there?", 120)
        supervisor.kill()
        # The children share this pipe, so it ends only when the last of them has.
        assert supervisor.stderr.read() == b""
    wait_for(lambda: not worker_pids(shared_server))


def test_sigterm_while_kernels_load_ends_a_worker_quietly(config):
    with worker_process(config, fault="terminate in a callback") as worker:
        assert (worker.stderr.read(), worker.wait()) == (b"", 0)


def test_several_processes_drain_and_exit(config, client):
    training, unseen = send_work(client)
    run_workers(replace(config, batch_size=8), processes=2, drain=True)
    assert_exactly_once(client, training, unseen)
    assert all(verdict.outcome != "untrained" for verdict in client.queues.verdicts())


def test_a_supervisor_reports_what_no_restart_can_cure(config, shared_server):
    shared_server.client.set("streamnb:{default:0}:learn", "not a stream")
    with pytest.raises(StreamnbError, match="wrong kind"):
        run_workers(config, processes=2)


@pytest.mark.parametrize("processes", [1, 2])
def test_workers_that_start_while_redis_is_down_wait_for_it(own_server, processes):
    config = Config(redis_url=own_server.url)
    own_server.kill()
    with worker_process(config, processes=processes) as worker:
        assert b"keeps trying" in worker.stderr.readline()
        own_server.start()
        with Client(config=config) as client:
            assert client.classify("hello").outcome == "untrained"


def test_sigterm_ends_the_wait_for_redis(tmp_path):
    with worker_process(Config(redis_url=f"unix://{tmp_path}/none.sock")) as worker:
        assert b"none.sock" in worker.stderr.readline()
        worker.terminate()
        assert worker.wait(30) == 0


def test_a_drain_that_cannot_start_gives_up(tmp_path, monkeypatch):
    monkeypatch.setattr("streamnb.worker.loop.DRAIN_PATIENCE_SECONDS", 0.1)
    with pytest.raises(Unavailable, match=r"none\.sock"):
        run_workers(Config(redis_url=f"unix://{tmp_path}/none.sock"), drain=True)


def test_a_worker_rides_out_restarts_and_script_flushes_in_mid_batch(own_server):
    config = Config(redis_url=own_server.url, batch_size=10, max_attempts=1)
    faults = [own_server.kill, own_server.client.script_flush, own_server.restart]
    pending = {"teach": faults.copy(), "classify": faults.copy()}

    def strike(kind, result):
        if pending[kind]:
            pending[kind].pop()()
        return result

    class Unlucky(Classifier):
        def teach(self, lessons):
            return strike("teach", super().teach(lessons))

        def classify_many(self, documents):
            return strike("classify", super().classify_many(documents))

    class Reviver(logging.Handler):
        def emit(self, record):
            if own_server.process.poll() is not None:
                own_server.start()

    with Client(config=config) as client, pytest.MonkeyPatch.context() as patch:
        # Redis comes back only once the worker has met the outage.
        patch.setattr(loop, "_QUIET_SECONDS", 0)
        patch.setattr(loop.log, "handlers", [Reviver()])
        training, unseen = send_work(client)
        drain(config, Unlucky)
        assert pending == {"teach": [], "classify": []}
        assert_exactly_once(client, training, unseen)


def test_a_running_worker_restarts_the_embedded_server(embedded_config):
    with Client(config=embedded_config) as client:
        client.send(Document("a", "before"))
        with working(embedded_config):
            wait_for(lambda: client.queues.stats().verdicts)
            with connect(embedded_config) as raw:
                pid = raw.info()["process_id"]
            by_url = Config(redis_url=f"unix://{raw.get_connection_kwargs()['path']}")
            os.kill(pid, signal.SIGKILL)

            def is_back():
                try:
                    with connect(by_url) as onlooker:  # By URL, it starts nothing itself.
                        return onlooker.info()["process_id"] != pid
                except Unavailable, redis.ConnectionError:
                    return False

            wait_for(is_back)
            client.classify(Document("a", "after"))
        assert [verdict.id for verdict in client.queues.verdicts()] == ["before", "after"]


def test_at_maxmemory_classifying_goes_on_and_lessons_wait(own_server, caplog):
    config = Config(redis_url=own_server.url, max_attempts=1)
    with Client(config=config) as client:
        client.teach(map(Lesson, early := mails(20, "early")))
        drain(config)
        training, unseen = send_work(client)
        own_server.client.config_set("maxmemory", 1)
        with working(config):
            wait_for(lambda: client.queues.stats().verdicts == len(unseen))
            assert "out of memory" in caplog.text
            assert counters(config).documents == len(early)
            own_server.client.config_set("maxmemory", 0)
            wait_for(lambda: is_finished(client))
        assert_exactly_once(client, early + training, unseen)


def test_a_drain_that_cannot_learn_gives_up_and_loses_nothing(own_server, monkeypatch):
    config = Config(redis_url=own_server.url, max_attempts=1)
    monkeypatch.setattr(loop, "DRAIN_PATIENCE_SECONDS", 0.1)
    with Client(config=config) as client:
        training, unseen = send_work(client)
        own_server.client.config_set("maxmemory", 1)
        with pytest.raises(StreamnbError, match=r"out of memory.*stay queued"):
            drain(config)
        own_server.client.config_set("maxmemory", 0)
        drain(config)
        assert_exactly_once(client, training, unseen)


def test_a_worker_reports_a_trimmed_message_lost_and_goes_on(config, client, shared_server):
    lost = client.send("trimmed")
    training, unseen = send_work(client, 4, 4)
    client.queues.consumer().claim(["classify"])
    shared_server.client.xtrim("streamnb:{default:0}:classify", maxlen=4, approximate=False)
    drain(replace(config, reclaim_after=0.1))
    assert_exactly_once(client, training, unseen, dead=[lost.entry])

import time

import pytest
import redis
from msgspec.structs import replace

from streamnb.classifier import Classifier
from streamnb.queues import Lag
from streamnb.values.document import Document
from streamnb.values.errors import IncompatibleFormat
from streamnb.values.lesson import Lesson
from streamnb.worker import models, run_workers
from tests.servers import wait_for
from tests.worker.helpers import counters, counters_of_one_process, drain, mails, working


def recording(events):
    class Recording(Classifier):
        def teach(self, lessons):
            events.append("learn")
            return super().teach(lessons)

        def classify_many(self, documents):
            events.append("classify")
            return super().classify_many(documents)

    return Recording


def reasons(client):
    return {letter.id: letter.reason for letter in client.queues.dead_letters()}


def test_a_drain_learns_everything_first_and_scores_like_a_direct_call(config, client):
    training, unseen = mails(60), mails(20, "unseen")
    tickets = client.send_many(unseen)
    client.teach(map(Lesson, training))
    run_workers(replace(config, batch_size=7), drain=True)
    assert counters(config) == counters_of_one_process(training)
    verdicts = client.wait_many(tickets, 0)
    assert [verdict.label for verdict in verdicts] == [d.labels[0] for d in unseen]
    with Classifier(config=config) as direct:
        assert verdicts == direct.classify_many(unseen)


def test_neither_queue_starves_the_other(config, client):
    client.send_many(mails(3))
    client.teach(map(Lesson, mails(3)))
    events = []
    with working(replace(config, batch_size=1), recording(events)):
        wait_for(lambda: len(events) == 6)
    assert events == ["learn", "classify"] * 3


def test_unlearning_is_done_before_any_verdict(config, client):
    training = mails(30)
    client.teach([*map(Lesson, training), *(Lesson(d, unlearn=True) for d in training[:20])])
    client.send(training[0])
    events = []
    drain(replace(config, batch_size=10), recording(events))
    assert events == ["learn"] * 5 + ["classify"]
    assert counters(config) == counters_of_one_process(training[20:])


def test_a_bad_message_harms_no_other_in_its_batch(config, client, shared_server, caplog):
    class Fragile(Classifier):
        def classify_many(self, documents):
            if any(document.id == "bug" for document in documents):
                raise ValueError("private words")
            return super().classify_many(documents)

    client.send_many([Document("a", "first"), Document("a", "bug")])
    shared_server.client.xadd("streamnb:{default:0}:classify", {"id": "empty"})
    shared_server.client.xadd("streamnb:{default:0}:classify", {"id": "m", "text": 1, "model": "}"})
    client.send(Document("a", "last"))
    client.learn(Document("one text", "reused"), "ham")
    client.learn(Document("another text", "reused"), "ham")
    client.learn("a third", "spam")
    drain(config, Fragile)
    assert [verdict.id for verdict in client.queues.verdicts()] == ["first", "last"]
    dead = reasons(client)
    assert dead.keys() == {"bug", "empty", "m", "reused"}
    assert "ValueError" in dead["bug"]
    assert "private" not in dead["bug"] + caplog.text
    assert counters(config).documents == 2


def test_messages_may_name_more_models_than_stay_open(config, client, monkeypatch):
    monkeypatch.setattr(models, "MAX_OTHER_MODELS", 4)
    opened = set()

    class Counted(Classifier):
        def __init__(self, config):
            super().__init__(config=config)
            opened.add(self)
            assert len(opened) <= 1 + models.MAX_OTHER_MODELS

        def close(self):
            super().close()
            opened.remove(self)

    names = [f"model{number}" for number in range(models.MAX_OTHER_MODELS + 2)]
    for name in names:
        client.teach([Lesson(Document("some words", labels=(name,)))], model=name)
    tickets = [client.send("words", model=name) for name in names]
    drain(config, Counted)
    assert [list(v.probabilities) for v in client.wait_many(tickets, 0)] == [[n] for n in names]
    assert (counters(config).documents, opened) == (0, set())


def test_an_unreadable_model_stops_its_own_worker_but_not_anothers(config, client):
    class TooOld(Classifier):
        def classify_many(self, documents):
            raise IncompatibleFormat("Upgrade.")

    client.send(Document("a", "guest"), model="other")
    client.send(Document("a", "own"))
    with pytest.raises(IncompatibleFormat):
        drain(replace(config, batch_size=1), TooOld)
    assert reasons(client) == {"guest": "Upgrade."}
    assert client.queues.consumer().claim(["classify"]).deliveries[0].fields[b"id"] == b"own"


def test_a_slow_batch_is_kept_alive(config, client, shared_server):
    def silence():
        (me,) = shared_server.client.xinfo_consumers("streamnb:{default:0}:classify", "workers")
        return me["idle"] / 1000

    class Slow(Classifier):
        def classify_many(self, documents):
            started = time.monotonic()
            wait_for(lambda: silence() < time.monotonic() - started - 0.1)
            return super().classify_many(documents)

    client.send("a")
    drain(replace(config, reclaim_after=0.1), Slow)
    assert (client.queues.stats().verdicts, reasons(client)) == (1, {})


def test_a_drain_waits_for_what_another_worker_holds(config, client):
    client.teach(map(Lesson, mails(4)))
    ticket = client.send(mails(1)[0])
    client.queues.consumer().claim(["learn"])
    drain(replace(config, reclaim_after=0.3))
    assert client.wait(ticket, 0).probabilities.keys() == {"ham", "spam"}
    assert client.queues.stats().learn == Lag(0, 0)


def test_a_batch_costs_at_most_four_round_trips(config, client, monkeypatch):
    client.teach(map(Lesson, mails(30)))
    client.send("loads the scripts")
    drain(config)
    client.send_many(mails(1000))
    connection = redis.connection.AbstractConnection
    real, trips, at_each_batch = connection.send_packed_command, [], []
    monkeypatch.setattr(
        connection, "send_packed_command", lambda *a, **k: trips.append(1) or real(*a, **k)
    )

    class Counting(Classifier):
        def classify_many(self, documents):
            at_each_batch.append(len(trips))
            return super().classify_many(documents)

    drain(replace(config, batch_size=100, reclaim_after=3600), Counting)
    assert len(at_each_batch) == 10
    assert 2 * 8 <= at_each_batch[-1] - at_each_batch[1] <= 4 * 8

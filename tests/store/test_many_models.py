"""Many models in one process share connections, and none is the worse for it."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace

from streamnb import Classifier, Document
from streamnb.connection import retry
from streamnb.store.commands import pack
from streamnb.store.redis_store import read_together
from streamnb.store.wire import SharedWire
from tests.servers import wait_for


def open_models(config, count):
    models = [
        Classifier(config=replace(config, model=f"m{n}"), preset="text") for n in range(count)
    ]
    for number, model in enumerate(models):
        model.learn_many(["one text", "another"], [f"a{number}", f"b{number}"])
    return models


def connections(server):
    return len(server.client.client_list()) - 1


def test_models_in_threads_share_a_few_connections_until_the_last_is_closed(config, own_server):
    models = open_models(replace(config, redis_url=own_server.url), 20)

    def use(number):
        for lesson in range(3):
            models[number].learn(f"word{lesson}", f"a{number}")
            assert list(models[number].classify("text").probabilities) == [
                f"a{number}",
                f"b{number}",
            ]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(use, range(20)))
    assert [model.stats().documents for model in models] == [5] * 20
    wait_for(lambda: 1 <= connections(own_server) <= 4)
    for model in models:
        model.close()
    wait_for(lambda: connections(own_server) == 0)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_leaves_its_parents_connection_alone(config):
    wire, ask = SharedWire(config), [pack("CLIENT", "ID")]
    parents = wire.send(ask)
    if (child := os.fork()) == 0:
        try:
            is_own = wire.send(ask) != parents
            wire.close()
            os._exit(0 if is_own else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert wire.send(ask) == parents


def test_a_watch_guards_its_holder_and_no_one_after(config):
    first, second = SharedWire(config), SharedWire(config)
    with first.held():
        first.send([pack("WATCH", "key")])
        assert second.atomically([pack("SET", "key", 1)])
        assert first.atomically([pack("SET", "key", 2)]) is None
        first.send([pack("WATCH", "key")])
        second.send([pack("SET", "key", 3)])
    assert second.atomically([pack("GET", "key")]) == [b"3"]


def test_a_scan_starts_again_if_another_model_met_the_restart(config, own_server):
    config = replace(config, redis_url=own_server.url)
    own_server.client.hset("hash", mapping=dict.fromkeys(range(2000), 1))
    scanner, other = SharedWire(config), SharedWire(config)
    cursor, found, _ = scanner.scan("hash", 0, 1000)
    own_server.restart()
    retry(lambda: other.send([pack("PING")]), 10)
    while cursor:
        cursor, more, _ = scanner.scan("hash", cursor, 1000)
        found += more
    assert len(set(found[::2])) == 2000


def test_models_read_together_take_one_round_trip_and_are_fresh(config, shared_server):
    def reads():
        return shared_server.client.info("stats")["total_reads_processed"]

    models = open_models(config, 20)
    for model in models:
        model._store.warm_up(10)
        model.classify("text")
    stores = [model._store for model in models]
    before = reads()
    with read_together(stores):
        for model in models:
            model.classify_many(["text"], remember=False)
    assert reads() - before <= 3  # With this test's own.

    teacher = Classifier(config=replace(config, model="m7"))
    teacher.learn("news", "during")
    with read_together(stores):
        assert "during" in models[7].classify_many(["news"])[0].probabilities
    with read_together(stores):
        teacher.learn("more", "after")
    assert "after" in models[7].classify_many(["more"])[0].probabilities


def test_one_of_many_models_gets_a_mirror_only_once_it_is_busy(config):
    *_others, last = open_models(config, 20)
    first = last.classify("one text")
    assert last._store.mirror_bytes == 0
    assert [last.classify("one text") for _ in range(10)] == [first] * 10
    assert 0 < last._store.mirror_bytes < 50 * last.stats().vocabulary
    last.learn("it must still have room to grow", "c")
    assert last.classify("room to grow").probabilities.keys() == {"a19", "b19", "c"}


@pytest.mark.parametrize("beside", [{}, {"title": "another"}, {"texts": {"more": "another"}}])
def test_a_lone_document_gets_the_verdict_that_it_would_in_a_batch(config, beside):
    (model,) = open_models(config, 1)
    document = Document("one text", "7", metadata=[1], **beside)
    in_a_batch = model.classify_many([document, document])[:1]
    assert model.classify_many([document]) == in_a_batch

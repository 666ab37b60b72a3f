"""What managed services allow in one command, checked on the real traffic."""

import hiredis
import pytest
import redis
from msgspec.structs import replace

from streamnb import Classifier, Client, Document
from streamnb.cli import main
from streamnb.values.lesson import Lesson
from tests.worker.helpers import counters, drain

ELASTICACHE_SERVERLESS = 3999


@pytest.fixture
def longest(monkeypatch):
    """By name, the most arguments of any command that was written to a socket."""
    longest = {}
    send = redis.connection.AbstractConnection.send_packed_command

    def watched(connection, packed, *args, **options):
        reader = hiredis.Reader()
        reader.feed(packed if isinstance(packed, bytes) else b"".join(packed))
        while command := reader.gets():
            longest[command[0]] = max(longest.get(command[0], 0), len(command))
        send(connection, packed, *args, **options)

    monkeypatch.setattr(redis.connection.AbstractConnection, "send_packed_command", watched)
    return longest


def test_no_command_is_too_long_for_a_managed_service(config, longest, tmp_path):
    def streamnb(*words):
        assert main([*map(str, words), "--redis-url", config.redis_url]) == 0

    config = replace(config, mirror=False, batch_size=1000)
    wide = {f"word{number}": 1 for number in range(9000)}
    short = [
        Document(f"text {number}", str(number), ("a",), "title", {"n": number})
        for number in range(4500)
    ]
    with Classifier(config=config, preset="text") as model, Client(config=config) as client:
        model.learn(Document(wide, id="wide"), "b")
        model.learn(Document(wide, id="other"), "c")
        model.learn_many(short[1000:])
        client.teach(map(Lesson, short[:1000]))
        client.send_many(short[:1000])
        drain(config)
        assert client.queues.stats().verdicts == 1000
        assert model.classify({"word8999": 1000}).label != "a"
        streamnb("relabel", "c", "b")
        streamnb("export", tmp_path / "model")
        streamnb("import", "--replace", tmp_path / "model")
        assert counters(config).classes["b"].tokens == 18_000
        streamnb("unlearn", "--id", "wide", "--id", "other")
        streamnb("retire", "a", "--yes")
    assert counters(config).vocabulary == 0
    assert {b"HSET", b"HDEL", b"HMGET", b"EVALSHA"} <= longest.keys()
    assert {name: n for name, n in longest.items() if n > ELASTICACHE_SERVERLESS} == {}


def test_changing_a_class_watches_only_so_many_keys(config, longest, monkeypatch):
    monkeypatch.setattr("streamnb.store.draft._MOST_WATCHED", 10)
    with Classifier(config=config, preset="text", min_documents=1) as model:
        model.learn_many(["one two", "three four"], ["a", "b"])
        model.learn_many(Document("one two", labels=("b",), user=f"u{n}") for n in range(20))
        model.relabel("b", "c")
        assert model.classify(Document("one two", user="u19")).label == "c"
    assert longest[b"WATCH"] == 12

"""The user's own events, where Redis Streams differ from a broker."""

from contextlib import closing

import pytest
from msgspec.structs import replace

from benchmarks.event_clients import Message, put
from streamnb.connection import connect
from streamnb.queues import Lag, open_queues
from streamnb.queues.interface import Routed
from streamnb.values.errors import InvalidSettings, Unavailable
from streamnb.values.verdict import Verdict
from tests.queues.helpers import BOTH, next_batch
from tests.queues.pipeline import Pipeline, ticket
from tests.servers import wait_for
from tests.setups import Cluster
from tests.worker.helpers import working


@pytest.fixture
def pipeline(config):
    pipeline = Pipeline(config, "t.")
    pipeline.train()
    return pipeline


@pytest.fixture
def redis(config):
    with connect(config) as client:
        yield client


def routed(batch, *destinations):
    return [Routed(Verdict("1", "x", "sure", {}), destinations)] * len(batch.deliveries)


def test_the_source_is_left_as_it_was_and_each_model_sees_all_of_it(pipeline, redis):
    other = Pipeline(replace(pipeline.config, model="other"), "t.")
    other.change(to="other", unsure_to=None)
    pipeline.put(ticket(1, "invoice refund"), {"no": "ticket"})
    before = redis.xrange("t.in")
    pipeline.drain()
    other.drain()
    pipeline.ask(lambda queues: queues.retry_dead())
    pipeline.drain()
    assert redis.xrange("t.in") == before
    assert pipeline.ids("out.billing", "other") == {"out.billing": ["1"], "other": ["1"]}
    groups = [(each["name"], each["consumers"]) for each in redis.xinfo_groups("t.in")]
    assert groups == [(b"streamnb.default", 0), (b"streamnb.other", 0)]
    letters = pipeline.ask(lambda queues: [letter.id for letter in queues.dead_letters()])
    assert letters == [f"t.in:{before[1][0].decode()}"]


def test_a_stream_is_awaited_and_not_created(pipeline, redis, caplog):
    with working(pipeline.config):
        wait_for(lambda: "There is no stream 't.in' yet" in caplog.text)
        assert not redis.exists("t.in")
        pipeline.put(ticket(1, "invoice refund"))
        wait_for(pipeline.ids)


def test_fields_named_like_ours_and_repeated_ones_are_passed_on(pipeline):
    fields = [("verdict", b"guilty"), ("content_key", b"\xff"), ("text", b"x"), ("features", b"y")]
    event = Message(None, None, (*fields, ("text", b"invoice refund")))
    put(pipeline.config, "t.in", [event, Message(None, None, (("text", b"x"),) * 3001)])
    pipeline.set(text_column=(), id_column=None)
    pipeline.drain()
    ((arrived, verdict),) = pipeline.arrivals()["out.billing"]
    assert arrived == event
    assert verdict["id"].startswith("t.in:")
    assert "over 3,000 fields" in pipeline.reasons()[0]


def test_an_event_of_thousands_of_fields_is_kept_whole_and_can_be_retried(pipeline):
    padding = tuple((f"field{n}", b"\xff") for n in range(5000))
    put(pipeline.config, "t.in", [Message(None, None, (*padding, ("body", b"reset password")))])
    for _ in range(2):
        pipeline.drain()
        assert "has no 'ticket." in pipeline.reasons()[0]
        assert pipeline.ask(lambda queues: queues.retry_dead()) == 1
    pipeline.set(text_column=("body",), id_column=None, to=None, unsure_to=None)
    pipeline.drain()
    assert pipeline.ask(lambda queues: [each.label for each in queues.verdicts()]) == ["login"]


def test_an_event_of_several_classes_goes_to_each(config):
    pipeline = Pipeline(config, "t.")
    texts = {"billing": "invoice " * 9, "login": "password " * 9, "other": "hello " * 90}
    pipeline.train(texts, multi_label=True)
    pipeline.put(ticket(1, "invoice password " * 3))
    pipeline.change(unsure_to=None)
    pipeline.drain()
    assert pipeline.ids() == {"out.billing": ["1"], "out.login": ["1"]}


def test_a_key_that_is_no_stream_is_named_and_left_alone(pipeline, redis):
    redis.set("t.out.login", "theirs")
    pipeline.put(ticket(1, "reset password"), ticket(2, "invoice refund"))
    pipeline.drain()
    assert pipeline.ids("out.billing") == {"out.billing": ["2"]}
    assert "'t.out.login' is a key of another type" in pipeline.reasons()[0]
    pipeline.change(from_="out.login")
    with pytest.raises(InvalidSettings, match="holds a string"):
        pipeline.drain()
    assert redis.get("t.out.login") == b"theirs"


def test_trimming_is_reported_and_leaves_the_lag_right(pipeline, redis, caplog):
    pipeline.set(reclaim_after=0.05, batch_size=2)
    pipeline.put(*(ticket(n, "invoice refund") for n in range(6)))
    with closing(open_queues(pipeline.config)) as queues:
        next_batch(queues.consumer())  # It never settles these two.
        redis.xtrim("t.in", 1, approximate=False)
        pipeline.drain()
        assert queues.stats().classify == Lag(0, 0)
    assert pipeline.ids() == {"out.billing": ["5"]}
    assert ["was lost" in reason for reason in pipeline.reasons()] == [True, True]
    assert "lost 3 unread events" in caplog.text


def test_a_slow_worker_and_the_one_that_took_over_route_an_event_once(pipeline, redis):
    pipeline.set(reclaim_after=0.05)
    pipeline.put(ticket(1, "invoice"))
    with closing(open_queues(pipeline.config)) as queues:
        consumers = queues.consumer(), queues.consumer()
        for consumer, batch in [(each, next_batch(each)) for each in consumers]:
            consumer.settle(batch, routed(batch, "t.a", "t.b"))
    assert (redis.xlen("t.a"), redis.xlen("t.b")) == (1, 1)


def test_an_event_that_stops_worker_after_worker_becomes_a_dead_letter(pipeline):
    pipeline.set(reclaim_after=0.05, max_attempts=1)
    pipeline.put(ticket(1, "invoice refund"))
    with closing(open_queues(pipeline.config)) as queues:
        next_batch(queues.consumer()), next_batch(queues.consumer())
        pipeline.drain()
        assert pipeline.reasons() == ["The message stopped 2 workers in a row."]
        queues.retry_dead()
    pipeline.drain()
    assert pipeline.ids() == {"out.billing": ["1"]}


def test_a_cluster_routes_across_slots_and_a_full_node_floods_no_other(config, redis_program):
    with Cluster(redis_program) as cluster:
        pipeline = Pipeline(replace(config, redis_url=cluster.url), "t.")
        pipeline.train()
        pipeline.put(ticket(1, "invoice refund"), ticket(2, "reset password"), {"no": "ticket"})
        pipeline.drain()
        pipeline.ask(lambda queues: queues.retry_dead())
        pipeline.drain()
        assert pipeline.ids() == {"out.billing": ["1"], "out.login": ["2"]}
        assert len(pipeline.reasons()) == 1

        pipeline.put(ticket(3, "anything"))
        full = cluster.owner("t.in")
        elsewhere = next(f"t.{n}" for n in range(99) if cluster.owner(f"t.{n}") is not full)
        full.client.config_set("maxmemory", 1)
        with closing(open_queues(pipeline.config)) as queues:
            consumer = queues.consumer()
            for _ in range(3):
                batch = next_batch(consumer)
                with pytest.raises(Unavailable, match="out of memory"):
                    consumer.settle(batch, routed(batch, elsewhere, "{t.in}:here"))
            full.client.config_set("maxmemory", 0)
            batch = next_batch(consumer)
            consumer.settle(batch, routed(batch, elsewhere, "{t.in}:here"))
            wait_for(lambda: consumer.claim(BOTH).drained)
        assert (
            cluster.owner(elsewhere).client.xlen(elsewhere),
            full.client.xlen("{t.in}:here"),
        ) == (1, 1)

"""What every transport does with the user's own events."""

import signal

import msgpack
import pytest
from confluent_kafka import KafkaError
from msgspec.structs import replace
from pika import BasicProperties

from benchmarks.event_clients import Message, as_json, put
from streamnb.classifier import Classifier
from streamnb.client import Client
from streamnb.queues import Lag
from streamnb.values.document import Document
from streamnb.values.lesson import Lesson
from streamnb.worker.router import name_part
from tests.queues.brokers import amqp_channel
from tests.queues.pipeline import TEXTS, Pipeline, ticket
from tests.servers import wait_for
from tests.worker.helpers import drain, worker_process, working


@pytest.fixture(params=["streams", "rabbitmq", "kafka"])
def pipeline(request, on_broker):
    return Pipeline(on_broker(request.param))


@pytest.fixture(params=["rabbitmq", "kafka"])
def on_a_broker(request, on_broker):
    return Pipeline(on_broker(request.param))


def test_each_event_arrives_whole_where_its_verdict_says_and_only_once(pipeline):
    pipeline.train()
    sent = pipeline.put(ticket(1, "a refund, für mich"), ticket("b", "hello"))
    sent += pipeline.put(ticket(3, "locked password"), encode=msgpack.packb)
    sent += pipeline.put(ticket(4, "invoice refund"))
    pipeline.train({"billing": "refund refund"})
    assert pipeline.ask(lambda queues: queues.stats()).classify == Lag(4, 0)
    pipeline.drain()
    pipeline.drain()
    found = {
        verdict["id"]: (name, event, verdict["outcome"])
        for name, each in pipeline.arrivals().items()
        for event, verdict in each
    }
    assert found == {
        "1": ("out.billing", sent[0], "sure"),
        "b": ("review", sent[1], "unsure"),
        "3": ("out.login", sent[2], "sure"),
        "4": ("out.billing", sent[3], "sure"),
    }
    assert sum(map(len, pipeline.ids().values())) == 4
    stats = pipeline.ask(lambda queues: queues.stats())
    assert (stats.classify, stats.verdicts, stats.dead) == (Lag(0, 0), 0, 0)


def test_without_a_destination_only_verdicts_are_published_beside_those_of_our_own_queues(pipeline):
    pipeline.change(to=None, unsure_to=None)
    pipeline.put(ticket(1, "invoice"))
    with Client(config=pipeline.config) as client:
        client.teach([Lesson(Document(text, labels=(x,))) for x, text in TEXTS.items()] * 5)
        client.send(Document("password", "ours"))
    pipeline.drain()
    verdicts = pipeline.ask(lambda queues: {each.id: each.label for each in queues.verdicts()})
    assert verdicts == {"1": "billing", "ours": "login"}


def test_an_unusable_event_is_a_dead_letter_that_says_why_and_can_be_retried(pipeline):
    pipeline.set(category_columns=("plan",))
    sent = pipeline.put(ticket(1, "invoice refund"), ticket(2, "reset password") | {"plan": "pro"})
    pipeline.change(unsure_to=None)
    pipeline.drain()
    untrained, lacking = pipeline.reasons()
    assert "no label for --to" in untrained
    assert "has no 'plan'" in lacking

    pipeline.train()
    pipeline.set(category_columns=())
    assert pipeline.ask(lambda queues: queues.retry_dead()) == 2
    pipeline.drain()
    assert {name: [event for event, _ in each] for name, each in pipeline.arrivals().items()} == {
        "out.billing": sent[:1],
        "out.login": sent[1:],
    }
    assert pipeline.reasons() == []
    assert pipeline.ask(lambda queues: queues.stats()).classify == Lag(0, 0)


def test_a_retried_event_waits_for_a_worker_that_reads_its_source(pipeline):
    pipeline.change(unsure_to=None)
    sent = pipeline.put(ticket(1, "invoice refund"))
    pipeline.drain()
    pipeline.train()
    other = replace(pipeline.config, from_=None, to=None)
    with Client(config=other) as client:
        assert client.queues.retry_dead() == 1
    drain(other)
    assert pipeline.ask(lambda queues: queues.stats()).classify == Lag(1, 0)
    pipeline.drain()
    assert [event for event, _ in pipeline.arrivals()["out.billing"]] == sent


def test_no_label_can_reach_beyond_its_own_destination(pipeline):
    labels = ["a b", "a/b", "{x}:y", "请求", "n" * 200, "in"]
    pipeline.change(to="{label}")
    pipeline.train({label: f"word{n} " * 20 for n, label in enumerate(labels)})
    pipeline.put(*(ticket(n, f"word{n} " * 3) for n in range(len(labels))))
    pipeline.drain()
    names = list(map(name_part, labels[:-1]))
    assert pipeline.ids(*names) == {name: [str(n)] for n, name in enumerate(names)}
    (reason,) = pipeline.reasons()
    assert "which streamnb itself uses" in reason


def test_a_killed_worker_s_events_are_routed_by_the_next(pipeline):
    pipeline.train()
    pipeline.set(reclaim_after=0.2)
    pipeline.put(*(ticket(n, "invoice refund") for n in range(8)))
    with worker_process(pipeline.config, fault="die after classifying") as process:
        assert process.wait(120) == -signal.SIGKILL
    pipeline.drain()
    assert pipeline.ids() == {"out.billing": list("01234567")}


def test_a_plain_body_is_routed_too_and_a_broken_one_is_not_read_as_text(on_a_broker):
    on_a_broker.train()
    on_a_broker.set(text_column=(), id_column=None)
    bodies = b"invoice refund", b'{"body": "invoice refund"}', b'{"text": "invoi', b"\xff"
    put(on_a_broker.config, on_a_broker.name("in"), [Message(each, "k", ()) for each in bodies])
    on_a_broker.drain()
    ((event, _),) = on_a_broker.arrivals()["out.billing"]
    assert event == Message(bodies[0], "k", ())
    no_text, *broken = on_a_broker.reasons()
    assert no_text.endswith("give that to --text-column. Its fields are: body.")
    assert ["valid JSON" in reason for reason in broken] == [True, True]


def test_feedback_by_id_counts_as_the_texts_would_even_if_it_comes_first(pipeline):
    pipeline.train(remember="1h")
    pipeline.change(feedback_from="closed")
    pipeline.set(feedback_id_column="of", label_column="by.team", batch_size=2)
    texts = {n: f"word{n} and more" for n in range(8)}
    pipeline.put(
        *({"of": n, "by": {"team": "login"}, "text": "Done"} for n in texts), into="closed"
    )
    pipeline.put({"of": "nobody", "by": {"team": "login"}}, {"of": 1}, into="closed")
    pipeline.put(*(ticket(n, text) for n, text in texts.items()))
    pipeline.drain()

    expected = Classifier.scratch(preset="textbook")
    expected.learn_many([*TEXTS.values(), *texts.values()], [*TEXTS, *["login"] * len(texts)])
    with Classifier(config=pipeline.config) as classifier:
        assert classifier.stats().classes == expected.stats().classes
        assert classifier.best_features(50) == expected.best_features(50)
        assert len(list(classifier.taught(source=pipeline.name("closed")))) == len(texts)
    reasons = pipeline.reasons()
    assert len(reasons) == 2
    assert any("has no 'by.team'" in reason for reason in reasons)


def test_amqp_properties_are_kept_but_for_those_that_would_lose_or_repeat_the_event(on_broker):
    pipeline = Pipeline(on_broker("rabbitmq"))
    pipeline.train()
    source, theirs = pipeline.name("in"), {"n": 1, "f": 0.5, "list": [True, {"a": None}]}
    kept = {"content_type": "application/json", "correlation_id": "c", "reply_to": "r", "type": "t"}
    with amqp_channel(pipeline.config) as channel:
        channel.queue_declare(source, durable=True)
        sent = BasicProperties(headers=theirs | {"CC": [source]}, expiration="60000", **kept)
        channel.basic_publish("", source, as_json(ticket(1, "reset password")), sent)
        pipeline.drain()
        _, got, _ = channel.basic_get(pipeline.name("out.login"))
    assert got.headers.pop("streamnb-verdict")
    assert vars(got) == vars(BasicProperties(headers=theirs, delivery_mode=2, **kept))


def test_a_destination_that_refuses_events_floods_no_other(on_broker):
    pipeline = Pipeline(on_broker("rabbitmq"))
    pipeline.train()
    pipeline.put(ticket(1, "invoice refund"), ticket(2, "reset password"))
    full = pipeline.name("out.login")
    with amqp_channel(pipeline.config) as channel:
        bound = {"x-max-length": 0, "x-overflow": "reject-publish"}
        channel.queue_declare(full, durable=True, arguments=bound)
        tries = []
        with working(pipeline.config, counting(tries)):
            wait_for(lambda: len(tries) >= 5)
        channel.queue_delete(full)
    pipeline.drain()
    ids = pipeline.ids()
    assert ids["out.login"] == ["2"]
    assert len(ids["out.billing"]) <= 2


def test_events_for_a_topic_that_cannot_be_made_are_dead_letters(
    on_broker, mock_kafka, monkeypatch
):
    monkeypatch.setattr("streamnb.queues.kafka.broker.REQUEST_SECONDS", 0.5)
    pipeline = Pipeline(
        replace(on_broker("kafka"), queue_url=f"{mock_kafka.url}?group.protocol=consumer")
    )
    pipeline.train()
    pipeline.put(ticket(1, "invoice refund"), ticket(2, "reset password"))
    missing = pipeline.name("out.login").encode()
    mock_kafka.control("topic_set_error", missing, KafkaError.UNKNOWN_TOPIC_OR_PART)
    pipeline.drain()
    assert pipeline.ids("out.billing") == {"out.billing": ["1"]}
    assert "has no topic" in pipeline.reasons()[0]


def counting(batches):
    class Counting(Classifier):
        def classify_many(self, documents):
            batches.append(documents)
            return super().classify_many(documents)

    return Counting

"""RabbitMQ 4, whose quorum queues drop a message that is given back over 20 times."""

from contextlib import ExitStack, closing
from itertools import islice
from types import SimpleNamespace

import pika
import pytest

from streamnb.queues import Rejection, open_queues
from streamnb.queues.decoder import decode_lesson
from streamnb.values.verdict import Verdict
from tests.queues.brokers import amqp_channel, name_of, produce, work_off
from tests.queues.helpers import BOTH, contents, labels, next_batch, send, send_lessons
from tests.servers import wait_for
from tests.worker.helpers import counters, drain

TOO_OFTEN = 25
TEXTS = [f"text{number}" for number in range(30)]


@pytest.fixture
def config(on_broker):
    """Queues that the user declared, with the broker's defaults."""
    config = on_broker("rabbitmq_4")
    with amqp_channel(config) as channel:
        for role in ("classify", "learn", "verdicts", "dead"):
            declare(channel, name_of(config, role))
    return config


def declare(channel, name, **arguments):
    arguments = {f"x-{key.replace('_', '-')}": value for key, value in arguments.items()}
    channel.queue_delete(name)
    channel.queue_declare(name, durable=True, arguments={"x-queue-type": "quorum", **arguments})


def whole_batch(consumer, count):
    return wait_for(lambda: len((batch := consumer.claim(BOTH)).deliveries) == count and batch)


def die(consumer):
    """Hang up with no last words, as a killed process does."""
    for subscription in consumer._feed._open.values():
        subscription.link.close()


def test_lessons_outlast_a_wait_for_redis(config, queues):
    with amqp_channel(config) as channel:
        declare(channel, name_of(config, "learn"), delivery_limit=0)
    send_lessons(queues, *TEXTS)
    with closing(queues.consumer()) as consumer:
        for _ in range(TOO_OFTEN):  # What a worker does each second, while Redis is full.
            assert contents(whole_batch(consumer, len(TEXTS))) == TEXTS
            consumer.claim(["classify"])
        assert work_off(consumer) == [TEXTS]


def test_a_worker_that_cannot_learn_lets_another_try(queues, monkeypatch):
    monkeypatch.setattr("streamnb.queues.rabbitmq.feed._HOLD_SECONDS", 0)
    send_lessons(queues, "a")
    with closing(queues.consumer()) as stuck, closing(queues.consumer()) as other:
        next_batch(stuck)
        stuck.claim(["classify"])
        assert work_off(other) == [["a"]]


@pytest.mark.parametrize("queue", [send, send_lessons])
def test_messages_outlast_workers_that_stop(queues, queue):
    queue(queues, *TEXTS)
    for _ in range(TOO_OFTEN):
        with closing(queues.consumer()) as consumer:
            next_batch(consumer)
    with closing(queues.consumer()) as consumer:
        assert [text for batch in work_off(consumer) for text in batch] == TEXTS


def test_messages_outlast_neighbours_that_kill_workers(config, queues):
    name = name_of(config, "classify")
    send(queues, *TEXTS[:16])
    poison, deaths, drained = set(TEXTS[:8]), 0, False
    while not drained:
        consumer = queues.consumer()
        while not (drained := (batch := consumer.claim(BOTH)).drained):
            if poison & set(contents(batch)):
                deaths += 1
                break
            consumer.settle(batch, [Rejection("fine")] * len(batch.deliveries))
        die(consumer)
        wait_for(lambda: not queues._broker._publisher.inspect(name).consumer_count)
    reasons = [letter.reason for letter in queues.dead_letters()]
    assert deaths > 20
    assert (len(reasons), reasons.count("fine")) == (16, 8)


def test_a_copy_keeps_a_bare_lessons_identity_and_time(config, queues):
    def lesson():
        with closing(queues.consumer()) as consumer:
            (delivery,) = next_batch(consumer).deliveries
            return decode_lesson(delivery, *consumer.identify(delivery))

    name, other = name_of(config, "learn"), name_of(config, "classify")
    headers = {"streamnb-label": "spam", "CC": [other], "tries": 3, "trace": {"on": True}}
    with amqp_channel(config) as channel:
        properties = pika.BasicProperties(headers=headers, user_id="guest", message_id="7")
        channel.basic_publish("", name, b"a", properties)
        channel.queue_purge(other)
    lesson()
    assert lesson() == lesson()  # The first of these is given back as a copy.
    assert queues.stats().classify.unread == 0


def test_listings_keep_every_message_in_its_order(queues, monkeypatch):
    send(queues, *TEXTS, *TEXTS)
    with closing(queues.consumer()) as consumer:
        batch = whole_batch(consumer, 2 * len(TEXTS))
        verdicts = [Verdict(text, text, "sure", {}) for text in TEXTS]
        consumer.settle(batch, [*verdicts, *map(Rejection, TEXTS)])
    for _ in range(TOO_OFTEN):  # The page asks for the first few.
        assert [letter.reason for letter in islice(queues.dead_letters(), 3)] == TEXTS[:3]
    for left in (TEXTS[1:], TEXTS[2:]):
        first = next(queues.dead_letters()).letter
        assert queues.discard_dead([first]) == 1
        assert [letter.reason for letter in queues.dead_letters()] == left
    monkeypatch.setattr("streamnb.queues.rabbitmq.broker._LISTING_PAGE", 20)
    for _ in range(TOO_OFTEN):
        assert labels(queues) == TEXTS


def test_messages_that_cannot_be_copied_are_worked_on(config, queues):
    name = name_of(config, "classify")
    send(queues, "a")
    with amqp_channel(config) as channel:
        for _ in range(20):
            channel.basic_nack(wait_for(lambda: channel.basic_get(name)[0]).delivery_tag)
    with pytest.MonkeyPatch.context() as patch, closing(queues.consumer()) as consumer:
        patch.setattr("streamnb.queues.rabbitmq.subscription.queue_copies", lambda *_: False)
        assert work_off(consumer) == [["a"]]
        send(queues, "b")
        assert work_off(consumer) == [["b"]]


def test_renewing_worn_messages_loses_no_fresh_one_that_came_before_them(config, queues):
    name = name_of(config, "classify")
    send(queues, "worn")
    with amqp_channel(config) as channel, ExitStack() as stack:
        for _ in range(10):
            channel.basic_nack(wait_for(lambda: channel.basic_get(name)[0]).delivery_tag)
        held = wait_for(lambda: channel.basic_get(name)[0])
        send(queues, "fresh")
        consumer = stack.enter_context(closing(queues.consumer()))
        assert contents(next_batch(consumer)) == ["fresh"]
        channel.basic_nack(held.delivery_tag)
        wait_for(lambda: "worn" in contents(consumer.claim(BOTH)))
        assert work_off(consumer) == [["fresh", "worn"]]


def test_of_two_workers_that_see_no_learner_only_one_learns(open_with):
    queues = open_with(batch_size=2)
    send_lessons(queues, *TEXTS)
    with closing(queues.consumer()) as first, closing(queues.consumer()) as second:
        next_batch(first)
        # It looked just before the first one subscribed.
        second._feed._inspect = lambda _: SimpleNamespace(consumer_count=0, message_count=1)
        assert second.claim(["learn"]).queue is None
        assert "learn" not in "".join(second._feed._open)


def test_a_worker_makes_and_drains_its_own_queues(on_broker):
    config = on_broker("rabbitmq_4")
    with closing(open_queues(config)) as queues:
        produce(config, name_of(config, "learn"), b"a", b"b", headers={"streamnb-label": "spam"})
        send(queues, "a")
        drain(config)
        assert (counters(config).documents, len(labels(queues))) == (2, 1)


def test_thousands_of_dead_letters_are_listed_and_discarded_once_each(queues):
    send(queues, *map(str, range(3000)))
    with closing(queues.consumer()) as consumer:
        while not (batch := consumer.claim(BOTH)).drained:
            consumer.settle(batch, [Rejection("bad")] * len(batch.deliveries))
    for _ in range(3):
        assert len(letters := [each.letter for each in queues.dead_letters()]) == 3000
    assert queues.discard_dead(letters[1000:]) == 2000
    assert [each.letter for each in queues.dead_letters()] == letters[:1000]
    assert (queues.discard_dead(), list(queues.dead_letters())) == (1000, [])

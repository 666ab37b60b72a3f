"""What Redis Streams promises beyond the contract of every broker."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from streamnb.queues import Lag, Rejection
from streamnb.values.errors import QueueFull
from tests.queues.helpers import BOTH, contents, finish, labels, next_batch, send, send_lessons

SOON = {"reclaim_after": 0.05}
NEVER = {"reclaim_after": 3600}


def test_a_slow_worker_and_its_heir_publish_one_verdict(open_with):
    queues = open_with(**SOON)
    send(queues, "a")
    slow, heir = queues.consumer(), queues.consumer()
    first, second = slow.claim(BOTH), next_batch(heir)
    finish(heir, second)
    finish(slow, first)
    slow.settle(first, [Rejection("late")])
    assert (labels(queues), list(queues.dead_letters())) == (["a"], [])


def test_a_silent_workers_messages_come_back_one_at_a_time(open_with):
    queues = open_with(**SOON)
    send(queues, "a", "b")
    queues.consumer().claim(BOTH)
    heir = queues.consumer()
    for text in "ab":
        batch = next_batch(heir)
        assert contents(batch) == [text]
        finish(heir, batch)
    assert heir.claim(BOTH).drained


def test_any_worker_may_learn_next(open_with):
    queues = open_with(**NEVER, batch_size=1)
    send_lessons(queues, "first", "second")
    send(queues, "a")
    learner, other = queues.consumer(), queues.consumer()
    held = learner.claim(BOTH)
    assert (held.queue, held.more_to_learn) == ("learn", True)
    waiting = other.claim(BOTH, learn_first=True)
    assert (waiting.queue, waiting.drained) == (None, False)
    assert other.claim(BOTH).queue == "classify"
    finish(learner, held)
    last = other.claim(BOTH)
    assert (contents(last), last.more_to_learn) == (["second"], False)


def test_a_queue_full_of_bytes_that_stands_still_refuses_more(open_with):
    queues = open_with(send_timeout=0.05, queue_bytes=3500)
    for _ in range(3):
        send(queues, "x" * 1000)
    with pytest.raises(QueueFull, match="Start a worker"):
        send(queues, "x" * 1000)
    assert queues.stats().classify.unread == 3


def test_a_sender_waits_while_a_queue_full_of_bytes_drains(open_with):
    queues = open_with(batch_size=3, queue_bytes=8)
    texts = [str(number) for number in range(10, 50)]
    consumer = queues.consumer()
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(send, queues, *texts)
        while len(labels(queues)) < len(texts):
            batch = next_batch(consumer)
            lag = queues.stats().classify
            assert lag.unread + lag.pending <= 4
            finish(consumer, batch)
    assert len(sending.result()) == len(texts)
    assert labels(queues) == texts


def test_new_work_ends_a_wait(queues):
    consumer = queues.consumer()
    assert consumer.claim(BOTH).drained
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(consumer.wait, 3600)
        send(queues, "a")
        waiting.result()
    assert contents(consumer.claim(BOTH)) == ["a"]


@pytest.mark.parametrize("size", [10_000, 2_000_000])
def test_a_batch_is_filled_to_its_byte_limit(open_with, size):
    queues = open_with(batch_bytes=size + size // 2)
    mails = [b"small", *(bytes([letter]) * size for letter in b"abc")]
    send(queues, *mails)
    assert contents(queues.consumer().claim(BOTH)) == mails[:3]


def test_the_lag_tells_held_messages_from_unread_ones(open_with):
    queues = open_with(batch_size=300)
    send(queues, *map(str, range(1200)))
    assert len(queues.consumer().claim(BOTH).deliveries) == 300
    assert queues.stats().classify == Lag(900, 300)

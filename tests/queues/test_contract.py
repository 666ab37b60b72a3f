"""What every broker must do. Nothing here may know which one it is."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from streamnb.queues import Lag, Rejection
from streamnb.queues.messages import decode_document, decode_lesson
from streamnb.values.errors import QueueFull
from tests.queues.helpers import BOTH, contents, finish, labels, next_batch, send, send_lessons
from tests.servers import wait_for

SOON = {"reclaim_after": 0.05}
NEVER = {"reclaim_after": 3600}


def test_messages_arrive_in_order_and_leave_a_verdict_each(open_with):
    queues = open_with(batch_size=300)
    texts = [str(number) for number in range(1200)]
    tickets, consumer = send(queues, *texts), queues.consumer()
    assert queues.stats().classify == Lag(1200, 0)
    while not (batch := consumer.claim(BOTH)).drained:
        assert len(batch.deliveries) == queues.stats().classify.pending == 300
        finish(consumer, batch)
    assert labels(queues) == texts
    outcomes = queues.outcomes(tickets, 0)
    assert [outcomes[ticket.entry].label for ticket in tickets] == texts
    assert queues.stats().classify == Lag(0, 0)


@pytest.mark.parametrize("size", [10_000, 2_000_000])
def test_a_batch_ends_at_its_byte_limit_and_large_mail_arrives_whole(open_with, size):
    queues = open_with(batch_bytes=size + size // 2)
    mails = [b"small", *(bytes([letter]) * size for letter in b"abc")]
    send(queues, *mails)
    assert contents(queues.consumer().claim(BOTH)) == mails[:3]


def test_a_dead_workers_messages_come_back_one_at_a_time(open_with):
    queues = open_with(**SOON)
    send(queues, "a", "b")
    queues.consumer().claim(BOTH)
    heir = queues.consumer()
    for text in "ab":
        batch = next_batch(heir)
        assert contents(batch) == [text]
        finish(heir, batch)
    assert heir.claim(BOTH).drained


def test_a_slow_worker_and_its_heir_publish_one_verdict(open_with):
    queues = open_with(**SOON)
    send(queues, "a")
    slow, heir = queues.consumer(), queues.consumer()
    first, second = slow.claim(BOTH), next_batch(heir)
    finish(heir, second)
    finish(slow, first)
    slow.settle(first, [Rejection("late")])
    assert (labels(queues), list(queues.dead_letters())) == (["a"], [])


def test_a_message_that_kills_every_worker_dies_alone(open_with):
    queues = open_with(**SOON, max_attempts=2)
    send(queues, "a", "poison", "b")
    killed = 0

    def work_once():
        nonlocal killed
        consumer = queues.consumer()
        batch = consumer.claim(BOTH)
        if "poison" in contents(batch):
            killed += 1
        else:
            finish(consumer, batch)
        return batch.drained

    wait_for(work_once)
    assert (killed, labels(queues)) == (3, ["a", "b"])
    assert ["stopped 3 workers" in letter.reason for letter in queues.dead_letters()] == [True]


def test_handing_a_batch_back_is_no_failed_attempt(open_with):
    queues = open_with(**NEVER, max_attempts=1)
    send(queues, "a", "b")
    for _ in range(3):
        consumer = queues.consumer()
        assert contents(consumer.claim(BOTH)) == contents(consumer.claim(BOTH)) == ["a", "b"]
        consumer.close()


def test_one_worker_at_a_time_learns_while_others_classify(open_with):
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


def test_a_retried_dead_letter_keeps_its_time_identity_and_id(queues):
    send_lessons(queues, "a")
    consumer = queues.consumer()
    seen = []
    for _ in range(3):
        batch = consumer.claim(BOTH)
        (delivery,) = batch.deliveries
        seen.append(decode_lesson(delivery, *consumer.identify("learn", delivery)))
        consumer.settle(batch, [Rejection("no")])
        (letter,) = queues.dead_letters()
        assert (letter.id, letter.reason) == (seen[0].document.name, "no")
        assert queues.retry_dead() == 1
    assert seen[0] == seen[1] == seen[2]
    assert queues.stats().dead == 0


def test_only_the_chosen_dead_letters_are_retried_or_discarded(queues):
    big = "b" * 2_000_000
    tickets, consumer = send(queues, "a", big, "c"), queues.consumer()
    consumer.settle(consumer.claim(BOTH), [Rejection(reason) for reason in "123"])
    assert queues.outcomes(tickets[:1], 0) == {tickets[0].entry: Rejection("1")}
    first, second, third = queues.dead_letters()
    assert queues.discard_dead([first.letter]) == queues.retry_dead([second.letter]) == 1
    assert list(queues.dead_letters()) == [third]
    assert decode_document(consumer.claim(BOTH).deliveries[0]).content == big


def test_lessons_are_stamped_in_the_order_sent(queues):
    send_lessons(queues, *"abc")
    send_lessons(queues, "d")
    consumer = queues.consumer()
    deliveries = consumer.claim(BOTH).deliveries
    times = [decode_lesson(d, *consumer.identify("learn", d)).submitted for d in deliveries]
    assert times[0] < times[1] < times[2] < times[3]


@pytest.mark.parametrize("limit", [{"queue_capacity": 3}, {"queue_bytes": 3500}])
def test_a_full_queue_that_stands_still_refuses_more(open_with, limit):
    queues = open_with(send_timeout=0.05, **limit)
    for _ in range(3):
        send(queues, "x" * 1000)
    with pytest.raises(QueueFull, match="Start a worker"):
        send(queues, "x" * 1000)
    assert queues.stats().classify.unread == 3


@pytest.mark.parametrize("limit", [{"queue_capacity": 4}, {"queue_bytes": 8}])
def test_a_sender_waits_while_a_full_queue_drains(open_with, limit):
    queues = open_with(batch_size=3, **limit)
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


def test_threads_that_share_a_sender_lose_nothing(queues):
    with ThreadPoolExecutor(8) as pool:
        tickets = list(pool.map(lambda number: send(queues, str(number))[0], range(200)))
    assert len(set(tickets)) == queues.stats().classify.unread == 200


def test_new_work_ends_a_wait(queues):
    consumer = queues.consumer()
    assert consumer.claim(BOTH).drained
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(consumer.wait, 3600)
        send(queues, "a")
        waiting.result()
    assert contents(consumer.claim(BOTH)) == ["a"]


def test_following_yields_old_verdicts_and_then_new(queues):
    consumer, followed = queues.consumer(), queues.verdicts(follow=True)
    for text in "ab":
        send(queues, text)
        finish(consumer, consumer.claim(BOTH))
        assert next(followed).label == text

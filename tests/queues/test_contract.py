"""What every broker must do. Nothing here may know which one it is."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from streamnb.queues import Lag, Rejection
from streamnb.queues.decoder import decode_document, decode_lesson
from streamnb.queues.encoder import encode_document
from streamnb.values.document import Document
from streamnb.values.errors import QueueFull
from tests.queues.brokers import cut_off, work_off
from tests.queues.helpers import BOTH, contents, finish, labels, next_batch, send, send_lessons
from tests.servers import wait_for

SOON = {"reclaim_after": 0.05}
NEVER = {"reclaim_after": 3600}


@pytest.fixture(params=["streams", "rabbitmq", "kafka"])
def config(request, on_broker):
    return on_broker(request.param)


def lessons_in(consumer, batch):
    return [decode_lesson(d, *consumer.identify(d)) for d in batch.deliveries]


def test_every_message_leaves_one_verdict(open_with):
    queues = open_with(batch_size=300)
    texts = [str(number) for number in range(1200)]
    tickets = send(queues, *texts)
    assert queues.stats().classify == Lag(1200, 0)
    with closing(queues.consumer()) as consumer:
        assert 1 < max(map(len, work_off(consumer))) <= 300
    outcomes = queues.results(tickets, 30)
    assert [outcomes[ticket.entry].label for ticket in tickets] == texts
    assert sorted(labels(queues)) == sorted(labels(queues)) == sorted(texts)
    assert (queues.stats().classify, queues.stats().verdicts) == (Lag(0, 0), 1200)


def test_a_document_arrives_as_it_was_sent(queues):
    sent = [
        Document(b"\xff not like a mail", id="ü", origin="a", metadata={"to": [1, None]}),
        Document("Subject: still a text\n\n", id="2", origin="b", title="t" * 5000),
        Document({"word": 2}, id="3", origin="c", numbers={"price": 1.5}),
        Document("", id="4", origin="d"),
    ]
    with closing(queues.consumer()) as consumer:
        for document in sent:
            list(queues.send("classify", [encode_document(document)]))
            batch = next_batch(consumer)
            assert list(map(decode_document, batch.deliveries)) == [document]
            consumer.settle(batch, [Rejection("seen")])


@pytest.mark.parametrize("size", [10_000, 900_000])
def test_a_batch_ends_at_its_byte_limit_and_large_mail_arrives_whole(open_with, size):
    queues = open_with(batch_bytes=size + size // 2)
    mails = [bytes([letter]) * size for letter in b"abc"]
    send(queues, *mails)
    with closing(queues.consumer()) as consumer:
        batches = work_off(consumer)
    assert max(map(len, batches)) <= 2
    assert sorted(mail for batch in batches for mail in batch) == mails


def test_a_dead_workers_lessons_come_back_as_the_same_lessons(open_with):
    queues = open_with(**SOON, batch_size=1)
    send_lessons(queues, "a")
    victim = queues.consumer()
    before = lessons_in(victim, next_batch(victim))
    cut_off(victim)
    with closing(queues.consumer()) as heir:
        batch = next_batch(heir)
        assert lessons_in(heir, batch) == before
        finish(heir, batch)
        assert work_off(heir) == []


def test_a_message_that_kills_every_worker_dies_alone(open_with):
    queues = open_with(**SOON, max_attempts=2)
    send(queues, "a", "poison", "b")
    killed, consumer = 0, queues.consumer()

    def work_once():
        nonlocal killed, consumer
        batch = consumer.claim(BOTH)
        if "poison" in contents(batch):
            killed += 1
            cut_off(consumer)
            consumer = queues.consumer()
        else:
            finish(consumer, batch)
        return batch.drained

    wait_for(work_once)
    consumer.close()
    assert killed in (3, 4)
    assert sorted(labels(queues)) == ["a", "b"]
    assert ["stopped 3 workers" in letter.reason for letter in queues.dead_letters()] == [True]


def test_handing_a_batch_back_is_no_failed_attempt(open_with):
    queues = open_with(**NEVER, max_attempts=1)
    send(queues, "a")
    for _ in range(4):
        with closing(queues.consumer()) as consumer:
            assert contents(next_batch(consumer)) == contents(next_batch(consumer)) == ["a"]


def test_one_worker_at_a_time_learns_and_a_drain_waits_for_it(open_with):
    queues = open_with(**NEVER, batch_size=1)
    send_lessons(queues, "first", "second")
    with closing(queues.consumer()) as learner:
        held = next_batch(learner)
        assert (contents(held), held.more_to_learn) == (["first"], True)
        send(queues, "a")
        with closing(queues.consumer()) as other:
            waiting = other.claim(BOTH, learn_first=True)
            assert (waiting.queue, waiting.more_to_learn, waiting.drained) == (None, True, False)
        finish(learner, held)
        last = wait_for(lambda: (batch := learner.claim(BOTH, learn_first=True)).queue and batch)
        assert (contents(last), last.more_to_learn) == (["second"], False)
        finish(learner, last)
        assert work_off(learner) == [["a"]]


def test_classifying_goes_on_while_lessons_are_put_off(queues):
    send_lessons(queues, "lesson")
    send(queues, "a")
    with closing(queues.consumer()) as consumer:
        batch = wait_for(lambda: (batch := consumer.claim(["classify"])).queue and batch)
        finish(consumer, batch)
        assert not consumer.claim(["classify"]).drained
        assert (contents(batch), work_off(consumer)) == (["a"], [["lesson"]])


def test_a_retried_dead_letter_keeps_its_time_identity_and_id(queues):
    send_lessons(queues, "a")
    seen = []
    with closing(queues.consumer()) as consumer:
        for _ in range(3):
            batch = next_batch(consumer)
            seen += lessons_in(consumer, batch)
            consumer.settle(batch, [Rejection("no")])
            (letter,) = queues.dead_letters()
            assert (letter.id, letter.reason) == (seen[0].document.name, "no")
            assert queues.retry_dead() == 1
    assert seen[0] == seen[1] == seen[2]
    assert queues.stats().dead == 0


def test_only_the_chosen_dead_letters_are_retried_or_discarded(queues):
    big, tickets = "b" * 900_000, []
    with closing(queues.consumer()) as consumer:
        for text, reason in zip(("a", big, "c"), "123", strict=True):
            tickets += send(queues, text)
            consumer.settle(next_batch(consumer), [Rejection(reason)])
        assert queues.results(tickets[:1], 30) == {tickets[0].entry: Rejection("1")}
        first, second, third = queues.dead_letters()
        assert (first.excerpt[-1], second.excerpt[-1000:]) == ("a", big[:1000])
        assert first.at == pytest.approx(time.time(), abs=120)
        assert queues.discard_dead([first.letter]) == queues.retry_dead([second.letter]) == 1
        assert (list(queues.dead_letters()), queues.stats().dead) == ([third], 1)
        assert contents(next_batch(consumer)) == [big]


def test_lessons_are_stamped_in_the_order_sent_and_equal_ones_differ(queues):
    send_lessons(queues, *"aab")
    send_lessons(queues, "c")
    lessons = []
    with closing(queues.consumer()) as consumer:
        while len(lessons) < 4:
            lessons += lessons_in(consumer, batch := next_batch(consumer))
            finish(consumer, batch)
    assert [lesson.document.content for lesson in lessons] == list("aabc")
    assert lessons[0].submitted < lessons[1].submitted < lessons[2].submitted < lessons[3].submitted
    assert lessons[0].document.key != lessons[1].document.key


def test_a_full_queue_that_stands_still_refuses_more(open_with):
    queues = open_with(send_timeout=0.05, queue_capacity=3)
    send(queues, *"abc")
    with pytest.raises(QueueFull, match="Start a worker"):
        send(queues, "d")
    assert queues.stats().classify.unread == 3


def test_a_sender_waits_while_a_full_queue_drains(open_with):
    queues = open_with(batch_size=3, queue_capacity=4)
    texts, done = [str(number) for number in range(10, 30)], []
    with ThreadPoolExecutor() as pool, closing(queues.consumer()) as consumer:
        sending = pool.submit(send, queues, *texts)
        while len(done) < len(texts):
            done += contents(batch := next_batch(consumer))
            lag = queues.stats().classify
            assert lag.unread + lag.pending <= 4
            finish(consumer, batch)
    assert len(sending.result()) == len(texts)
    assert sorted(done) == texts


def test_threads_that_share_the_queues_each_get_their_own_verdict(queues):
    def ask(text):
        (outcome,) = queues.results(send(queues, text), 30).values()
        return outcome.label

    texts, done = [str(number) for number in range(48)], []
    with ThreadPoolExecutor(8) as pool, closing(queues.consumer()) as consumer:
        answers = pool.map(ask, texts)
        while len(done) < len(texts):
            done += contents(batch := next_batch(consumer))
            finish(consumer, batch)
        assert list(answers) == texts


def test_a_ticket_stays_good_after_a_timeout_and_after_its_verdict(queues):
    tickets = send(queues, "a")
    assert queues.results(tickets, 0.01) == {}
    with closing(queues.consumer()) as consumer:
        work_off(consumer)
    assert queues.results(tickets, 30) == queues.results(tickets, 0) != {}


def test_new_work_ends_a_wait(queues):
    with ThreadPoolExecutor() as pool, closing(queues.consumer()) as consumer:

        def wait_for_work():
            while not (batch := consumer.claim(BOTH)).queue:
                consumer.wait(3600)
            return contents(batch)

        assert consumer.claim(BOTH).drained
        waiting = pool.submit(wait_for_work)
        send(queues, "a")
        assert waiting.result() == ["a"]


def test_following_yields_old_verdicts_and_then_new_and_takes_none(queues):
    with closing(queues.consumer()) as consumer, closing(queues.verdicts(follow=True)) as followed:
        for text in "ab":
            send(queues, text)
            finish(consumer, next_batch(consumer))
            assert next(followed).label == text
    assert sorted(labels(queues)) == ["a", "b"]

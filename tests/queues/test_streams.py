"""What is particular to Redis Streams: foreign entries, trimming and faults."""

import re
import signal
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest
import redis
from hypothesis import given
from hypothesis import strategies as st

from streamnb.client import Client
from streamnb.connection import AccessDenied, deadline
from streamnb.queues import Lag, Rejection, decoder, open_queues
from streamnb.queues.decoder import decode_document, decode_lesson
from streamnb.queues.messages import first_entry
from streamnb.queues.streams import partition_consumer, sender
from streamnb.values.config import Config
from streamnb.values.document import batched
from streamnb.values.errors import InvalidDocument, StreamnbError, Unavailable
from tests.queues.helpers import BOTH, contents, finish, labels, next_batch, send, send_lessons
from tests.servers import RedisServer, wait_for

PREFIX = "streamnb:{default:0}:"
CLASSIFY, LEARN, VERDICTS = PREFIX + "classify", PREFIX + "learn", PREFIX + "verdicts"
LARGE = b"x" * (sender.MAX_INLINE_BYTES + 1)
LISTED = [letter * 20_000 for letter in "abcd"]
"""Sent together, they are enough for send.lua to list them."""


@pytest.fixture
def raw(shared_server, redis_url):
    return shared_server.client


def test_a_plain_entry_written_before_any_worker_is_named_by_its_id(raw, queues):
    entry = raw.xadd(CLASSIFY, {"text": "hello"})
    raw.xadd(LEARN, {"text": "hello", "label": "ham"}, id="1700000000000-7")
    assert queues.stats().classify == Lag(1, 0)
    consumer = queues.consumer()
    finish(consumer, consumer.claim(["classify"]))
    assert [verdict.id for verdict in queues.verdicts()] == [entry.decode()]
    (delivery,) = consumer.claim(BOTH).deliveries
    lesson = decode_lesson(delivery, *consumer.identify(delivery))
    assert lesson.submitted == 1700000000000007
    assert lesson.document.key == f"{LEARN}:1700000000000-7"


def test_a_send_whose_reply_is_lost_is_queued_once(queues, monkeypatch):
    real, calls = sender._SEND, []

    def lose_first_reply(*arguments):
        calls.append(real(*arguments))
        if len(calls) == 1:
            raise Unavailable("The connection broke.")
        return calls[-1]

    monkeypatch.setattr(sender, "_SEND", lose_first_reply)
    tickets = send(queues, "a", LARGE)
    batch = queues.consumer().claim(BOTH)
    assert (len(calls), contents(batch)) == (2, ["a", LARGE])
    assert [ticket.entry.encode() for ticket in tickets] == [d.entry for d in batch.deliveries]


def test_finished_messages_leave_nothing_behind(raw, queues):
    send(queues, LARGE, LARGE, "a")
    assert [raw.ttl(key) for key in raw.keys("*:content:*")] == [-1, -1]
    consumer = queues.consumer()
    consumer.settle(consumer.claim(BOTH), [Rejection("no"), None, None])
    queues.discard_dead()
    consumer.close()
    assert raw.keys("*:content:*") == raw.xinfo_consumers(CLASSIFY, "workers") == []
    assert raw.xlen(CLASSIFY) == raw.xlen(CLASSIFY + ":sizes") == 0


def test_a_message_whose_content_is_gone_is_not_read_as_empty(raw, queues):
    send(queues, LARGE)
    raw.delete(*raw.keys("*:content:*"))
    with pytest.raises(InvalidDocument, match="is gone"):
        decode_document(queues.consumer().claim(BOTH).deliveries[0])


def test_a_long_finished_backlog_is_trimmed_in_steps_before_the_drain_ends(raw, open_with):
    queues = open_with(batch_size=1000, reclaim_after=3600)
    slow, quick = queues.consumer(), queues.consumer()
    send(queues, "first")
    held = slow.claim(BOTH)
    send(queues, *["a"] * 10_000)
    while (batch := quick.claim(BOTH)).queue:
        finish(quick, batch)
    assert raw.xlen(CLASSIFY) == 10_001
    finish(slow, held)
    assert 0 < raw.xlen(CLASSIFY) < 10_001
    wait_for(lambda: quick.claim(BOTH).drained)
    assert raw.xlen(CLASSIFY) == 0


def test_old_verdicts_go_but_never_before_every_group_has_finished_them(raw, queues):
    for day in (1, 2, 3):
        raw.xadd(VERDICTS, {"verdict": "{}"}, id=f"{day * 86_400_000}-0")
    raw.xgroup_create(VERDICTS, "reader", 0)
    send(queues, "new")
    consumer = queues.consumer()
    finish(consumer, consumer.claim(BOTH))
    assert raw.xlen(VERDICTS) == 4
    entries = [entry for entry, _ in raw.xreadgroup("reader", "r", {VERDICTS: ">"})[0][1]]
    raw.xack(VERDICTS, "reader", entries[0], *entries[2:])
    consumer.claim(BOTH)
    assert raw.xlen(VERDICTS) == 3
    raw.xack(VERDICTS, "reader", entries[1])
    consumer.claim(BOTH)
    assert labels(queues) == ["new"]


@pytest.mark.parametrize("hands_back", [False, True])
def test_a_message_trimmed_while_pending_is_reported_lost(raw, open_with, hands_back):
    queues = open_with(reclaim_after=0.05)
    lost, _ = send(queues, "a", "b")
    holder = queues.consumer()
    holder.claim(BOTH)
    raw.xtrim(CLASSIFY, maxlen=1, approximate=False)
    if hands_back:
        holder.close()
    heir = queues.consumer()
    finish(heir, next_batch(heir))
    (letter,) = queues.dead_letters()
    assert (letter.id, letter.retryable, "lost" in letter.reason) == (lost.entry, False, True)
    assert (labels(queues), queues.retry_dead(), heir.claim(BOTH).drained) == (["b"], 0, True)


def test_keeping_alive_resets_the_silence_and_takes_no_message(raw, queues):
    def silence():
        return raw.xinfo_consumers(CLASSIFY, "workers")[0]["idle"]

    send(queues, "a")
    consumer = queues.consumer()
    consumer.claim(BOTH)
    send(queues, "b")
    wait_for(lambda: silence() > 100)
    wait_for(lambda: consumer.keep_alive("classify") or silence() < 100)
    assert queues.stats().classify == Lag(1, 1)


def test_a_consumer_goes_on_after_a_flush(raw, queues):
    send(queues, "a")
    consumer = queues.consumer()
    batch = consumer.claim(BOTH)
    raw.flushall()
    raw.script_flush()
    finish(consumer, batch)
    send(queues, "b")
    finish(consumer, consumer.claim(BOTH))
    assert labels(queues) == ["b"]


def test_at_maxmemory_senders_are_refused_and_workers_go_on(own_server):
    queues = open_queues(Config(redis_url=own_server.url, send_timeout=0))
    send(queues, "a", "b")
    own_server.client.config_set("maxmemory", 1)
    with pytest.raises(Unavailable, match="out of memory"):
        send_lessons(queues, "c")
    consumer = queues.consumer()
    finish(consumer, consumer.claim(BOTH))
    assert (labels(queues), queues.stats().learn) == (["a", "b"], Lag(0, 0))


def test_a_verdict_that_cannot_be_published_leaves_its_message_pending(own_server):
    own_server.client.execute_command("ACL SETUSER default -@dangerous +acl")
    queues = open_queues(Config(redis_url=own_server.url))
    send(queues, "a")
    consumer = queues.consumer()
    batch = consumer.claim(BOTH)
    own_server.client.set(VERDICTS, "not a stream")
    with pytest.raises(StreamnbError, match="wrong kind"):
        finish(consumer, batch)
    own_server.client.delete(VERDICTS)
    own_server.client.execute_command("ACL SETUSER default -xadd")
    with pytest.raises(AccessDenied):
        finish(consumer, batch)
    assert queues.stats().classify == Lag(0, 1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [("a", ["EVALSHA", "EVALSHA"]), ("a" * 5000, ["EVALSHA", "XRANGE", "EVALSHA"])],
    ids=["small", "listed"],
)
def test_a_batch_takes_two_round_trips_and_a_third_to_bypass_lua(
    queues, monkeypatch, text, expected
):
    consumer = queues.consumer()
    send(queues, "loads the scripts")
    finish(consumer, consumer.claim(BOTH))
    send(queues, *[text] * 100)
    real, commands = redis.Redis.execute_command, []
    monkeypatch.setattr(
        redis.Redis, "execute_command", lambda *a, **k: commands.append(a[1]) or real(*a, **k)
    )
    finish(consumer, consumer.claim(BOTH))
    assert commands == expected


@given(
    sends=st.lists(st.tuples(st.booleans(), st.lists(st.sampled_from([5, 20_000]), max_size=8))),
    batch_size=st.integers(1, 20),
    batch_bytes=st.integers(1, 200_000),
)
def test_batches_are_the_same_whoever_sent_their_messages(
    raw, open_with, sends, batch_size, batch_bytes
):
    raw.flushall()
    queues = open_with(batch_size=batch_size, batch_bytes=batch_bytes)
    texts = []
    for is_plain, sizes in sends:
        some = [str(number).ljust(size) for number, size in enumerate(sizes, len(texts))]
        texts += some
        if is_plain:
            for text in some:
                raw.xadd(CLASSIFY, {"text": text})
        else:
            send(queues, *some)
    consumer, unread = queues.consumer(), len(texts)
    for expected in batched(texts, len, batch_size, batch_bytes):
        batch = consumer.claim(BOTH)
        unread -= len(expected)
        assert (contents(batch), queues.stats().classify) == (expected, Lag(unread, len(expected)))
        finish(consumer, batch)
    assert consumer.claim(BOTH).drained
    assert labels(queues) == [text[:20] for text in texts]


def test_the_lag_is_exact_while_finished_listed_messages_cannot_be_trimmed(open_with):
    queues = open_with(batch_size=4, reclaim_after=3600)
    send(queues, *LISTED * 3)
    slow, quick = queues.consumer(), queues.consumer()
    slow.claim(BOTH)
    finish(quick, quick.claim(BOTH))
    assert queues.stats().classify == Lag(4, 4)


def test_listed_messages_are_pending_after_a_restart_with_one_attempt_each(own_server):
    queues = open_queues(Config(redis_url=own_server.url, batch_size=3, reclaim_after=3600))
    send(queues, *LISTED)
    queues.consumer().claim(BOTH)
    own_server.restart()
    pending = own_server.client.xpending_range(CLASSIFY, "workers", "-", "+", 10)
    assert [each["times_delivered"] for each in pending] == [1, 1, 1]
    assert contents(queues.consumer().claim(BOTH)) == LISTED[3:]


def test_a_listed_message_deleted_while_it_is_claimed_is_reported_lost(raw, queues, monkeypatch):
    unread, claimed = send(queues, *LISTED)[1:3]
    raw.xdel(CLASSIFY, unread.entry)
    real = partition_consumer._CLAIM

    def claim_then_delete(*arguments):
        reply = real(*arguments)
        raw.xdel(CLASSIFY, claimed.entry)
        return reply

    monkeypatch.setattr(partition_consumer, "_CLAIM", claim_then_delete)
    consumer = queues.consumer()
    batch = consumer.claim(BOTH)
    assert contents(batch) == [LISTED[0], LISTED[3]]
    finish(consumer, batch)
    wait_for(lambda: consumer.claim(BOTH).drained)
    assert [(it.id, "lost" in it.reason) for it in queues.dead_letters()] == [(claimed.entry, True)]


def test_a_very_wide_dead_letter_is_retried_with_every_field_that_workers_read(raw, queues):
    source = Path(decoder.__file__).read_text()
    read = {name.encode(): b"x" for name in re.findall(r'\bb"([a-z_]+)"', source)}
    for value in (b"learn", b"unlearn", b"true", b"false"):
        del read[value]
    raw.xadd(CLASSIFY, {b"own%d" % n: b"" for n in range(5000)} | read)
    consumer, firsts = queues.consumer(), []
    for _ in range(3):
        batch = consumer.claim(BOTH)
        assert read.items() <= batch.deliveries[0].fields.items()
        firsts.append(first_entry(batch.deliveries[0]))
        consumer.settle(batch, [Rejection("no")])
        assert queues.retry_dead() == 1
    assert firsts[0] == firsts[1] == firsts[2]


@pytest.mark.parametrize("is_tcp", [False, True])
def test_a_frozen_redis_holds_a_client_no_longer_than_it_asked(redis_program, monkeypatch, is_tcp):
    with RedisServer(redis_program, durable=False, tcp=is_tcp) as server:
        # A socket that waited this long would hang the test.
        url = f"{f'redis://{server.address}' if is_tcp else server.url}?socket_timeout=3600"
        with Client(redis_url=url, send_timeout=0) as client, ThreadPoolExecutor() as threads:
            ticket = client.send("a")
            server.process.send_signal(signal.SIGSTOP)
            with monkeypatch.context() as patch:
                patch.setattr(deadline, "_LEAST_PATIENCE_SECONDS", 0.05)
                calls = [
                    threads.submit(client.send, "b"),
                    threads.submit(client.send, LARGE * 20),
                    threads.submit(client.wait, ticket, 0),
                    threads.submit(Client, redis_url=url, send_timeout=0),
                ]
                wait(calls, 30)
            server.process.send_signal(signal.SIGCONT)
            assert all("Timeout" in str(call.exception()) for call in calls)
            assert client.send("c")

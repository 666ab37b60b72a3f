"""What is particular to RabbitMQ."""

import hashlib
import json
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pika
import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from benchmarks.event_clients import Message, as_json, put
from streamnb import Classifier, Client, Document
from streamnb.connection import AccessDenied
from streamnb.queues import open_queues
from streamnb.queues.brokers.envelope import Envelope
from streamnb.queues.rabbitmq.frames import frames_of
from streamnb.queues.rabbitmq.properties import decode_properties, publication_of
from streamnb.queues.rabbitmq.publisher import Publisher
from streamnb.values.errors import QueueFull, StreamnbError, Unavailable
from streamnb.worker.loop import Worker
from tests.queues.brokers import amqp_channel, name_of, produce, with_options, work_off
from tests.queues.helpers import BOTH, contents, finish, labels, next_batch, send
from tests.queues.pipeline import Pipeline, ticket
from tests.servers import wait_for
from tests.web.helpers import Site
from tests.worker.helpers import counters, drain, working


@pytest.fixture
def config(on_broker):
    return on_broker("rabbitmq")


def test_the_test_server_listens_on_loopback_alone(rabbitmq):
    pids = rabbitmq.process.pid, rabbitmq.epmd.pid
    sockets = {os.path.realpath(fd) for pid in pids for fd in Path(f"/proc/{pid}/fd").iterdir()}
    inodes = {name.rpartition("socket:[")[2].rstrip("]") for name in sockets}
    tables = [path for path in map(Path, ("/proc/net/tcp", "/proc/net/tcp6")) if path.exists()]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    hosts = [row[1].split(":")[0] for row in rows if row[3] == "0A" and row[9] in inodes]
    assert len(hosts) >= 4
    assert set(hosts) <= {"0100007F", "00000000000000000000000001000000"}


def test_existing_quorum_queues_serve_a_plain_producer_and_consumer(config):
    source, target = name_of(config, "classify"), f"{config.model}-scored"
    config = with_options(config, verdicts=target)
    with amqp_channel(config) as channel:
        for name in (source, target, name_of(config, "learn")):
            channel.queue_declare(name, durable=True, arguments={"x-queue-type": "quorum"})
        channel.basic_publish("", source, b"a", pika.BasicProperties(correlation_id="job-1"))
        channel.basic_publish("", source, b"b")
        channel.basic_publish("", name_of(config, "learn"), b"c")
        with closing(open_queues(config)) as queues, closing(queues.consumer()) as consumer:
            assert ["c"] in work_off(consumer)
        _, properties, first = channel.basic_get(target, auto_ack=True)
        _, _, second = channel.basic_get(target, auto_ack=True)
    assert properties.correlation_id == json.loads(first)["id"] == "job-1"
    assert json.loads(second)["id"] == hashlib.sha256(b"b").hexdigest()


def test_bare_lessons_count_once_if_nothing_tells_them_apart(config, queues):
    name, headers = name_of(config, "learn"), {"streamnb-labels": ["spam"]}
    produce(config, name, b"same", b"same", headers=headers)
    produce(config, name, b"one", b"another", headers=headers, key="a reused id")
    drain(config)
    assert counters(config).documents == 3


def test_senders_give_up_on_a_silent_broker_after_send_timeout(config, rabbitmq, monkeypatch):
    config = replace(config, send_timeout=0.3)
    queues = open_queues(replace(config, send_timeout=30))
    hasty = open_queues(config)
    send(queues, "a")
    monkeypatch.setattr("streamnb.connection.deadline._LEAST_PATIENCE_SECONDS", 0.1)
    rabbitmq.process.send_signal(signal.SIGSTOP)
    try:
        started = time.monotonic()
        with ThreadPoolExecutor(8) as pool:
            tries = [pool.submit(send, hasty, "b") for _ in range(7)]
            tries.append(pool.submit(open_queues, config))
        assert {type(each.exception()) for each in tries} == {Unavailable}
        hasty.close()
        queues.close()
        assert 0.3 <= time.monotonic() - started < 4
    finally:
        rabbitmq.process.send_signal(signal.SIGCONT)


def teach_bare(config, *labels, **headers):
    for label in labels:
        named = {"streamnb-id": "7", "streamnb-label": label}
        produce(config, name_of(config, "learn"), b"some words", headers=named | headers)


def taught(config):
    with Classifier(config=config) as classifier:
        return [each.labels for each in classifier.taught()]


def test_a_redelivered_lesson_with_no_time_does_not_override_a_later_correction(config, queues):
    teach_bare(config, "spam")
    with closing(queues.consumer()) as consumer:
        next_batch(consumer)
    with Classifier(config=config) as classifier:
        classifier.learn(Document("some words", "7"), "ham")
    drain(config)
    assert taught(config) == [("ham",)]
    teach_bare(config, "spam")  # Sent again, it is a new lesson.
    drain(config)
    assert taught(config) == [("spam",)]
    teach_bare(config, "ham", "spam")
    with amqp_channel(config) as channel:  # They come again, though no worker took them.
        for _ in range(2):
            wait_for(lambda: channel.basic_get(name_of(config, "learn"))[0])
    drain(config)
    assert taught(config) == [("spam",)]


def test_a_lesson_that_waited_dates_from_the_broker_s_timestamp(config, queues):
    teach_bare(config, "spam", "eggs", timestamp_in_ms=time.time_ns() // 10**6 - 1)
    with Classifier(config=config) as classifier:
        classifier.learn(Document("some words", "7"), "ham")
    with closing(queues.consumer()) as consumer:
        batch = wait_for(lambda: len((held := consumer.claim(BOTH)).deliveries) == 2 and held)
        first, second = (consumer.identify(each)[1] for each in batch.deliveries)
    drain(config)
    assert (first < second, taught(config)) == (True, [("ham",)])


def nested(depth):
    return {"down": nested(depth - 1)} if depth else "bottom"


def test_headers_of_any_depth_are_passed_on_and_only_ours_must_be_readable(config, monkeypatch):
    pipeline, deep = Pipeline(config), nested(60)
    pipeline.train()
    name = name_of(config, "classify")
    with monkeypatch.context() as producer:
        producer.setattr("pika.data._MAX_FIELD_NESTING_DEPTH", 100)
        event = Message(as_json(ticket(1, "reset password")), "k", (("trace", deep),))
        put(config, pipeline.name("in"), [event])
        with closing(open_queues(config)):
            produce(config, name, b"a", headers={"trace": deep, "streamnb-id": "theirs"})
            produce(config, name, b"b", headers={"streamnb-metadata": deep})
    pipeline.drain()
    assert pipeline.ask(lambda queues: [each.id for each in queues.verdicts()]) == ["theirs"]
    (reason,) = pipeline.reasons()
    assert "'streamnb-metadata' is nested over 32 deep" in reason
    monkeypatch.setattr("pika.data._MAX_FIELD_NESTING_DEPTH", 100)
    assert [arrived for arrived, _ in pipeline.arrivals()["out.login"]] == [event]


def test_a_message_waits_while_the_verdict_queue_refuses_more(config):
    full = {"x-max-length": 1, "x-overflow": "reject-publish"}
    with amqp_channel(config) as channel:
        channel.queue_declare(name_of(config, "verdicts"), durable=True, arguments=full)
        with closing(open_queues(config)) as queues, closing(queues.consumer()) as consumer:
            send(queues, "a")
            work_off(consumer)
            send(queues, "b")
            with pytest.raises(QueueFull, match="max-length"):
                finish(consumer, next_batch(consumer))
            channel.queue_purge(name_of(config, "verdicts"))
            assert (work_off(consumer), labels(queues)) == ([["b"]], ["b"])


def test_a_batch_that_is_finished_behind_the_next_is_neither_lost_nor_repeated(
    open_with, monkeypatch
):
    def with_a_backlog():
        wait_for(lambda: consumer.claim(BOTH) and len(consumer._feed.fetched("classify")) == 6)
        return consumer.claim(BOTH)

    queues = open_with(batch_size=2)
    send(queues, *"abcdefgh")
    with closing(queues.consumer()) as consumer:
        with monkeypatch.context() as patch:
            patch.setattr(type(queues._broker), "publish", lambda *_: 1 / 0)
            finish(consumer, with_a_backlog())
            second = consumer.claim(BOTH)
            assert contents(second) == ["c", "d"]
            with pytest.raises(ZeroDivisionError):
                finish(consumer, second)
            with pytest.raises(ZeroDivisionError):  # At once, or a drain would see progress.
                finish(consumer, with_a_backlog())
        for _ in range(2):
            finish(consumer, with_a_backlog())
        third = next_batch(consumer)
        wait_for(lambda: queues.stats().verdicts == 4)
        finish(consumer, third)
    assert labels(queues) == list("abcdef")
    with closing(queues.consumer()) as heir:
        assert work_off(heir) == [["g", "h"]]


def test_deleted_queues_are_made_again_and_no_verdict_falls_through(config, queues):
    def works():
        try:
            return work_off(consumer)
        except Unavailable:
            return False

    with closing(queues.consumer()) as consumer, amqp_channel(config) as channel:
        assert work_off(consumer) == []
        channel.queue_delete(name_of(config, "classify"))
        send(queues, "a")
        channel.queue_delete(name_of(config, "verdicts"))
        wait_for(works)
    assert labels(queues) == ["a"]


def test_a_client_whose_reply_queue_has_expired_gets_its_next_verdict(config):
    with Client(config=config) as client, working(config), amqp_channel(config) as channel:
        assert client.classify(Document("a", id="1")).id == "1"
        channel.queue_delete(client.queues._broker.expect_replies())
        assert client.classify(Document("b", id="2")).id == "2"


def test_a_new_queue_is_committed_on_the_broker_s_disk_before_it_is_used(config, rabbitmq):
    # A crash would seldom show the fault, and takes seconds. This is the log that recovery reads.
    (log,) = rabbitmq.folder.glob("data/*/LATEST.LOG")
    endings = []
    with amqp_channel(config) as channel:
        for number in range(150):
            name = f"{config.model}-{number}."
            publisher = Publisher(pika.URLParameters(rabbitmq.url), {name: {}})
            # The broker starts a new log now and then.
            with closing(publisher), publisher.linked(), suppress(FileNotFoundError):
                endings += log.read_bytes().split(name.encode())[1:][-1:]
            channel.queue_delete(name)
    assert len(endings) > 100
    assert all(b"committed" in ending for ending in endings)


def test_a_listing_longer_than_a_page_keeps_its_order(queues, monkeypatch):
    monkeypatch.setattr("streamnb.queues.rabbitmq.broker._LISTING_PAGE", 7)
    texts = [str(number) for number in range(30)]
    send(queues, *texts)
    with closing(queues.consumer()) as consumer:
        work_off(consumer)
    assert labels(queues) == labels(queues) == texts


def test_a_second_follower_is_told_why_it_cannot_follow(queues):
    send(queues, "a")
    with closing(queues.consumer()) as consumer, closing(queues.verdicts(follow=True)) as first:
        work_off(consumer)
        next(first)
        with pytest.raises(StreamnbError, match="one process at a time"):
            next(queues.verdicts(follow=True))


def test_tls_checks_the_certificate_and_the_host(config, rabbitmq, certificate):
    def over_tls(host, **options):
        secure = replace(config, queue_url=f"amqps://guest:guest@{host}:{rabbitmq.tls_port}")
        return open_queues(with_options(secure, **options))

    trust = repr({"ca_certs": str(certificate[0])})
    with closing(over_tls("localhost", ssl_options=trust)) as queues:
        send(queues, "x" * 200_000)
        with closing(queues.consumer()) as consumer:
            assert work_off(consumer) == [["x" * 200_000]]
    with pytest.raises(AccessDenied, match="not trusted"):
        over_tls("localhost")
    with pytest.raises(AccessDenied, match="not trusted"):
        over_tls("127.0.0.1", ssl_options=trust)


@pytest.mark.parametrize(
    ("login", "path", "cause"),
    [("guest:s3cret", "", "refused the login"), ("guest:guest", "/other", "virtual host")],
)
def test_a_refused_login_is_named_without_its_password(open_with, rabbitmq, login, path, cause):
    with pytest.raises(AccessDenied, match=cause) as refusal:
        open_with(queue_url=f"amqp://{login}@127.0.0.1:{rabbitmq.port}{path}")
    assert login.partition(":")[2] not in str(refusal.value)


def test_the_page_shows_lag_and_all_dead_letters_and_retries_one(config, queues, page, tmp_path):
    unlabelled = [{b"text": b"no label %d." % n, b"id": b"job-%d" % n} for n in range(25)]
    list(queues.send("learn", unlabelled))
    site = Site(tmp_path, config.redis_url, queue_url=config.queue_url, model=config.model)
    try:
        page.goto(site.link)
        expect(page.locator("#lag")).to_have_text("25")
        Worker(config, drain=True).run()
        rows = page.locator("#dead > ul > li")
        expect(page.locator("#dead .note")).to_contain_text("The oldest 4 of 25")
        for shown in (12, 20, 25):
            page.locator("#dead").get_by_role("button", name="Show more").click()
            expect(rows).to_have_count(shown)
        expect(rows.last).to_contain_text(
            re.compile(r"\d:\d\d.*needs a `label`.*no label 24", re.S)
        )
        page.get_by_role("button", name="Retry job-24").click()
        expect(page.locator("#dead .badge")).to_have_text("24")
        expect(page.locator("#lag")).to_have_text("1")
    finally:
        site.stop()


def test_every_property_and_type_of_header_is_written_as_it_was_read():
    values = [True, 1, 2**40, 0.5, Decimal("1.5"), "é", b"\xff", None, [1], {"a": {}}]
    headers = {str(n): each for n, each in enumerate([*values, datetime.now(UTC)])}
    texts = dict.fromkeys(vars(pika.BasicProperties()), "text")
    others = {"headers": headers, "delivery_mode": 1, "priority": 3, "timestamp": 4, "type": ""}
    encoded = b"".join(pika.BasicProperties(**texts | others).encode())
    properties = decode_properties(encoded)
    assert list(properties.headers) == [name.encode() for name in headers]
    assert properties.encode() == encoded


@pytest.mark.parametrize("size", [0, 1, 4088, 4089, 10_000])
@pytest.mark.parametrize("copies", [None, [], ["one", "twö"]])
def test_our_frames_are_those_that_pika_would_send(size, copies):
    envelope = Envelope(b"x" * size, {b"id": "é".encode(), b"title": b"\xff"}, b"key", "reply")
    headers = {"streamnb-id": "é", "streamnb-title": b"\xff"}
    properties = pika.BasicProperties(headers=headers, delivery_mode=2, correlation_id="key")
    if copies is None:
        properties.reply_to = "reply"
    else:
        headers["BCC"] = [*copies, "reply"]
    theirs = [
        pika.frame.Method(3, pika.spec.Basic.Publish(0, "", "queue", mandatory=True)),
        pika.frame.Header(3, size, properties),
        *(pika.frame.Body(3, envelope.body[at : at + 4088]) for at in range(0, size, 4088)),
    ]
    ours = frames_of(publication_of("queue", envelope, copies), 3, 4096)
    assert b"".join(ours) == b"".join(frame.marshal() for frame in theirs)

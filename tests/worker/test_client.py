import subprocess
import sys

import pytest

from streamnb.client import Client, VerdictTimeout
from streamnb.queues import Rejection
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument, StreamnbError
from tests.servers import wait_for
from tests.worker.helpers import counters, drain, working


def test_a_verdict_brings_back_the_id_and_metadata(config, client):
    with working(config):
        verdict = client.classify(Document("hello", "mine", metadata={"to": ["é", 1]}))
    assert (verdict.id, verdict.outcome) == ("mine", "untrained")
    assert verdict.metadata == {"to": ["é", 1]}


def test_a_message_sent_after_a_learn_is_scored_with_it(config, client):
    with working(config):
        client.learn(Document("cheap pills", "7"), "spam")
        wait_for(lambda: counters(config).documents == 1)
        assert client.classify("pills").probabilities == {"spam": 1}
        client.unlearn(Document(None, "7"))
        wait_for(lambda: counters(config).documents == 0)


def test_documents_with_one_id_get_their_own_verdicts_in_ticket_order(config, client):
    tickets = client.send_many(Document("a", "same", metadata=number) for number in range(1200))
    drain(config)
    assert [v.metadata for v in client.wait_many(tickets[::-1], 0)] == list(range(1199, -1, -1))
    assert [client.wait(ticket, 0).metadata for ticket in tickets] == list(range(1200))


def test_a_ticket_outlasts_a_timeout(config, client):
    ticket = client.send("hello")
    with pytest.raises(VerdictTimeout, match="streamnb work"):
        client.wait(ticket, 0.01)
    drain(config)
    with Client(redis_url=config.redis_url) as another:
        assert another.wait(ticket).id == ticket.entry


def test_a_dead_letter_raises_its_reason(client):
    ticket, consumer = client.send("hello"), client.queues.consumer()
    consumer.settle(consumer.claim(["classify"]), [Rejection("Because.")])
    with pytest.raises(InvalidDocument, match="Because"):
        client.wait(ticket)


def test_a_failed_send_tells_what_was_queued(client):
    with pytest.raises(InvalidDocument, match="first 2 were queued") as caught:
        client.send_many(["a", "b", 3, "d"])
    assert len(caught.value.tickets) == client.queues.stats().classify.unread == 2


def test_misuse_is_refused_at_once(client):
    with pytest.raises(InvalidDocument, match="several"):
        client.send_many("one text")
    with pytest.raises(InvalidDocument, match="label"):
        client.learn("no label")
    with pytest.raises(StreamnbError, match="no verdict"):
        client.wait(client.learn("text", "ham"))


def test_senders_and_supervisors_load_no_kernels():
    code = (
        "import sys, streamnb.client, streamnb.worker; print({'numba', 'numpy'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == b"set()\n"

import logging
import threading
from contextlib import closing

from streamnb.processes.batcher import MAX_WAITING_BYTES, Batcher
from streamnb.processes.throttle import Throttle

LOG = logging.getLogger("streamnb.test")
NEVER = 3600


def test_a_batch_is_bounded_in_count_and_bytes_and_closing_hands_it_over():
    batches = []
    with closing(Batcher(batches.append, NEVER, 2, LOG, "Failed:")) as batcher:
        for item, size in (("a", 1), ("too large", MAX_WAITING_BYTES), ("b", 1), ("too many", 1)):
            batcher.offer(item, size)
    assert batches == [["a", "b"]]


def test_an_unforeseen_error_costs_one_batch_and_is_not_quoted(caplog):
    failed, handled = threading.Event(), []

    def handle(batch):
        if not failed.is_set():
            failed.set()
            raise ValueError("private words")
        handled.extend(batch)

    with closing(Batcher(handle, 0.001, 2, LOG, "Failed:")) as batcher:
        batcher.offer("odd", 1)
        assert failed.wait(30)
        batcher.offer("plain", 1)
    assert (handled, caplog.messages) == (["plain"], ["Failed: ValueError"])


def test_a_topic_is_warned_of_once_until_its_quiet_time_is_over(caplog):
    for quiet_seconds, expected in ((NEVER, "abc"), (0, "aabcd")):
        caplog.clear()
        throttle = Throttle(LOG, quiet_seconds)
        for message, topic in zip("aabcd", (None, None, None, "one", "one"), strict=True):
            throttle.warn(message, topic)
        assert caplog.messages == list(expected)

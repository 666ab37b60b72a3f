"""Declare queues, and publish to them with one wait for a whole batch's confirmations."""

import re
import secrets
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pika

from streamnb.connection.deadline import patience
from streamnb.queues.rabbitmq.frames import Publication
from streamnb.queues.rabbitmq.link import PATIENCE_SECONDS, Link, Refusal
from streamnb.queues.rabbitmq.properties import CLASSIC, REPLY_PREFIX
from streamnb.values.errors import QueueFull, Unavailable

_NOT_FOUND = 404
_SIZE_LIMIT = re.compile(r"is larger than (?:configured )?max size (\d+)")
_FRAME_OVERHEAD_BYTES = 200
_LARGE_BYTES = 2**20
_PUMP_EVERY = 64


class Publisher:
    """Threads may share it. It reconnects when it is next used."""

    def __init__(
        self, parameters: pika.URLParameters, queues: Mapping[str, dict[str, Any]]
    ) -> None:
        """`queues` has the arguments with which to create each one that is missing."""
        self._parameters = parameters
        self._queues = dict(queues)
        self._lock = threading.Lock()
        self._link: Link | None = None
        self._unconfirmed: dict[int, int] = {}  # The place in the batch, by delivery tag.
        self._confirmed: set[int] = set()
        self._tag = 0
        self._failure: Unavailable | None = None

    @contextmanager
    def linked(self) -> Iterator[Link]:
        if not self._lock.acquire(timeout=patience(PATIENCE_SECONDS)):
            raise Unavailable("RabbitMQ has not answered another thread. Check that it is running.")
        try:
            if not (self._link and self._link.is_sound()):
                self._drop()
                self._link = Link(self._parameters)
                self._prepare(self._link)
            yield self._link
        except BaseException:
            self._drop()
            raise
        finally:
            self._lock.release()

    def inspect(self, name: str) -> Any:
        """Return a queue's `message_count` of ready messages, and its `consumer_count`."""
        with self.linked() as link:
            return link.call("queue_declare", name, passive=True)

    def add_queues(self, queues: Mapping[str, dict[str, Any]]) -> None:
        """See to it that these exist too."""
        if any(name not in self._queues for name in queues):
            with self._lock:
                self._queues = {**queues, **self._queues}
                self._drop()  # The next link declares them.

    def publish(self, batch: Sequence[Publication]) -> list[int]:
        """Return the places of the messages that are too large."""
        frame = self._parameters.frame_max - _FRAME_OVERHEAD_BYTES
        # All the properties travel in one frame, and a larger one costs the connection.
        refused = {place for place, each in enumerate(batch) if len(each.properties) > frame}
        places = list(range(len(batch)))
        confirmed: set[int] = set()
        while places := [p for p in places if p not in refused and p not in confirmed]:
            try:
                self._publish(batch, places, confirmed)
            except Refusal as error:
                # The broker tells its limit only by closing the channel.
                limit = _SIZE_LIMIT.search(str(error))
                over = [p for p in places if limit and len(batch[p].body) > int(limit[1])]
                if not over:
                    raise
                refused.update(over)
        return sorted(refused)

    def close(self) -> None:
        with self._lock:
            self._drop()

    def _publish(
        self, batch: Sequence[Publication], places: list[int], confirmed: set[int]
    ) -> None:
        with self.linked() as link:
            self._failure, self._unconfirmed, self._confirmed = None, {}, confirmed
            for place in places:
                # A refusal loses the confirmations that are due, and those would be sent twice.
                if len(batch[place].body) > _LARGE_BYTES:
                    link.until(lambda: not self._unconfirmed)
                link.publish(batch[place])
                self._tag += 1
                self._unconfirmed[self._tag] = place
                if self._tag % _PUMP_EVERY == 0:  # Let the broker start on these.
                    link.pump(0)
            link.until(lambda: not self._unconfirmed)
            if self._failure:
                raise self._failure
            # The broker returns a message only if no queue took it, but a copy may have gone on.
            for name in {each.queue for each in batch if each.has_copies}:
                link.call("queue_declare", name, passive=True)

    def _prepare(self, link: Link) -> None:
        for name, arguments in self._queues.items():
            try:
                # One that exists is used as it is, whatever its type and arguments.
                link.call("queue_declare", name, passive=True)
            except Refusal as error:
                if error.code != _NOT_FOUND:
                    raise
                link.open_channel()
                _create_queue(link, name, arguments)
        self._tag = 0
        link.channel.add_on_return_callback(self._on_return)
        link.call("confirm_delivery", self._on_confirm)

    def _on_confirm(self, frame: Any) -> None:
        method, unconfirmed = frame.method, self._unconfirmed
        if isinstance(method, pika.spec.Basic.Nack):
            self._failure = QueueFull(
                "RabbitMQ rejected a message: its queue is at its max-length, or has failed. "
                "Start that queue's consumer, or raise the limit."
            )
        last = method.delivery_tag
        for tag in [tag for tag in unconfirmed if tag <= last] if method.multiple else [last]:
            if tag in unconfirmed and not self._failure:
                self._confirmed.add(unconfirmed[tag])
            unconfirmed.pop(tag, None)

    def _on_return(self, _: object, method: Any, *__: object) -> None:
        # Reconnecting creates it again.
        self._failure = Unavailable(f"RabbitMQ has lost the queue {method.routing_key!r}.")

    def _drop(self) -> None:
        if self._link:
            self._link.close()
            self._link = None


def _create_queue(link: Link, name: str, arguments: dict[str, Any]) -> None:
    """Return once the queue would outlast a crash of the broker.

    RabbitMQ 3 may answer before its latest change of queues is on disk, and a crash then takes the
    queue with all its confirmed messages. A later change puts it there.
    """
    link.call("queue_declare", name, durable=True, arguments=arguments)
    scratch = f"{REPLY_PREFIX}scratch.{secrets.token_hex(12)}"  # A name that the user may create.
    link.call("queue_declare", scratch, exclusive=True, arguments=CLASSIC)
    link.call("queue_delete", scratch)

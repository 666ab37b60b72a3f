"""One connection with one channel, which does its I/O only when asked to.

pika's blocking adapters either wait for each confirmation or read without bound on a thread. Here
a batch shares one wait, and what we have no room for stays in the socket.
"""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

import pika
from pika import exceptions

from streamnb.connection import AccessDenied
from streamnb.connection.deadline import patience
from streamnb.queues.brokers.address import Address
from streamnb.queues.rabbitmq.frames import FRAME_BYTES, Connection, Publication, frames_of
from streamnb.values.errors import InvalidSettings, StreamnbError, Unavailable

LOCKED = 405
"""The reply code for a queue that is exclusive to another connection."""

PATIENCE_SECONDS = 60
_CLOSE_SECONDS = 5

# pika logs a traceback for each failure that we report in a line, or expect.
if logging.getLogger("pika").level == logging.NOTSET:
    logging.getLogger("pika").setLevel(logging.CRITICAL)


class Refusal(Unavailable):
    """The broker closed the channel, with an AMQP reply code."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


def parameters_of(address: Address) -> pika.URLParameters:
    if "," in address.hosts:
        raise InvalidSettings("A RabbitMQ URL takes one host. Give a cluster's load balancer.")
    url = address.url._replace(query=urlencode(address.options))
    try:
        return pika.URLParameters(url.geturl())
    except (ValueError, TypeError, SyntaxError, AttributeError, OSError) as error:
        # A SyntaxError may quote `ssl_options`, and a key's password with it.
        why = error.msg if isinstance(error, SyntaxError) else error
        raise InvalidSettings(f"The queue URL has a bad parameter: {why}.") from None


class Link:
    """For one thread at a time. After an error, make another."""

    def __init__(self, parameters: pika.URLParameters) -> None:
        self.name = f"RabbitMQ at {parameters.host}:{parameters.port}"
        self.channel: Any = None
        self._error: BaseException | None = None
        self._alarm: str | None = None
        self._unsent: list[bytes] = []
        self.connection: Any = Connection(
            parameters, on_open_error_callback=self._on_lost, on_close_callback=self._on_lost
        )
        self.connection.add_on_connection_blocked_callback(self._on_alarm)
        self.connection.add_on_connection_unblocked_callback(self._on_alarm)
        self._loop = self.connection.ioloop
        self._loop.activate_poller()
        self._is_closed = False
        try:
            self.until(lambda: self.connection.is_open)
            self.open_channel()
        except BaseException:
            self.close()
            raise

    def open_channel(self) -> None:
        """Open the channel, at first or after a Refusal."""
        if self.connection.is_open:
            self._error = None
        self._check()
        self.channel = self.connection.channel()
        self.channel.add_on_close_callback(self._on_lost)
        self.until(lambda: self.channel.is_open)

    def is_sound(self) -> bool:
        """Catch up on heartbeats, and say if the link still works."""
        with suppress(StreamnbError):
            self.pump(0)
        return self._error is None

    def call(
        self, method: str, *args: Any, unless: Callable[[], object] = lambda: False, **more: Any
    ) -> Any:
        """Return the reply to a channel's method, or None if `unless` comes true first."""
        self._check()
        replies: list[Any] = []
        getattr(self.channel, method)(*args, **more, callback=replies.append)
        self.until(lambda: replies or unless())
        return replies[0].method if replies else None

    def publish(self, message: Publication) -> None:
        """It goes out with the next pump."""
        frame_max = self.connection.params.frame_max
        self._unsent += frames_of(message, self.channel.channel_number, frame_max)

    def pump(self, seconds: float) -> bool:
        """Send what is due and wait for data, once. Return whether any came."""
        self._check()
        if self._unsent:
            # pika has no public way to take frames that are ready.
            self.connection._output_marshaled_frames([b"".join(self._unsent)])
            self._unsent = []
        before = self.connection.bytes_received
        self._turn(seconds)
        self._check()
        return bool(self.connection.bytes_received != before)

    def until(self, condition: Callable[[], object]) -> None:
        """Wait for an answer, for as long as a large message keeps moving."""
        seconds, least_unsent = patience(PATIENCE_SECONDS), math.inf
        deadline, connection = time.monotonic() + seconds, self.connection
        while not condition():
            if (left := deadline - time.monotonic()) <= 0:
                self._error = TimeoutError(f"no answer in {seconds:.0f} s")
            received = connection.bytes_received
            self.pump(min(left, 1))
            unsent = connection._get_write_buffer_size() if connection.is_open else least_unsent
            # A heartbeat, which is an empty frame, is no progress.
            if (
                unsent < least_unsent < math.inf
                or connection.bytes_received > received + FRAME_BYTES
            ):
                deadline = time.monotonic() + seconds
            least_unsent = min(least_unsent, unsent)

    def close(self) -> None:
        """Return once the broker has taken back what we held, or is given up on."""
        if self._is_closed:
            return
        self._is_closed, connection = True, self.connection
        is_silent = isinstance(self._error, TimeoutError)
        if not (connection.is_closed or connection.is_closing):
            connection.close()
        deadline = time.monotonic() + (0 if is_silent else patience(_CLOSE_SECONDS))
        while not connection.is_closed and time.monotonic() < deadline:
            self._turn(0.1)
        if not connection.is_closed:
            # pika has no public way to hang up, and the broker would go on holding our messages.
            connection._terminate_stream(exceptions.StreamLostError("no answer"))
            self._turn(0)
        self._error = self._error or ConnectionError("closed")
        self._loop.deactivate_poller()
        self._loop.close()

    def _turn(self, seconds: float) -> None:
        timer = self._loop.call_later(seconds, lambda: None)  # It only ends the poll.
        self._loop.poll()
        self._loop.remove_timeout(timer)
        self._loop.process_timeouts()

    def _on_lost(self, _: object, error: BaseException) -> None:
        self._error = self._error or error

    def _on_alarm(self, _: object, frame: Any) -> None:
        self._alarm = getattr(frame.method, "reason", None)

    def _check(self) -> None:
        if (error := self._error) is None:
            return
        text = getattr(error, "reply_text", None) or repr(error)
        if isinstance(error, exceptions.ChannelClosedByBroker):
            if error.reply_code == 403 and "exclusive use" not in text:
                raise AccessDenied(f"{self.name} denied access: {text}. Give the user permission.")
            raise Refusal(f"{self.name} refused: {text}.", error.reply_code)
        if "ACCESS_REFUSED" in text:
            raise AccessDenied(f"{self.name} refused the login. Check the queue URL's password.")
        if "NOT_ALLOWED" in text:
            raise AccessDenied(f"{self.name} refused the queue URL's virtual host. Check its name.")
        if "CERTIFICATE_VERIFY_FAILED" in text:
            raise AccessDenied(
                f"The certificate of {self.name} is not trusted for that host. Name its CA in the "
                "queue URL's `ssl_options`."
            )
        if self._alarm:
            raise Unavailable(f"{self.name} takes no messages: it is {self._alarm}. Free some.")
        raise Unavailable(f"{self.name} cannot be reached ({text:.300}). Check that it is running.")

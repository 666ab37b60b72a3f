"""Making librdkafka's clients from the queue URL, and turning their errors into ours."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer

from streamnb.connection import AccessDenied
from streamnb.queues.brokers.address import Address
from streamnb.queues.brokers.envelope import HEADER_PREFIX, Envelope
from streamnb.values.config import Config
from streamnb.values.errors import InvalidSettings, StreamnbError, Unavailable

REQUEST_SECONDS = 10

_TOPIC = re.compile(r"[A-Za-z0-9._-]{1,249}")
# The guarantees rest on these, so a URL cannot change them.
_PRODUCER = {"enable.idempotence": True, "acks": "all"}
_CONSUMER = {"enable.auto.commit": False, "enable.partition.eof": True}
_DENIALS = {
    KafkaError._AUTHENTICATION,
    KafkaError.SASL_AUTHENTICATION_FAILED,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.UNSUPPORTED_SASL_MECHANISM,
    KafkaError.ILLEGAL_SASL_STATE,
}
_TIMEOUTS = {KafkaError._TIMED_OUT, KafkaError._MSG_TIMED_OUT, KafkaError._TRANSPORT}
# Waiting cures none of these. Any error that is not listed is taken for an outage.
_REFUSALS = {
    code: cure
    for cure, codes in {
        "Check the group's parameters in the queue URL, and `reclaim_after`.": (
            KafkaError.INVALID_SESSION_TIMEOUT,
            KafkaError.INVALID_GROUP_ID,
            KafkaError.INCONSISTENT_GROUP_PROTOCOL,
            KafkaError.UNSUPPORTED_ASSIGNOR,
            KafkaError.GROUP_MAX_SIZE_REACHED,
            KafkaError.FENCED_INSTANCE_ID,
            KafkaError.UNRELEASED_INSTANCE_ID,
            KafkaError._AUTO_OFFSET_RESET,
        ),
        "Check the topic's name and settings. A compacted one takes no record without a key.": (
            KafkaError.TOPIC_EXCEPTION,
            KafkaError.INVALID_RECORD,
            KafkaError.INVALID_TIMESTAMP,
            KafkaError.INVALID_REQUIRED_ACKS,
            KafkaError.POLICY_VIOLATION,
        ),
        "Check the brokers' version, and the queue URL's parameters.": (
            KafkaError.UNSUPPORTED_VERSION,
            KafkaError.UNSUPPORTED_FOR_MESSAGE_FORMAT,
            KafkaError.UNSUPPORTED_COMPRESSION_TYPE,
            KafkaError._UNSUPPORTED_FEATURE,
            KafkaError._NOT_IMPLEMENTED,
            KafkaError._BAD_COMPRESSION,
        ),
    }.items()
    for code in codes
}


class Clients:
    """Makes producers and consumers. Parameters of the URL beat our defaults."""

    def __init__(self, address: Address, config: Config) -> None:
        url, options = address.url, dict(address.options)
        self.name = f"Kafka at {address.hosts}"
        self.trouble: KafkaError | None = None
        """Why a connection last failed. A call that it holds up only times out."""
        self.has_failed = False
        """A client met an error after which it is of no more use."""
        self._config = config
        self._group = options.pop("group.id", f"streamnb.{config.model}") + address.group_suffix
        if url.path.strip("/"):
            raise InvalidSettings("A Kafka URL has no path. Name a topic as in ?classify=TOPIC.")
        for name in address.all_names:
            check_topic_name(name)
        if fixed := sorted(options.keys() & {*_PRODUCER, *_CONSUMER}):
            raise InvalidSettings(f"Leave {fixed[0]} out of the queue URL; streamnb must set it.")
        protocol = "SSL" if url.scheme == "kafkas" else "PLAINTEXT"
        self._defaults: dict[str, Any] = {
            "bootstrap.servers": address.hosts,
            "client.id": "streamnb",
            "security.protocol": protocol if url.username is None else f"SASL_{protocol}",
            "log_level": 0,
            "reconnect.backoff.max.ms": 1000,
            "socket.nagle.disable": True,
            "error_cb": self._on_error,
        }
        if url.username is not None:
            self._defaults["sasl.username"] = unquote(url.username)
            self._defaults["sasl.password"] = unquote(url.password or "")
            if "sasl.mechanisms" not in options:
                self._defaults["sasl.mechanism"] = "PLAIN"
        self._options = options

    def producer(self) -> Producer:
        defaults = {
            "message.max.bytes": 80 * 2**20,  # Leave the limit to the topic.
            "batch.size": 500_000,
            "message.timeout.ms": int(min(max(self._config.send_timeout, 1), 3600) * 1000),
        }
        producer: Producer = self._make(Producer, defaults, _PRODUCER)
        return producer

    def consumer(self) -> Consumer:
        """Return a consumer for the workers' group. Only one that subscribes is a member."""
        defaults = {
            "group.id": self._group,
            "auto.offset.reset": "earliest",
            "max.poll.interval.ms": 600_000,
            "queued.max.messages.kbytes": 16 * 1024,
            "fetch.queue.backoff.ms": 5,  # The default idles a second whenever the buffer fills.
            "fetch.wait.max.ms": 100,
        }
        if self._options.get("group.protocol") != "consumer":
            # Brokers refuse under 6 s, by default.
            session = int(min(max(self._config.reclaim_after, 6), 600) * 1000)
            defaults |= {"session.timeout.ms": session, "heartbeat.interval.ms": 1000}
        consumer: Consumer = self._make(Consumer, defaults, _CONSUMER)
        return consumer

    @contextmanager
    def translated_errors(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            raise self.translate(error.args[0]) from None

    def translate(self, error: KafkaError) -> StreamnbError:
        self.has_failed |= _is_fatal(error)
        if error.code() in _TIMEOUTS and self.trouble:
            error, self.trouble = self.trouble, None  # Such as a password that has been changed.
        text = error.str().rstrip(".")
        if error.code() in _DENIALS:
            return AccessDenied(f"{self.name} denied access: {text}. Check the login and its ACLs.")
        if error.code() == KafkaError._SSL and "certificate verify failed" in text:
            return AccessDenied(
                f"The certificate of {self.name} is not trusted for that host. Name its CA in the "
                "queue URL's `ssl.ca.location`."
            )
        if cure := _REFUSALS.get(error.code()):
            return InvalidSettings(f"{self.name} refused: {text}. {cure}")
        if _is_fatal(error):
            return StreamnbError(f"{self.name} failed for good: {text}. Start streamnb again.")
        return Unavailable(f"{self.name} is unavailable ({text}). Check that it is running.")

    def _make(self, kind: Any, defaults: dict[str, Any], fixed: dict[str, Any]) -> Any:
        try:
            return kind(self._defaults | defaults | self._options | fixed)
        except (KafkaException, TypeError, ValueError) as error:
            why = error.args[0].str() if isinstance(error, KafkaException) else error
            raise InvalidSettings(f"The queue URL has a bad parameter: {why}.") from None

    def _on_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self.trouble = error


def check_topic_name(name: str) -> None:
    if not _TOPIC.fullmatch(name):
        raise InvalidSettings(f"{name!a} is no topic name. Use letters, digits, . _ and -.")


def gravest(problems: Iterable[StreamnbError]) -> StreamnbError:
    """An outage must not hide a fault that lasts."""
    return min(problems, key=lambda problem: isinstance(problem, Unavailable))


def _is_fatal(error: KafkaError) -> bool:
    """A consumer hears of a fatal error from a poll, without the flag."""
    return error.fatal() or error.code() == KafkaError._FATAL


def read_envelope(record: Any) -> Envelope:
    try:
        pairs = record.headers() or ()
    except SystemError, UnicodeDecodeError:
        problem = "The name of a header is not UTF-8, so none of them can be read."
        return Envelope(record.value(), {}, record.key(), problem=problem)
    headers = {
        name[len(HEADER_PREFIX) :].encode(): value
        for name, value in pairs
        if name.startswith(HEADER_PREFIX) and value is not None
    }
    return Envelope(record.value(), headers, record.key(), original=pairs)


def headers_of(envelope: Envelope) -> list[tuple[str, Any]]:
    ours = [(HEADER_PREFIX + name.decode(), value) for name, value in envelope.headers.items()]
    if not envelope.original:
        return ours
    return [pair for pair in envelope.original if not pair[0].startswith(HEADER_PREFIX)] + ours

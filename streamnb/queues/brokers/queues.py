"""One model's queues on a broker, which its URL chooses."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial

from streamnb.connection.deadline import time_limit
from streamnb.queues.brokers.address import Address, parse_address
from streamnb.queues.brokers.broker import Broker
from streamnb.queues.brokers.consumer import BrokerConsumer
from streamnb.queues.brokers.envelope import (
    LETTER,
    Envelope,
    event_source,
    read_letter,
    read_verdict,
    revived,
)
from streamnb.queues.brokers.sender import Replies, Sender
from streamnb.queues.interface import (
    Consumer,
    DeadLetter,
    Fields,
    Lag,
    QueueName,
    QueueStats,
    Rejection,
    Ticket,
)
from streamnb.queues.sources import Source, Sources
from streamnb.values.config import Config
from streamnb.values.errors import InvalidDocument, InvalidSettings
from streamnb.values.verdict import Verdict

_EXTRAS = {"amqp": "rabbitmq", "amqps": "rabbitmq", "kafka": "kafka", "kafkas": "kafka"}


class BrokerQueues:
    """See `Queues`."""

    def __init__(self, url: str, config: Config) -> None:
        if url.partition("://")[0].lower() not in _EXTRAS:
            raise InvalidSettings(
                "The queue URL must start with amqp://, amqps://, kafka:// or kafkas://. "
                "Leave it unset to keep the queues in Redis."
            )
        self._address = address = parse_address(url, config.model)
        with time_limit(config.send_timeout):
            self._broker = broker = _connect(address, config)
        self._sources = Sources(config, partial(_Source, address, config))
        self._config = config
        self._sender = Sender(broker, address, config)
        self._replies = Replies(broker, self._sender.suffix)

    def send(self, queue: QueueName, messages: Iterable[Fields]) -> Iterator[Ticket]:
        return self._sender.send(queue, messages)

    def consumer(self) -> Consumer:
        return self._sources.merged_with(BrokerConsumer(self._broker, self._address, self._config))

    def results(self, tickets: Sequence[Ticket], seconds: float) -> dict[str, Verdict | Rejection]:
        return self._replies.results(tickets, seconds)

    def verdicts(self, follow: bool = False) -> Iterator[Verdict]:
        yield from map(read_verdict, self._broker.verdicts(follow))

    def dead_letters(self) -> Iterator[DeadLetter]:
        with closing(self._broker.dead_letters()) as letters:
            yield from (read_letter(each) for each, _ in letters if LETTER in each.headers)

    def retry_dead(self, letters: Collection[str] | None = None) -> int:
        return self._remove(letters, retry=True)

    def discard_dead(self, letters: Collection[str] | None = None) -> int:
        return self._remove(letters, retry=False)

    def stats(self) -> QueueStats:
        def lag(queue: QueueName) -> Lag:
            # Neither broker tells a client what workers hold.
            return Lag(sum(map(backlog, self._address.feeding(queue))), 0)

        backlog, names = self._broker.backlog, self._address.names
        kept = backlog(names["verdicts"]), backlog(names["dead"])
        return self._sources.added_to(QueueStats(lag("classify"), lag("learn"), *kept))

    def close(self) -> None:
        with time_limit(0):
            self._sources.close()
            self._broker.close()

    def _remove(self, letters: Collection[str] | None, retry: bool) -> int:
        chosen = None if letters is None else set(letters)
        count = 0
        with closing(self._broker.dead_letters()) as found:
            for envelope, remove in found:
                letter = read_letter(envelope)
                is_chosen = letter.letter and (chosen is None or letter.letter in chosen)
                if not is_chosen or (retry and not letter.retryable):
                    continue
                if retry:
                    self._requeue(letter, revived(envelope))
                remove()
                count += 1
        return count

    def _requeue(self, letter: DeadLetter, message: Envelope) -> None:
        broker, name = self._broker, self._address.names[letter.queue]
        if source := event_source(message.headers):
            name = self._address.retried(source)
            if problems := broker.prepare([name]):
                raise InvalidSettings(problems[name])
        if broker.publish([(name, message)]):
            raise InvalidDocument(f"Dead letter {letter.letter} is too large. {broker.size_cure}")


class _Source:
    """See `OpenSource`. It has its own connections, so it can wait while other queues go on."""

    def __init__(self, own: Address, config: Config, source: Source) -> None:
        self._config = config
        self._address = own.of_source(source)
        self._broker = _connect(self._address, config)

    def consumers(self) -> list[Consumer]:
        return [BrokerConsumer(self._broker, self._address, self._config)]

    def lag(self) -> Lag:
        return Lag(sum(map(self._broker.backlog, self._address.routes)), 0)

    def close(self) -> None:
        self._broker.close()


def _connect(address: Address, config: Config) -> Broker:
    """A broker's client is an extra, so it is imported only now."""
    extra = _EXTRAS[address.url.scheme]
    try:
        if extra == "kafka":
            from streamnb.queues.kafka.broker import KafkaBroker

            return KafkaBroker(address, config)
        from streamnb.queues.rabbitmq.broker import RabbitBroker

        return RabbitBroker(address, config)
    except ModuleNotFoundError as error:
        raise InvalidSettings(
            f"This queue URL needs the package {error.name}. Install streamnb with its `{extra}` "
            f"extra: in a checkout, `pip install '.[{extra}]'`."
        ) from None

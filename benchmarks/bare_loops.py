"""The least that any worker does on a broker: read, publish an answer, then acknowledge.

Each loop takes `count` messages and waits for confirmations a batch at a time.
"""

from typing import Any

import pika
from confluent_kafka import TopicPartition

from streamnb.queues.brokers.address import Address
from streamnb.queues.kafka.clients import Clients
from streamnb.values.config import Config

_ANSWER = b"x" * 130  # About a verdict's size.


def on_rabbitmq(address: Address, config: Config, count: int) -> None:
    """pika's own event loop. Answer n follows delivery n, so the two share a tag."""
    persistent, verdicts = pika.BasicProperties(delivery_mode=2), address.names["verdicts"]
    unconfirmed: set[int] = set()
    delivered = acknowledged = 0

    def on_channel(channel: Any) -> None:
        def on_message(_: object, method: Any, *__: object) -> None:
            nonlocal delivered
            delivered = method.delivery_tag
            unconfirmed.add(delivered)
            channel.basic_publish("", verdicts, _ANSWER, persistent, mandatory=True)

        def on_confirm(frame: Any) -> None:
            nonlocal acknowledged
            last = frame.method.delivery_tag
            unconfirmed.difference_update(
                range(acknowledged, last + 1) if frame.method.multiple else [last]
            )
            if (safe := min(unconfirmed, default=delivered + 1) - 1) > acknowledged:
                channel.basic_ack(safe, multiple=True)
                acknowledged = safe
                if safe == count:
                    connection.close()

        channel.confirm_delivery(on_confirm)
        channel.basic_qos(prefetch_count=2 * config.batch_size)
        channel.basic_consume(address.names["classify"], on_message)

    def on_open(opened: Any) -> None:
        opened.channel(on_open_callback=on_channel)

    connection: Any = pika.SelectConnection(
        pika.URLParameters(address.url._replace(query="").geturl()),
        on_open_callback=on_open,
        on_close_callback=lambda *_: connection.ioloop.stop(),
    )
    connection.ioloop.start()
    connection.ioloop.close()


def on_kafka(address: Address, config: Config, count: int) -> None:
    """The clients have the same settings as a worker's."""
    clients, verdicts = Clients(address, config), address.names["verdicts"]
    with clients.consumer() as consumer, clients.producer() as producer:
        consumer.subscribe([address.names["classify"]])
        while count > 0:
            first = consumer.poll()
            batch = [first, *consumer.consume(config.batch_size - 1, 0)]
            records = [record for record in batch if record and not record.error()]
            for record in records:
                producer.produce(verdicts, _ANSWER, record.key())
            producer.flush()
            if records:
                consumer.commit(asynchronous=False, offsets=_next_offsets(records))
            count -= len(records)


def _next_offsets(records: list[Any]) -> list[TopicPartition]:
    last = {record.partition(): record for record in records}
    return [TopicPartition(r.topic(), r.partition(), r.offset() + 1) for r in last.values()]

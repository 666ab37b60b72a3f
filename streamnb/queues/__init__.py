"""Queues of documents to classify or learn, and of what became of them."""

from streamnb.queues.interface import (
    DeadLetter,
    Delivery,
    Lag,
    QueueName,
    Queues,
    QueueStats,
    Rejection,
    Ticket,
)
from streamnb.queues.streams.queues import StreamQueues
from streamnb.values.config import Config

__all__ = [
    "DeadLetter",
    "Delivery",
    "Lag",
    "QueueName",
    "QueueStats",
    "Queues",
    "Rejection",
    "Ticket",
    "open_queues",
]


def open_queues(config: Config) -> Queues:
    """Connect to the queues of `config.model`: on `config.queue_url`, or else in its Redis."""
    if not config.queue_url:
        return StreamQueues(config)
    from streamnb.queues.brokers.queues import BrokerQueues

    return BrokerQueues(config.queue_url, config)

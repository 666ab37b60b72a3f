"""Keep messages from a quorum queue's delivery limit, which is 20 by default since RabbitMQ 4.0.

The queue counts each time that a message is given back, for any reason, and then drops it. A client
can neither see nor lift the limit. But a copy starts at zero, so we queue one in its place.
"""

import logging
from collections.abc import Iterable
from contextlib import closing
from copy import copy
from typing import Any

import pika

from streamnb.queues.rabbitmq.frames import Publication, encode_properties
from streamnb.queues.rabbitmq.publisher import Publisher
from streamnb.values.errors import StreamnbError

log = logging.getLogger("streamnb.queues")

_COUNT = "x-delivery-count"


def times_returned(method: Any, properties: Any) -> int:
    """Return a quorum queue's count against a delivery. Other queues keep none."""
    count = method.redelivered and (properties.headers or {}).get(_COUNT)
    return int(count) if isinstance(count, int) else 0


def was_delivered(method: Any, properties: Any) -> bool:
    """Say if a message, or one that it is a copy of, may have been with a worker before."""
    return bool(method.redelivered or _COUNT in (properties.headers or ()))


def queue_copies(
    parameters: pika.URLParameters, name: str, messages: Iterable[tuple[Any, bytes]]
) -> bool:
    """Put a copy of each message at the back of a queue, and say if all are safe there."""
    batch = [Publication(name, body, _for_copy(properties)) for properties, body in messages]
    try:
        with closing(Publisher(parameters, {})) as publisher:
            return not publisher.publish(batch, lambda: None)
    except StreamnbError as error:
        log.warning("Cannot renew messages that the queue %r may drop. %s", name, error)
        return False


def _for_copy(properties: Any) -> bytes:
    properties = copy(properties)
    properties.headers = {**(properties.headers or {}), _COUNT: 0}
    properties.headers.pop("CC", None)  # The broker would send it to those queues again.
    properties.user_id = None  # The broker refuses any name but our own.
    return encode_properties(properties)

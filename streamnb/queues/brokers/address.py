"""The queue URL: where the broker is, and what its queues or topics are called."""

import re
from typing import NamedTuple
from urllib.parse import SplitResult, parse_qsl, urlsplit

from streamnb.queues.interface import QueueName
from streamnb.queues.sources import Source
from streamnb.values.errors import InvalidSettings

_ROLES = ("classify", "learn", "verdicts", "dead")
_LABELLED = "learn."
_MAX_TOPIC_CHARACTERS = 249
_HOST = re.compile(r"(?:\[[0-9A-Fa-f:.]+\]|[\w.-]+)(?::\d{1,5})?")


class Route(NamedTuple):
    """What a broker's queue feeds, and the label of its lessons that name none.

    `source` is where its messages first came from, if they are the user's own events.
    """

    queue: QueueName
    label: bytes | None = None
    source: str | None = None


class Address(NamedTuple):
    """A queue URL, taken apart.

    Attributes:
        hosts: Safe to show, unlike `url`.
        names: The broker's name for `classify`, `learn`, `verdicts` and `dead`.
        routes: All that workers read, by the broker's name.
        options: The parameters that are left for the broker's client.
        group_suffix: Ends the name of Kafka's consumer group.
    """

    url: SplitResult
    hosts: str
    names: dict[str, str]
    routes: dict[str, Route]
    options: dict[str, str]
    group_suffix: str = ""

    def of_source(self, source: Source) -> Address:
        """Return the address at which workers read this source, and nothing else."""
        if source.name in self.all_names:
            raise InvalidSettings(f"{source.name!r} is one of streamnb's queues. Name your own.")
        route = Route(source.queue, source=source.name)
        suffix = ".events" if source.queue == "classify" else ".feedback"
        routes = dict.fromkeys((source.name, self.retried(source.name)), route)
        return self._replace(routes=routes, group_suffix=suffix)

    def retried(self, source: str) -> str:
        """Return the queue of a source's retried events, which only its workers read."""
        if self.url.scheme.startswith("amqp"):
            return source
        # Other groups read a topic too, and must not see an event twice.
        return f"{self.names['dead']}.retry.{source}"[:_MAX_TOPIC_CHARACTERS]

    def feeding(self, queue: QueueName) -> list[str]:
        return [name for name, route in self.routes.items() if route.queue == queue]

    @property
    def all_names(self) -> list[str]:
        return [*self.routes, self.names["verdicts"], self.names["dead"]]


def default_name(model: str, role: str) -> str:
    return f"streamnb.{model}.{role}"


def parse_address(text: str, model: str) -> Address:
    """Raise InvalidSettings for a bad URL, without quoting it: it may hold a password."""
    try:
        url = urlsplit(text)
    except ValueError:
        url = urlsplit("")
    hosts = url.netloc.rpartition("@")[2]
    if url.fragment or "@" in url.path + url.query or not all(map(_is_host, hosts.split(","))):
        raise InvalidSettings(
            "The queue URL must look like SCHEME://USER:PASSWORD@HOST:PORT. Percent-encode any "
            "@ / ? # [ or ] in a password or a parameter, as in %40 for @."
        )
    pairs = parse_qsl(url.query, keep_blank_values=True)
    options = dict(pairs)
    if len(options) < len(pairs):
        raise InvalidSettings("The queue URL gives a parameter twice. Each takes one value.")
    names = {role: options.pop(role, default_name(model, role)) for role in _ROLES}
    labelled = {key: options.pop(key) for key, _ in pairs if key.startswith(_LABELLED)}
    chosen = [*names.values(), *labelled.values()]
    # A worker would take its own verdicts for messages, without end.
    if len(set(chosen)) < len(chosen) or not all(0 < len(n.encode()) <= 240 for n in chosen):
        raise InvalidSettings("Each queue in the queue URL needs its own name, of 1 to 240 bytes.")
    routes = {names["classify"]: Route("classify"), names["learn"]: Route("learn")}
    for key, name in labelled.items():
        routes[name] = Route("learn", key.removeprefix(_LABELLED).encode())
    return Address(url, hosts, names, routes, options)


def _is_host(text: str) -> bool:
    port = text.rpartition("]")[2].partition(":")[2]
    return bool(_HOST.fullmatch(text)) and int(port or 0) < 2**16

"""The keys of one partition of a model's queues, and the scripts that work on them."""

from pathlib import Path

from streamnb.connection import Script

GROUP = "workers"


class QueueKeys:
    """They share a hash tag, so that one script may touch them all on a cluster."""

    def __init__(self, model: str, partition: int = 0) -> None:
        self.prefix = f"streamnb:{{{model}:{partition}}}:"
        self.verdicts = self.prefix + "verdicts"
        self.dead = self.prefix + "dead"
        self.shared = [
            *(self.queue("classify"), self.prefix + "classify:sizes"),
            *(self.queue("learn"), self.prefix + "learn:sizes"),
            *(self.verdicts, self.dead, self.prefix + "verdicts:sizes", self.prefix + "books"),
        ]
        """The first keys of every script, in the order that shared.lua expects."""
        self.replicated = self.prefix + "replicated"

    def queue(self, name: str) -> str:
        """Return the stream of messages to classify or to learn."""
        return self.prefix + name

    def retried(self, source: str) -> str:
        """Return the stream of a source's retried events. In the source, others would see them."""
        return f"{self.prefix}retried:{source}"

    def content(self, name: bytes) -> bytes:
        """Return the key that a message's `content_key` field names."""
        return f"{self.prefix}content:".encode() + name

    def sender(self, name: str) -> str:
        """Return the key that remembers a sender's last batch."""
        return f"{self.prefix}sender:{name}"


def load_script(name: str, *libraries: str) -> Script:
    """Return one of this folder's scripts."""
    folder = Path(__file__).parent
    return Script(*(folder / f"{each}.lua" for each in (name, "shared", *libraries)))

"""What the parts need of a peer."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, Protocol

from benchmarks.corpora import Mail


class MailPeer(Protocol):
    """A spam filter, with its default settings and in its fastest mode."""

    name: ClassVar[str]

    def __init__(self, folder: Path) -> None:
        """Begin with an empty model, kept in this folder."""

    @staticmethod
    def version() -> str: ...

    def cut_offs(self) -> tuple[float, float]:
        """Return the highest score that it calls ham, and the lowest that it calls spam."""

    def learn(self, mails: Sequence[Mail]) -> None: ...

    def scores(self, mails: Sequence[Mail]) -> list[float]:
        """Return each mail's score at full precision, from 0 for ham to 1 for spam."""

"""What the parts need of a text classifier."""

from pathlib import Path


class TextPeer:
    """A library that goes from raw text to a label, by its fastest way for each job."""

    name: str
    package: str
    has_batches = True

    def __init__(self, folder: Path) -> None:
        """Begin with an empty model. Any files go in this folder."""
        self._folder = folder

    def learn(self, texts: list[str], labels: list[str]) -> None:
        """Learn the whole training set, in one pass."""
        raise NotImplementedError

    def prepare(self) -> None:
        """Get ready to classify. Nobody times this."""

    def classify(self, text: str) -> str | None:
        raise NotImplementedError

    def classify_many(self, texts: list[str]) -> list[str | None]:
        return [self.classify(text) for text in texts]

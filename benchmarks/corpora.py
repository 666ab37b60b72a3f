"""Find the corpora in a folder, packed or not."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.programs import BenchmarkError, output_of
from streamnb import Document, InvalidDocument
from streamnb.readers import Reader

# Each mail set, and the archive that holds it.
MAIL_SETS = {
    "spamassassin": "spamassassin.tar.xz",
    "enron1": "enron.tar.xz",
    "enron2": "enron.tar.xz",
    "enron3": "enron.tar.xz",
}
TEXT_SETS = ("sms", "20news", "reuters")
INTENT_SETS = ("banking77", "banking77-skewed", "clinc150")
_BORROWED_TESTS = {"banking77-skewed": "banking77"}


class MissingCorpus(BenchmarkError):
    def __init__(self, folder: Path, *names: str) -> None:
        super().__init__(f"{folder} has no {' or '.join(names)}. See docs/benchmarks.md.")


@dataclass(frozen=True, slots=True)
class Mail:
    label: str
    path: Path
    content: bytes

    @property
    def document(self) -> Document:
        return Document(self.content, labels=(self.label,))

    def mislabelled(self) -> Mail:
        return replace(self, label="ham" if self.label == "spam" else "spam")


@dataclass(frozen=True)
class Corpora:
    folder: Path
    scratch: Path

    def mail(self, name: str = "spamassassin") -> list[Mail]:
        """Return a mail set in the order of its index."""
        index = self._index(name).absolute()
        lines = (line.split(None, 1) for line in index.read_text().splitlines() if line.strip())
        listed = ((label, index.parent / path) for label, path in lines)
        return [Mail(label, path, path.read_bytes()) for label, path in listed]

    def eml_files(self, name: str) -> list[Path]:
        """Return every .eml file of a folder or archive."""
        folder, archive = self.folder / name, self.folder / f"{name}.tar.xz"
        if not folder.exists() and archive.exists():
            output_of("tar", "-xf", archive.absolute(), "-C", self.scratch)
            folder = self.scratch / name
        if not (paths := sorted(folder.rglob("*.eml"))):
            raise MissingCorpus(self.folder, f"{name}/", archive.name)
        return paths

    def text(self, name: str, split: str) -> Iterator[Document]:
        """Yield a split of a text set, such as `train` or `test`."""
        name = _BORROWED_TESTS.get(name, name) if split == "test" else name
        names = [f"{name}-{split}.jsonl", f"{name}-{split}.jsonl.xz"]
        found = [str(self.folder / each) for each in names if (self.folder / each).exists()]
        if not found:
            raise MissingCorpus(self.folder, *names)
        for item in Reader(found[:1]):
            if isinstance(item, InvalidDocument):
                raise item
            yield item

    def _index(self, name: str) -> Path:
        if (index := self.folder / name / "index").exists():
            return index
        index, archive = self.scratch / name / "index", self.folder / MAIL_SETS[name]
        if not index.exists() and archive.exists():
            output_of("tar", "-xf", archive.absolute(), "-C", self.scratch)
        if not index.exists():
            raise MissingCorpus(self.folder, f"{name}/index", f"{archive.name} that holds it")
        return index


def where_present[T](names: Iterable[str], load: Callable[[str], T]) -> dict[str, T]:
    """Load each of the sets that is there, and say which are not."""
    found = {}
    for name in names:
        try:
            found[name] = load(name)
        except MissingCorpus as error:
            print(f"benchmarks: leaving out {name}: {error}", file=sys.stderr)
    return found

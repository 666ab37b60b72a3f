"""Loads of any size in which no document comes twice."""

import json
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path

from msgspec.structs import replace

from benchmarks.bench import Bench
from benchmarks.callers import as_json
from benchmarks.generated import varied
from streamnb import Document, ListedSender
from streamnb.values.settings import Settings, make_settings

_MOST_LEARNED = 1000
_SMALL_BYTES = 2000


@dataclass(frozen=True)
class Supply:
    """What a model starts from, and an endless stream of other documents."""

    bench: Bench
    settings: Settings
    learned: Sequence[Document]
    stream: Iterator[Document]
    senders: Sequence[ListedSender] = ()
    _loads: dict[tuple[int, int], list[Document]] = field(default_factory=dict)
    _files: dict[bytes, Path] = field(default_factory=dict)

    def take(self, size: int, turn: int) -> list[Document]:
        """Return a load, and the same one for the same arguments. A single document is small."""
        if (size, turn) not in self._loads:
            fit = (each for each in self.stream if size > 1 or each.size <= _SMALL_BYTES)
            self._loads[size, turn] = list(islice(fit, size))
        return self._loads[size, turn]

    def file_of(self, documents: Sequence[Document]) -> Path:
        """Return a PATH for a verb: an index of mail files, or JSON lines of text."""
        folder = self.bench.new_folder()
        if isinstance(documents[0].content, str):
            path, lines = folder / "texts.jsonl", [json.dumps(as_json(each)) for each in documents]
        else:
            path = folder / "index"
            lines = [f"{''.join(each.labels or ())} {self._saved(each)}" for each in documents]
        path.write_text("".join(f"{line}\n" for line in lines))
        return path

    def _saved(self, mail: Document) -> Path:
        assert isinstance(mail.content, bytes)
        if mail.content not in self._files:
            self._files[mail.content] = self.bench.scratch / f"load-{len(self._files)}.eml"
            self._files[mail.content].write_bytes(mail.content)
        return self._files[mail.content]


def mail_supply(bench: Bench) -> Supply:
    mails = bench.corpora.mail()
    random.Random(0).shuffle(mails)
    cut = min(len(mails) // 2, _MOST_LEARNED)
    learned, stream = mails[:cut], (mail.document for mail in varied(mails[cut:]))
    return Supply(bench, make_settings("mail", {}), [mail.document for mail in learned], stream)


def topic_supply(bench: Bench, name: str) -> Supply:
    texts = list(bench.corpora.text(name, "train"))
    cut = min(len(texts) // 2, _MOST_LEARNED)
    numbered = (replace(text, id=str(n)) for n, text in enumerate(cycle(texts[cut:])))
    return Supply(bench, make_settings("text", {"multi_label": True}), texts[:cut], numbered)

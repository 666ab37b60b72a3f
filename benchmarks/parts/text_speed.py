"""Raw text to label, and learning it, beside the Python libraries."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import fmean, median

from benchmarks.bench import Bench
from benchmarks.corpora import where_present
from benchmarks.peers.text.interface import TextPeer
from benchmarks.programs import expect
from benchmarks.server import Server
from benchmarks.tables import Table, Value
from benchmarks.timing import cost_of
from streamnb import Classifier

_SETS = ("sms", "20news", "banking77")
# Fewer than a test split has, so that no batch gains from holding one text twice.
_BATCH = 1000
_ONE_BY_ONE = 1000
_LEAST_BATCHED = 2_000_000  # Characters. A shorter split is repeated.
_JOBS = ("Classify in batches", "Classify one a call", "Learn in bulk")
_COLUMNS = {
    "Work": "",
    "Library": "",
    "Documents": ",",
    "Per CPU second": ",.0f",
    "streamnb ÷ this": ".2f",
    "Accuracy": ".1%",
}


@dataclass(frozen=True)
class Split:
    texts: list[str]
    labels: list[str]


@dataclass(frozen=True)
class Run:
    documents: int
    cpu: float
    accuracy: float | None = None


class Ours(TextPeer):
    name = "streamnb"

    def __init__(self, classifier: Classifier) -> None:
        self._classifier = classifier

    def learn(self, texts: list[str], labels: list[str]) -> None:
        self._classifier.learn_many(texts, labels)

    def prepare(self) -> None:
        self._classifier.warm_up()

    def classify(self, text: str) -> str | None:
        return self._classifier.classify(text).label

    def classify_many(self, texts: list[str]) -> list[str | None]:
        batches = (texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH))
        return [each.label for batch in batches for each in self._classifier.classify_many(batch)]


def measure(bench: Bench) -> Iterator[Table]:
    def splits(name: str) -> list[Split]:
        both = [list(bench.corpora.text(name, split)) for split in ("train", "test")]
        return [
            Split([str(d.content) for d in each], [label for d in each for label in d.labels or ()])
            for each in both
        ]

    for name, (train, test) in where_present(_SETS, splits).items():
        with Classifier.scratch() as unused:  # Loads the text preset's kernels, untimed.
            unused.learn_many(train.texts[:100], train.labels[:100])
        turns: dict[str, list[list[Run]]] = defaultdict(list)
        for _ in range(bench.repeats):
            with bench.server() as server, Classifier(config=server.config) as classifier:
                turns[Ours.name].append(_turn(Ours(classifier), train, test, server))
            for kind in bench.text_peers:
                turns[kind.name].append(_turn(kind(bench.new_folder()), train, test))
        yield Table(f"Text speed: {name}", _COLUMNS, list(_rows(turns)))


def _turn(library: TextPeer, train: Split, test: Split, server: Server | None = None) -> list[Run]:
    """Return a run of each of the jobs."""

    def timed(classify: Callable[[list[str]], list[str | None]], split: Split) -> Run:
        classify(split.texts[:1])
        found: list[str | None] = []
        one = cost_of(lambda: classify(split.texts[:1]), server)
        cost = cost_of(lambda: found.extend(classify(split.texts)), server).beyond(one)
        expect(f"labels from {library.name}", len(found), len(split.texts))
        is_right = [a == b for a, b in zip(found, split.labels, strict=True)]
        return Run(len(found), cost.cpu, fmean(is_right))

    learning = cost_of(lambda: library.learn(train.texts, train.labels), server)
    library.prepare()
    few = Split(test.texts[:_ONE_BY_ONE], test.labels[:_ONE_BY_ONE])
    single = batched = timed(lambda texts: [library.classify(text) for text in texts], few)
    if library.has_batches:
        passes = min(_LEAST_BATCHED // sum(map(len, test.texts)) + 1, 20)
        batched = timed(library.classify_many, Split(test.texts * passes, test.labels * passes))
    return [batched, single, Run(len(train.texts), learning.cpu)]


def _rows(turns: dict[str, list[list[Run]]]) -> Iterator[list[Value]]:
    for place, job in enumerate(_JOBS):
        rates: dict[str, float | None] = {}
        for name, each in turns.items():
            run, cpu = each[0][place], median(turn[place].cpu for turn in each)
            # On a tiny set, the noise in a call's fixed cost can outweigh the work.
            rate = rates[name] = run.documents / cpu if cpu > 0 else None
            ratio = ours / rate if rate and (ours := rates[Ours.name]) else None
            yield [job, name, run.documents, rate, ratio, run.accuracy]

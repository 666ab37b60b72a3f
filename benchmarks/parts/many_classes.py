"""How the cost of learning grows with the classes."""

import tracemalloc
from collections.abc import Callable, Iterator
from statistics import median

from benchmarks.bench import Bench
from benchmarks.generated import long_text, topical_texts
from benchmarks.tables import Table, Value
from benchmarks.timing import cost_of
from streamnb import Classifier
from streamnb.classifier.weight_cache import this_thread

_PER_CLASS = 10
_LONG_WORDS = 30_000
_COLUMNS = {
    "Classes": ",",
    "Documents": ",",
    "CPU seconds to learn": ".2f",
    "× the first row": ".1f",
    f"MB more to classify {_LONG_WORDS:,} words": ".0f",
    "To learn them": ".0f",
}


def measure(bench: Bench) -> Iterator[Table]:
    with Classifier.scratch() as unused:  # Loads the text preset's kernels, untimed.
        unused.learn_many(topical_texts(3, _PER_CLASS))
    rows: list[list[Value]] = []
    first = None
    for classes in (3, 30) if bench.small else (100, 1000):
        seconds, *peaks = zip(*(_run(bench, classes) for _ in range(bench.repeats)), strict=True)
        first = first or median(seconds)
        figures = median(seconds), median(seconds) / first, *map(max, peaks)
        rows.append([classes, classes * _PER_CLASS, *figures])
    yield Table("Learning with many classes", _COLUMNS, rows)


def _run(bench: Bench, classes: int) -> tuple[float, float, float]:
    documents, text = topical_texts(classes, _PER_CLASS), long_text(_LONG_WORDS)
    with (
        bench.server() as server,
        Classifier(preset="text", config=server.config, max_words=0) as classifier,
    ):
        cost = cost_of(lambda: classifier.learn_many(documents), server)
        classifier.warm_up()
        this_thread.shrink()  # Or an earlier run would have paid for the cache of weights.
        classifying = _peak_megabytes(lambda: classifier.classify(text))
        learning = _peak_megabytes(lambda: classifier.learn(text, documents[0].labels))
    return cost.cpu, classifying, learning


def _peak_megabytes(work: Callable[[], object]) -> float:
    """Unlike the process's size, this also shows arrays that reuse freed memory."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()

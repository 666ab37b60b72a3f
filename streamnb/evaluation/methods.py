"""The three ways to evaluate: in order, on a test set, and by cross-validation."""

import os
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import chain, compress, islice
from typing import Any

import numpy as np

from streamnb.arrays.jit import Array
from streamnb.evaluation.options import Options
from streamnb.evaluation.report import Report, Teach
from streamnb.evaluation.report_builder import report_on
from streamnb.evaluation.screen import Screen
from streamnb.evaluation.tally import Tally, casefolded
from streamnb.evaluation.trial import Judged, Trial
from streamnb.readers.document_buffer import buffered, read_ahead
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument, InvalidSettings
from streamnb.values.handwritten import HandRules, read_rules
from streamnb.values.settings import Settings, settings_for
from streamnb.values.verdict import Verdict

_DOCUMENTS_TO_CHOOSE_SETTINGS = 1000
# A point of the learning curve costs a verdict on each of this many test documents.
_PROBES = 1000


def evaluate(
    train: Iterable[Document],
    test: Iterable[Document] | None = None,
    preset: str | None = None,
    changes: Mapping[str, Any] = {},
    on_verdict: Callable[[Verdict], None] | None = None,
    *,
    folds: int | None = None,
    seed: int = 0,
    teach: Teach = "all",
    rules: HandRules | str | os.PathLike[str] | None = None,
    best: int | None = None,
    beta: float = 1.0,
    positive: str | None = None,
    false_positive_rate: float | None = None,
    curves: bool = False,
    on_problem: Callable[[InvalidDocument], None] | None = None,
) -> Report:
    """Learn `train` and score `test`; with no `test` or `folds`, score each and then learn it.

    Args:
        preset: With `changes`, the model's settings. By default the documents decide.
        on_verdict: Called with each scored document's verdict.
        folds: Cross-validate over this many folds, dealt by `seed`.
        teach: With "errors", learn a document only if its verdict was wrong or not `sure`.
        rules: Handwritten rules, or a file of them.
        best: After training, score with only this many features.
        beta: How many times as much recall matters as precision, in the F score.
        positive: The class to flag. By default `spam`, if there is one.
        false_positive_rate: Find the lowest threshold that keeps to this.
        curves: Add the learning and ROC curves, which `html_report` needs.
        on_problem: Called for each bad document, while the rest go on. By default it is raised.
    """
    options = Options(
        has_test=test is not None,
        folds=folds,
        seed=seed,
        teach=teach,
        rules=read_rules(rules) if isinstance(rules, str | os.PathLike) else rules or HandRules(),
        best=best,
        beta=beta,
        positive=positive,
        false_positive_rate=false_positive_rate,
        curves=curves,
    )
    screen = Screen(on_problem)
    stream = screen.well_formed(train, to_learn=True)
    multi_label = False
    if "multi_label" not in changes:
        multi_label, stream = read_ahead(stream)
    first = list(islice(stream, _DOCUMENTS_TO_CHOOSE_SETTINGS))
    if not any(document.labels for document in first):
        raise InvalidDocument("There are no labelled documents to learn.")
    settings = settings_for(first, preset, changes, multi_label)
    documents = screen.suitable(chain(first, stream), settings)
    run = _Run(settings, options, screen, on_verdict)
    if test is not None:
        tests = screen.well_formed(test, to_learn=False)
        run.on_test_set(documents, screen.suitable(tests, settings))
    elif folds:
        run.in_folds(documents, folds)
    else:
        run.in_order(documents)
    if not run.tally:
        raise InvalidDocument("There are no documents to test.")
    return report_on(run.tally.finish(), settings, options, run.learned, run.ends, run.curve)


class _Run:
    """One trial, or one for each fold, with all their verdicts in one tally."""

    def __init__(
        self,
        settings: Settings,
        options: Options,
        screen: Screen,
        on_verdict: Callable[[Verdict], None] | None,
    ) -> None:
        self._new_trial = partial(Trial, settings, options.rules, options.teach, screen)
        self._options, self._on_verdict = options, on_verdict
        self.tally = Tally(settings.multi_label)
        self.learned = 0
        self.ends: list[int] = []  # Where each trial's verdicts end in the tally.
        self.curve: list[tuple[int, float]] = []

    def in_order(self, documents: Iterable[Document]) -> None:
        trial = self._new_trial()
        self._record(trial, trial.in_order(documents))

    def on_test_set(self, train: Iterable[Document], test: Iterable[Document]) -> None:
        if not self._options.curves:
            self._hold_out(train, test, [])
            return
        with buffered(test) as buffer:
            self._hold_out(train, buffer, _sample(buffer, len(buffer), _PROBES, self._options.seed))

    def in_folds(self, documents: Iterable[Document], folds: int) -> None:
        seed = self._options.seed
        with buffered(documents) as buffer:
            if len(buffer) < folds:
                raise InvalidSettings(f"{len(buffer):,} documents cannot fill {folds:,} folds.")
            dealt = deal(buffer, folds, seed)
            for fold in range(folds):
                held, probes = dealt == fold, []
                if self._options.curves and fold == 0:
                    probes = _sample(compress(buffer, held), int(held.sum()), _PROBES, seed)
                self._hold_out(compress(buffer, ~held), compress(buffer, held), probes)

    def _hold_out(
        self, train: Iterable[Document], test: Iterable[Document], probes: list[Document]
    ) -> None:
        trial = self._new_trial()
        self.curve += trial.train(train, self._options.best, probes)
        self._record(trial, trial.test(test))

    def _record(self, trial: Trial, judged: Judged) -> None:
        for document, verdict in judged:
            self.tally.add(document.labels, verdict)
            if self._on_verdict:
                self._on_verdict(verdict)
        self.learned += trial.learned
        self.ends.append(len(self.tally))


def deal(documents: Iterable[Document], folds: int, seed: int) -> Array:
    """Return each document's fold. Folds differ by at most one document, overall and by class.

    A document with several labels counts under its rarest, which most needs spreading.
    """
    kinds: dict[frozenset[str], int] = {}
    kind_of, sizes = array("q"), Counter[str]()
    for document in documents:
        labels = frozenset(casefolded(document.labels))
        kind_of.append(kinds.setdefault(labels, len(kinds)))
        sizes.update(labels)
    ranks = {label: rank for rank, label in enumerate(sorted(sorted(sizes), key=sizes.__getitem__))}
    rarest = np.array([min(map(ranks.__getitem__, kind), default=-1) for kind in kinds])
    shuffled = np.random.default_rng(seed).permutation(len(kind_of))
    order = np.lexsort((shuffled, rarest[np.asarray(kind_of)]))
    dealt = np.empty(len(order), np.int32)
    dealt[order] = np.arange(len(order)) % folds
    return dealt


def _sample(documents: Iterable[Document], total: int, size: int, seed: int) -> list[Document]:
    return list(compress(documents, np.random.default_rng(seed).permutation(total) < size))

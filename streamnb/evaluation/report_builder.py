"""Put the figures together."""

from collections.abc import Collection, Iterable
from itertools import pairwise
from statistics import fmean, stdev

import numpy as np

from streamnb.arrays.jit import Array
from streamnb.evaluation import metrics
from streamnb.evaluation.options import Options
from streamnb.evaluation.report import Curves, Report, Spread
from streamnb.evaluation.tally import DOUBTED, UNSURE, UNTRAINED, Scored
from streamnb.evaluation.trial import FIRST_CHECKPOINT
from streamnb.values.errors import InvalidSettings
from streamnb.values.settings import Settings

_CLASSES_NAMED = 10
_WINDOWS = 12
# Good filters differ only below 1%, so the steps are by ratio.
_ROC_RATES = np.geomspace(1e-4, 1, 81)


def report_on(
    scored: Scored,
    settings: Settings,
    options: Options,
    learned: int,
    fold_ends: list[int],
    held_out_curve: list[tuple[int, float]],
) -> Report:
    by_class, beta, wanted = scored.by_class, options.beta, options.false_positive_rate
    positive = _positive_class(by_class, options)
    # Of two classes, either would give the same ROC area but for rounding.
    leading = positive or max(by_class)
    classes = metrics.figures_by_class(scored, beta)
    wrong = metrics.mistakes(scored)
    at_threshold = at_wanted_rate = folds = curves = None
    if positive:
        at_threshold = metrics.rates_at(by_class[positive], scored.outcomes, settings.threshold)
        if wanted is not None:
            at_wanted_rate = metrics.rates_within(by_class[positive], scored.outcomes, wanted)
    if options.folds:
        parts = (scored.between(*bounds) for bounds in pairwise([0, *fold_ends]))
        folds = _spreads(_fold_figures(part, leading, beta) for part in parts)
    if options.curves:
        roc = {
            label: metrics.roc_curve(
                class_scores.truth, metrics.flaggable(class_scores, scored.outcomes), _ROC_RATES
            )
            for label, class_scores in by_class.items()
            if classes[label].roc_area is not None
            and (label == leading or not scored.has_two_classes)
        }
        curves = Curves(held_out_curve or _error_rates(wrong), _ROC_RATES.tolist(), roc)
    errors = int(wrong.sum())
    return Report(
        documents=scored.documents,
        errors=errors,
        accuracy=1 - errors / scored.documents,
        unsure=int(np.isin(scored.outcomes, (UNSURE, DOUBTED)).sum()),
        untrained=int((scored.outcomes == UNTRAINED).sum()),
        roc_area=classes[leading].roc_area if scored.has_two_classes else None,
        method=options.method,
        teach=options.teach,
        learned=learned,
        best=options.best,
        rules=len(options.rules.rules),
        settings=settings,
        beta=beta,
        micro=metrics.micro_average(classes.values(), beta),
        macro=metrics.macro_average(classes.values()),
        macro_roc_area=metrics.macro_roc_area(classes.values()),
        classes=classes,
        confusion=None if scored.multi_label else metrics.confusion(scored),
        calibration=metrics.calibration_of(scored, leading),
        positive=positive,
        at_threshold=at_threshold,
        wanted_rate=wanted,
        at_wanted_rate=at_wanted_rate,
        folds=folds,
        curves=curves,
    )


def _positive_class(labels: Collection[str], options: Options) -> str | None:
    if not labels:
        raise InvalidSettings("No tested document has a label, and the model knows none.")
    wanted = "spam" if options.positive is None else options.positive
    found = next((label for label in labels if label.casefold() == wanted.casefold()), None)
    if found is None and (options.positive, options.false_positive_rate) != (None, None):
        named = ", ".join(list(labels)[:_CLASSES_NAMED]) + ", ..." * (len(labels) > _CLASSES_NAMED)
        raise InvalidSettings(
            f"There is no class {wanted!r} to flag. Choose one with --positive: {named}."
        )
    return found


def _fold_figures(fold: Scored, leading: str, beta: float) -> dict[str, float | None]:
    classes = metrics.figures_by_class(fold, beta)
    return {
        "accuracy": 1 - float(metrics.mistakes(fold).mean()),
        "micro_f_score": metrics.micro_average(classes.values(), beta).f_score,
        "macro_f_score": metrics.macro_average(classes.values()).f_score,
        "roc_area": classes[leading].roc_area
        if fold.has_two_classes
        else metrics.macro_roc_area(classes.values()),
        "calibration_error": metrics.calibration_of(fold, leading).expected_error,
    }


def _spreads(folds: Iterable[dict[str, float | None]]) -> dict[str, Spread]:
    """Leave out a figure that some fold lacks, since the rest would not be a fair sample."""
    rows, spreads = list(folds), {}
    for name in rows[0]:
        values = [value for row in rows if (value := row[name]) is not None]
        if len(values) == len(rows):
            spreads[name] = Spread(fmean(values), stdev(values), values)
    return spreads


def _error_rates(wrong: Array) -> list[tuple[int, float]]:
    """Return the error rate in each of a run of growing windows, by where it ends."""
    windows = int(np.clip(np.log2(len(wrong) / FIRST_CHECKPOINT) + 1, 1, _WINDOWS))
    ends = [len(wrong) >> halvings for halvings in reversed(range(windows))]
    return [(stop, float(wrong[start:stop].mean())) for start, stop in pairwise([0, *ends])]

"""A report's figures as tables of text, for the terminal and the page alike."""

import heapq
from typing import NamedTuple

from streamnb.evaluation.report import Figures, Rates, Report

_CONFUSIONS_LISTED = 10


class ReportTable(NamedTuple):
    """Each row is a name and then numbers."""

    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


def summary(report: Report) -> ReportTable:
    rows = [
        ["documents", f"{report.documents:,}"],
        ["errors", f"{report.errors:,}"],
        ["accuracy", f"{report.accuracy:.2%}"],
        ["unsure", f"{report.unsure:,}"],
        ["untrained", f"{report.untrained:,}"],
        ["learned", f"{report.learned:,}"],
        [f"micro F{report.beta:g}", f"{report.micro.f_score:.4f}"],
        [f"macro F{report.beta:g}", f"{report.macro.f_score:.4f}"],
    ]
    if report.roc_area is not None:
        rows.append(["100 * (1 - ROC area)", f"{100 * (1 - report.roc_area):.4f}"])
    rows += [
        ["calibration error", f"{report.calibration.expected_error:.4f}"],
        ["Brier score", f"{report.calibration.brier_score:.4f}"],
        ["log loss", f"{report.calibration.log_loss:.4f}"],
    ]
    if report.settings.multi_label:
        note = "An error has any label too many or too few."
    else:
        note = "Errors go by the likeliest class, whatever the outcome."
    return ReportTable("Summary", [], rows, note)


def thresholds(report: Report) -> ReportTable | None:
    if report.at_threshold is None:
        return None
    others = [label for label in report.classes if label != report.positive]
    negative = others[0] if len(others) == 1 and report.confusion else "others"
    header = ["", f"{negative} flagged", f"{report.positive} missed", "threshold"]
    rows = [["as set", *_rate_cells(report.at_threshold)]]
    if report.untrained:
        rows.append(["as set, once trained", *_rate_cells(report.at_threshold, False)])
    note = "Missed means not above the threshold, or untrained."
    if (rates := report.at_wanted_rate) and (wanted := report.wanted_rate) is not None:
        rows.append([f"for {100 * wanted:g}%", *_rate_cells(rates)])
        if report.untrained:
            rows.append([f"for {100 * wanted:g}%, once trained", *_rate_cells(rates, False)])
        if 0 < wanted * rates.negatives < 1:
            note += f" {rates.negatives:,} negatives are too few to measure so low a rate."
    return ReportTable(f"Flagging {report.positive}", header, rows, note)


def folds(report: Report) -> ReportTable | None:
    if report.folds is None:
        return None
    rows = [
        [
            name.replace("f_score", f"F{report.beta:g}").replace("roc", "ROC").replace("_", " "),
            *map(_decimal, (each.mean, each.deviation, min(each.values), max(each.values))),
        ]
        for name, each in report.folds.items()
    ]
    title = f"Over {len(report.folds['accuracy'].values):,} folds"
    return ReportTable(title, ["", "mean", "deviation", "lowest", "highest"], rows)


def classes(report: Report) -> ReportTable:
    def ratios(each: Figures) -> list[str]:
        return [_decimal(each.precision), _decimal(each.recall), _decimal(each.f_score)]

    header = ["", "precision", "recall", f"F{report.beta:g}", "ROC area"]
    header += ["documents", "false neg.", "false pos."]
    rows = [
        [label, *ratios(each), _decimal(each.roc_area)]
        + [f"{count:,}" for count in (each.documents, each.false_negatives, each.false_positives)]
        for label, each in report.classes.items()
    ]
    rows.append(["(micro average)", *ratios(report.micro), *"----"])
    rows.append(["(macro average)", *ratios(report.macro), _decimal(report.macro_roc_area), *"---"])
    return ReportTable("Classes", header, rows)


def confusion(report: Report, most_classes: int) -> ReportTable | None:
    """Many classes' names would not fit above their columns, so those are numbered."""
    if report.confusion is None or len(report.classes) > most_classes:
        return None
    names = heads = list(report.classes)
    if len(names) > 2 and sum(map(len, names)) > 40:
        heads = [str(number) for number in range(1, len(names) + 1)]
        names = [f"{head:>2} {name}" for head, name in zip(heads, names, strict=True)]
    rows = [
        [name, *(f"{count:,}" for count in row)]
        for name, row in zip(names, report.confusion, strict=True)
    ]
    note = "Rows are true classes, and columns the likeliest."
    if blank := report.documents - sum(map(sum, report.confusion)):
        note += f" {blank:,} met an empty model, which has no likeliest class."
    return ReportTable("Confusion matrix", ["", *heads], rows, note)


def confusions(report: Report) -> ReportTable | None:
    if report.confusion is None or len(report.classes) <= 3:
        return None
    mistakes = (
        (count, truth, guess)
        for truth, row in zip(report.classes, report.confusion, strict=True)
        for guess, count in zip(report.classes, row, strict=True)
        if count and guess != truth
    )
    commonest = heapq.nlargest(_CONFUSIONS_LISTED, mistakes, key=lambda mistake: mistake[0])
    rows = [[f"{truth} taken for {guess}", f"{count:,}"] for count, truth, guess in commonest]
    return ReportTable("Commonest mistakes", [], rows) if rows else None


def reliability(report: Report) -> ReportTable:
    rows = [
        [f"{b.low:.1f} to {b.high:.1f}", f"{b.count:,}", *map(_decimal, (b.predicted, b.observed))]
        for b in report.calibration.bins
    ]
    title = f"Probability of {report.calibration.of}"
    return ReportTable(title, ["", "count", "predicted", "observed"], rows)


def _rate_cells(rates: Rates, with_untrained: bool = True) -> list[str]:
    def share(count: int, total: int) -> str:
        return f"{count:,} of {total:,} ({count / total:.2%})" if total else "-"

    passed, missed = (
        (0, 0) if with_untrained else (rates.untrained_negatives, rates.untrained_positives)
    )
    return [
        share(rates.false_positives, rates.negatives - passed),
        share(rates.false_negatives - missed, rates.positives - missed),
        repr(rates.threshold),  # In full: rounded down, it would flag one negative more.
    ]


def _decimal(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"

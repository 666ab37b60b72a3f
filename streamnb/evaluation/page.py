"""A report as one HTML page, which runs nothing and loads nothing."""

from html import escape
from importlib.resources import files

import msgspec

from streamnb.evaluation import plots, tables
from streamnb.evaluation.report import Curves, Report
from streamnb.evaluation.tables import ReportTable
from streamnb.values.errors import InvalidSettings
from streamnb.values.settings import PRESETS

_MOST_CLASSES_IN_A_MATRIX = 100
_METHODS = {
    "in order": "Each document was classified and then learned, in order.",
    "test set": "The model was trained, and then classified a test set.",
    "folds": "Each fold was classified by a model trained on the others.",
}
_LEARNING = {
    "in order": "Each point covers the documents since the point before.",
    "test set": "On a sample of the test set, as training went on.",
    "folds": "On a sample of the first fold, as training went on.",
}


def html_report(report: Report, title: str = "streamnb evaluation") -> str:
    """Return the page for a report that was made with `curves=True`."""
    if report.curves is None:
        raise InvalidSettings("The page has plots, so evaluate with curves=True.")
    summary = tables.summary(report)
    figures = "".join(f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in summary.rows)
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{escape(title)}</title>
<style>
{files(__package__).joinpath("page.css").read_text("utf-8")}</style>
</head>
<body>
<h1>{escape(title)}</h1>
<p>{escape(_setup(report))} {summary.note}</p>
<dl>{figures}</dl>
<div class="plots">{_plots(report, report.curves)}</div>
{_table(tables.thresholds(report))}
{_table(tables.folds(report))}
{_table(tables.confusions(report))}
{_table(tables.confusion(report, _MOST_CLASSES_IN_A_MATRIX), report.confusion)}
{_table(tables.classes(report))}
{_table(tables.reliability(report))}
</body>
</html>
"""


def _setup(report: Report) -> str:
    preset = PRESETS[report.settings.preset]
    model = [f"Preset {preset.preset}"] + [
        f"{name}={msgspec.json.encode(value).decode()}"
        for name, value in msgspec.structs.asdict(report.settings).items()
        if value != getattr(preset, name)
    ]
    if report.rules:
        model.append(f"handwritten rules: {report.rules:,}")
    if report.best:
        model.append(f"best features: {report.best:,}")
    if report.teach == "errors":
        model.append("taught only where it was wrong or not sure")
    return f"{_METHODS[report.method]} {', '.join(model)}."


def _plots(report: Report, curves: Curves) -> str:
    if len(curves.roc) > 1:
        roc = "Each class against the rest, and their mean in bold. The dashed line is chance."
    elif curves.roc:
        roc = f"For {next(iter(curves.roc))}. The dashed line is chance."
    else:
        roc = "There is no curve, since that takes documents both in a class and outside it."
    if curves.roc and report.untrained:
        roc += (
            " An untrained verdict is never flagged, though the ROC area ranks it like any other."
        )
    calibration = f"The probability of {report.calibration.of}. Larger dots hold more forecasts."
    return "".join(
        _section(*each)
        for each in (
            ("Learning curve", plots.learning(curves), _LEARNING[report.method]),
            ("ROC", plots.roc(curves), roc),
            ("Calibration", plots.reliability(report.calibration), calibration),
        )
    )


def _table(table: ReportTable | None, matrix: list[list[int]] | None = None) -> str:
    """Given the counts of a confusion matrix, shade each cell by its share of the row."""
    if table is None:
        return ""
    head = "".join(f'<th scope="col">{escape(cell)}</th>' for cell in table.header)
    rows = []
    for place, (name, *cells) in enumerate(table.rows):
        looks = _shades(matrix[place], place) if matrix else [""] * len(cells)
        data = (f"<td{look}>{escape(cell)}</td>" for look, cell in zip(looks, cells, strict=True))
        words = escape(name).replace("_", "_<wbr>")
        rows.append(f'<tr><th scope="row"><div>{words}</div></th>{"".join(data)}</tr>\n')
    body = (
        f'<div class="scroll{" matrix" if matrix else ""}" tabindex="0"><table>'
        f"{head and f'<thead><tr>{head}</tr></thead>'}<tbody>{''.join(rows)}</tbody></table></div>"
    )
    return _section(table.title, body, table.note)


def _shades(counts: list[int], diagonal: int) -> list[str]:
    total = sum(counts)
    return [
        f' style="background:rgb(var(--{"right" if place == diagonal else "wrong"})'
        f'/{0.08 + 0.45 * (count / total) ** 0.5:.2f})"'
        if count
        else ' class="zero"'
        for place, count in enumerate(counts)
    ]


def _section(title: str, body: str, note: str) -> str:
    return f"<section><h2>{escape(title)}</h2>{body}{note and f'<p>{escape(note)}</p>'}</section>"

"""The verb `stats`."""

import textwrap
from argparse import Namespace
from contextlib import closing
from datetime import UTC, datetime

from msgspec.structs import asdict

from streamnb.cli.arguments import config_of, flags
from streamnb.cli.arguments.parser import Verb
from streamnb.cli.console import Console, local_time, time_text
from streamnb.cli.verbs.classes import action_of
from streamnb.connection import connect
from streamnb.queues import open_queues
from streamnb.store import read_memory, read_stats
from streamnb.store.usage import read_remembered, read_trends
from streamnb.values.class_change import ClassChange, Drift
from streamnb.values.remembered import RememberedSize
from streamnb.values.sizes import megabytes
from streamnb.values.trends import SKEW, ClassPeriod, Period, Trends

_DAYS_SHOWN, _WIDTH = 7, 80
_OUTCOMES = ("sure", "unsure", "untrained")


def add_stats_flags(verb: Verb) -> None:
    flags.add_json(verb, "them")
    flags.add_sources(verb.add_argument_group("count your own events in the queues' lag"))


def run_stats(arguments: Namespace, console: Console) -> None:
    config = config_of(arguments)
    with closing(open_queues(config)) as queues:
        model, memory, lag = read_stats(config), read_memory(config), queues.stats()
    with connect(config) as client:
        trends, remembered = read_trends(client, config), read_remembered(client, config)
    if console.json:
        more = {"memory": memory, "queues": lag, "remembered": remembered, "trends": trends}
        console.objects([{"model": config.model, **asdict(model), **more}])
        return
    extras = [
        ("multi-label", "yes" if model.settings and model.settings.multi_label else ""),
        ("restricted", "to its best features" if model.restricted else ""),
        ("encoder", model.settings.encoder if model.settings else ""),
        ("numbers", ", ".join(model.numbers)),
        *((f"{role} column", ", ".join(names)) for role, names in model.columns.items()),
        ("identities forgotten", f"{model.forgotten:,}" if model.forgotten else ""),
        ("handwritten rules", f"{model.rules or ''}"),
    ]
    console.table(
        [
            ("model", config.model),
            ("preset", model.settings.preset if model.settings else "none yet"),
            ("documents", f"{model.documents:,}"),
            ("vocabulary", f"{model.vocabulary:,}"),
            *(row for row in extras if row[1]),
            ("memory", megabytes(memory)),
            *(_remembered_rows(remembered) if remembered else ()),
            ("verdicts kept", f"{lag.verdicts:,}"),
            ("dead letters", f"{lag.dead:,}"),
        ]
    )
    classes = [(name, f"{c.documents:,}", f"{c.tokens:,}") for name, c in model.classes.items()]
    console.section(("class", "documents", "tokens"), sorted(classes))
    header = "former class", "change", "documents", "when", "new lessons"
    console.section(header, map(_change_row, model.class_changes))
    header = "drifted from", "to", "documents", "first moved", "last moved"
    console.section(header, map(_drift_row, model.drifts))
    _print_trends(trends, console)
    queue_rows = [
        (f"{name} and {source}" if source else name, f"{queue.unread:,}", f"{queue.pending:,}")
        for name, source, queue in (
            ("classify", config.from_, lag.classify),
            ("learn", config.feedback_from, lag.learn),
        )
    ]
    console.section(("queue", "unread", "pending"), queue_rows)


def _remembered_rows(size: RememberedSize) -> list[tuple[str, str]]:
    since = f"{local_time(size.since):%Y-%m-%d %H:%M}"
    return [("remembered verdicts", megabytes(size.bytes)), ("remembered since", since)]


def _change_row(change: ClassChange) -> tuple[str, ...]:
    lessons = "follow" if change.new else "turned away"
    return (
        change.old,
        action_of(change),
        f"{change.documents:,}",
        time_text(change.at, " "),
        lessons if change.redirects else "keep the label",
    )


def _drift_row(drift: Drift) -> tuple[str, ...]:
    since, until = time_text(drift.since, " "), time_text(drift.until, " ")
    return drift.old, drift.new, f"{drift.documents:,}", since, until


def _print_trends(trends: Trends, console: Console) -> None:
    days = [day for day in trends.days if day.verdicts or day.lessons][-_DAYS_SHOWN:]
    if not days:
        return
    recent = trends.recent
    rows = [_period_row(f"{datetime.fromtimestamp(day.start, UTC):%Y-%m-%d}", day) for day in days]
    header = "day (UTC)", "verdicts", *_OUTCOMES, "lessons", "agreement", "corrections/1000"
    console.section(header, [*rows, _period_row("last 24 hours", recent)])
    classes = (_class_row(label, it, recent.verdicts) for label, it in recent.classes.items())
    console.section(("last 24 hours", "verdicts", "share", "lessons", "agreement"), classes)
    if any(day.lessons for day in days):
        console.say()
        console.rows([line] for line in textwrap.wrap(SKEW, _WIDTH))


def _period_row(name: str, period: Period) -> tuple[str, ...]:
    corrections = period.corrections_per_thousand
    return (
        name,
        f"{period.verdicts:,}",
        *(_share(period.outcomes[outcome], period.verdicts) for outcome in _OUTCOMES),
        f"{period.lessons:,}",
        "-" if period.agreement is None else f"{period.agreement:.1%}",
        "-" if corrections is None else f"{corrections:,.1f}",
    )


def _class_row(label: str, period: ClassPeriod, all_verdicts: int) -> tuple[str, ...]:
    share, agreement = _share(period.verdicts, all_verdicts), _share(period.agreed, period.lessons)
    return label, f"{period.verdicts:,}", share, f"{period.lessons:,}", agreement


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else "-"

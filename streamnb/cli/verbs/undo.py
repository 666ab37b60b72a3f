"""The verb `undo`."""

import os
from argparse import Namespace
from collections import Counter

from streamnb.cli.arguments import config_of, flags, kinds, open_classifier, times
from streamnb.cli.arguments.parser import Verb
from streamnb.cli.console import Console, local_time, plural, time_text
from streamnb.values.lesson import Receipt, Taught

_MOST_SOURCES = 20


def add_undo_flags(verb: Verb) -> None:
    flags.add_json(verb, "each document")
    add = verb.add_argument
    add("--source", type=kinds.source, metavar="NAME", help="what this source taught")
    add("--user", type=kinds.source, metavar="NAME", help="what this user reported")
    add("--since", type=times.since, metavar="TIME", help="such as 2h, yesterday or 2027-01-31")
    add("--until", type=times.until, metavar="TIME", help="a date takes in all of that day")
    add("--dry-run", action="store_true", help="only list them and sum up")
    verb.refuse(
        lambda given: not (given.source or given.user or given.since or given.until),
        "say what to undo, with --source, --user, --since or --until",
    )
    verb.refuse(
        lambda given: given.since and given.until and given.since >= given.until,
        "--since must be earlier than --until",
    )


def run_undo(arguments: Namespace, console: Console) -> None:
    from streamnb.upkeep import no_such_model

    filters = {name: getattr(arguments, name) for name in ("source", "user", "since", "until")}
    config = config_of(arguments)
    with open_classifier(arguments) as classifier:
        if (stats := classifier.stats()).settings is None:
            raise no_such_model(config.model)
        taught = classifier.taught(**filters)
        if not taught and arguments.source:  # `learn` records a PATH in full.
            taught = classifier.taught(**filters | {"source": os.path.abspath(arguments.source)})
        possible = [each for each in taught if each.can_undo]
        receipts = [] if arguments.dry_run else classifier.undo(possible)

    if arguments.dry_run:
        console.listing(taught, map(_row, taught))
    else:
        console.objects(receipts)
    for name, word in (("since", "From"), ("until", "Before")):
        if filters[name]:
            console.say(f"{word} {filters[name].isoformat(' ', 'seconds')}.")
    unlisted = stats.unlisted_until and local_time(stats.unlisted_until)
    if unlisted and not (arguments.since and arguments.since > unlisted):
        when = unlisted.isoformat(" ", "seconds")
        console.note(f"Some lessons up to {when} are too old to list, count or undo.")
    if not taught:
        console.say("No document matches. `undo --dry-run --until now` shows every source.")
        return
    _list_sources(taught, console)
    _sum_up(taught, receipts, arguments.dry_run, console)


def _sum_up(taught: list[Taught], receipts: list[Receipt], dry_run: bool, console: Console) -> None:
    possible = [each for each in taught if each.can_undo]
    statuses = Counter(receipt.status for receipt in receipts)
    if dry_run:
        restored = sum(each.restores is not None for each in possible)
        also = f", and give {restored:,} the label before" if restored else ""
        unlearned = plural(len(possible) - restored, "document")
        console.say(f"Would unlearn {unlearned}{also}. Nothing was changed.")
    else:
        # Undoing a person's word for an automatic label moves no counts.
        restored = statuses.pop("relabelled", 0) + sum(
            receipt.status == "unchanged" and each.restores == each.labels
            for each, receipt in zip(possible, receipts, strict=True)
        )
        also = f", and gave {restored:,} the label before" if restored else ""
        console.say(f"Unlearned {plural(statuses['unlearned'], 'document')}{also}.")
        if left := len(possible) - restored - statuses["unlearned"] - statuses["expired"]:
            console.say(f"Left alone, because they changed meanwhile: {left:,}.")
    too_old = len(taught) - len(possible) + statuses["expired"]
    if too_old:
        (console.note if dry_run else console.fail)(
            f"Past the undo window, so their counts stay: {plural(too_old, 'document')}. "
            "To be rid of them, import an earlier export, or train a new model."
        )


def _row(taught: Taught) -> tuple[str, ...]:
    when = time_text(taught.submitted)
    labels, state = ",".join(taught.labels), "undoable" if taught.can_undo else "expired"
    return when, taught.id, labels or "-", taught.source or "-", taught.user or "-", state


def _list_sources(taught: list[Taught], console: Console) -> None:
    counts = Counter((each.source or "-", ",".join(each.labels) or "-") for each in taught)
    rows = [(*group, f"{count:,}") for group, count in counts.most_common(_MOST_SOURCES)]
    console.table([("source", "label", "documents"), *rows])
    if len(counts) > _MOST_SOURCES:
        console.say(f"... and {len(counts) - _MOST_SOURCES:,} more such rows.")

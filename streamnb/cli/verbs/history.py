"""The verb `history`."""

from argparse import Namespace
from itertools import batched

from streamnb.cli.arguments import config_of, flags, kinds, open_classifier, times
from streamnb.cli.arguments.parser import Verb
from streamnb.cli.console import Console, explanation_lines, time_text
from streamnb.values.remembered import Remembered

_LINES_AT_A_TIME = 1000


def add_history_flags(verb: Verb) -> None:
    flags.add_json(verb, "each verdict")
    add = verb.add_argument
    add("--id", help="of this document")
    add("--message-id", metavar="ID", help="of the mail with this Message-ID")
    add("--queue-id", metavar="ID", help="of the mail with this id in the mail server's log")
    add("--user", type=kinds.source, metavar="NAME", help="given for this user")
    add("--since", type=times.since, metavar="TIME", help="such as 2h, yesterday or 2027-01-31")


def run_history(arguments: Namespace, console: Console) -> None:
    from streamnb.upkeep import no_such_model

    config, is_empty = config_of(arguments), True
    filters = {
        name: getattr(arguments, name) for name in ("id", "message_id", "queue_id", "user", "since")
    }
    with open_classifier(arguments) as classifier:
        if (settings := classifier.stats().settings) is None:
            raise no_such_model(config.model)
        for some in batched(classifier.history(**filters), _LINES_AT_A_TIME, strict=False):
            is_empty = False
            if console.json:
                console.objects(some)
            elif arguments.id or arguments.message_id or arguments.queue_id:
                for each in some:
                    console.rows([_row(each), *_details(each)])
            else:
                console.rows(map(_row, some))
    if not settings.remember:
        console.note("The model remembers no verdicts. To start: streamnb set remember=7d")
    elif is_empty:
        console.note("No remembered verdict matches.")


def _row(verdict: Remembered) -> tuple[str, ...]:
    when = time_text(verdict.at)
    labels = verdict.label if verdict.labels is None else ",".join(verdict.labels)
    probability = "-" if verdict.probability is None else f"{verdict.probability:.4f}"
    score = "-" if verdict.score is None else f"{verdict.score:.1f}"
    judged = labels or "-", verdict.outcome, probability, score
    return (
        when,
        verdict.id,
        *judged,
        verdict.user or "-",
        verdict.message_id or "-",
        verdict.queue_id or "-",
    )


def _details(verdict: Remembered) -> list[tuple[str, ...]]:
    lines = [verdict.reason, *explanation_lines(verdict.explanations)]
    if not verdict.can_learn:
        lines.append("Its features were not kept, so a lesson needs the document itself.")
    return [(f"  {line}",) for line in lines if line]

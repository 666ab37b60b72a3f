"""The verbs that use the queues."""

from streamnb.cli.arguments import flags, kinds
from streamnb.cli.arguments.parser import CommandLine


def add_verbs(command: CommandLine) -> None:
    verb = command.verb("send", "queueing:send", "queue documents to be classified, or learned")
    lesson = verb.add_mutually_exclusive_group()
    flags.add_label(lesson, "have them learned under this label")
    lesson.add_argument("--learn", action="store_true", help="have them learned under their own")
    flags.add_source(verb)
    flags.add_detail(verb)
    flags.add_input(verb, "+")
    verb.refuse(
        lambda given: (given.learn or given.label) and (given.explain or given.perplexity),
        "a lesson gets no verdict, so no --explain or --perplexity",
    )
    verb.refuse(
        lambda given: given.source and not (given.learn or given.label),
        "--source goes with --learn or --label",
    )

    verb = command.verb("work", "work:work", "run a worker on both queues")
    verb.add_argument("--drain", action="store_true", help="exit once the queues are empty")
    verb.add_argument("--processes", type=kinds.count, default=1, metavar="N", help="run N workers")
    flags.add_review(verb)
    flags.add_monitoring(verb)

    summary = "print the workers' verdicts so far"
    verb = command.verb("results", "queueing:results", summary, "each verdict")
    verb.add_argument("--follow", action="store_true", help="then wait for more")

    summary = "list or retry messages that failed"
    verb = command.verb("dead", "queueing:dead", summary, "each dead letter")
    verb.add_argument("letters", nargs="*", metavar="LETTER", help="these only, by first column")
    add = verb.add_mutually_exclusive_group().add_argument
    add("--retry", action="store_true", help="queue them again")
    add("--discard", action="store_true", help="delete them")

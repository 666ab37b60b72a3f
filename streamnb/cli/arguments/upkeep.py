"""The verbs that look after models."""

from streamnb.cli.arguments import kinds, times
from streamnb.cli.arguments.changes import change
from streamnb.cli.arguments.parser import CommandLine
from streamnb.values.settings import CHANGEABLE


def add_verbs(command: CommandLine) -> None:
    command.verb("stats", "stats:stats", "print the counters, memory and queue lag", "them")

    verb = command.verb("set", "settings:set_", "show or change a model's settings", "them")
    meaning = f"a new value for one of {', '.join(CHANGEABLE)}"
    verb.add_argument("changes", nargs="*", type=change, metavar="KEY=VALUE", help=meaning)

    verb = command.verb("prune", "settings:prune", "bring a model within its memory budget now")
    meaning = "first set the budget, for good, as in 200MB"
    verb.add_argument("--budget", metavar="SIZE", help=meaning)

    verb = command.verb("undo", "undo:undo", "unlearn by source, user or time", "each document")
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

    add = command.verb("export", "models:export", "write a model to a file").add_argument
    add("file", metavar="FILE", help="the file to write, or - for standard output")

    add = command.verb("import", "models:import_", "load a model from an export").add_argument
    add("file", metavar="FILE", help="the export, or - for standard input")
    add("--replace", action="store_true", help="overwrite an existing model")

    command.verb("models", "models:models", "list the models", "each model")

    add = command.verb("copy", "models:copy", "copy a model to another name").add_argument
    add("name", metavar="FROM", help="the model to copy")
    add("target", metavar="TO", help="the copy's name")
    add("--replace", action="store_true", help="overwrite an existing model")

    add = command.verb("delete", "models:delete", "delete a model").add_argument
    add("name", metavar="MODEL", help="the model to delete")
    add("--queues", action="store_true", help="also its queues in Redis; refused on a broker")
    add("--yes", action="store_true", help="do not ask")

    command.verb("doctor", "doctor:doctor", "check Redis, the model and its queues", "each finding")

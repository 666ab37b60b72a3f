"""The flags of the verbs that docs/operations.md describes."""

from argparse import ArgumentParser
from collections.abc import Callable

from streamnb.cli import times
from streamnb.cli.changes import change
from streamnb.cli.sources import source_name
from streamnb.values.settings import CHANGEABLE


def add_upkeep(verb: Callable[..., ArgumentParser]) -> None:
    parser = verb("set", "tending", "show or change a model's settings", "them")
    meaning = f"a new value for one of {', '.join(CHANGEABLE)}"
    parser.add_argument("changes", nargs="*", type=change, metavar="KEY=VALUE", help=meaning)
    parser.set_defaults(function="set_")

    add = verb("prune", "tending", "bring a model within its memory budget now").add_argument
    add("--budget", metavar="SIZE", help="first set the budget, for good, as in 200MB")

    parser = verb("undo", "undo", "unlearn by source, user or time", "each document")
    parser.set_defaults(usage_error=parser.error)
    add = parser.add_argument
    add("--source", type=source_name, metavar="NAME", help="what this source taught")
    add("--user", type=source_name, metavar="NAME", help="what this user reported")
    add("--since", type=times.since, metavar="TIME", help="such as 2h, yesterday or 2027-01-31")
    add("--until", type=times.until, metavar="TIME", help="a date takes in all of that day")
    add("--dry-run", action="store_true", help="only list them and sum up")

    add = verb("export", "models", "write a model to a file").add_argument
    add("file", metavar="FILE", help="the file to write, or - for standard output")

    parser = verb("import", "models", "load a model from an export")
    parser.add_argument("file", metavar="FILE", help="the export, or - for standard input")
    parser.add_argument("--replace", action="store_true", help="overwrite an existing model")
    parser.set_defaults(function="import_")

    verb("models", "models", "list the models", "each model")

    add = verb("copy", "models", "copy a model to another name").add_argument
    add("name", metavar="FROM", help="the model to copy")
    add("target", metavar="TO", help="the copy's name")
    add("--replace", action="store_true", help="overwrite an existing model")

    add = verb("delete", "models", "delete a model").add_argument
    add("name", metavar="MODEL", help="the model to delete")
    add("--queues", action="store_true", help="also its queues in Redis; refused on a broker")
    add("--yes", action="store_true", help="do not ask")

    verb("doctor", "doctor", "check Redis, the model and its queues", "each finding")

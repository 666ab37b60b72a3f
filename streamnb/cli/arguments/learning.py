"""The verbs that use a model directly."""

from streamnb.cli.arguments import flags, kinds
from streamnb.cli.arguments.parser import CommandLine, Verb


def add_verbs(command: CommandLine) -> None:
    verb = command.verb("init", "settings:init", "create a model")
    flags.add_settings(verb, required=True)

    receipts = "a receipt per document"
    verb = command.verb("learn", "learning:learn", "learn labelled documents now", receipts)
    flags.add_label(verb, "the label of them all, in place of their own")
    _add_reporting(verb)
    flags.add_source(verb)
    flags.add_input(verb, "+")

    verb = command.verb("unlearn", "learning:unlearn", "take back learned documents", receipts)
    verb.add_argument("--id", action="append", default=[], help="a document's id; repeatable")
    _add_reporting(verb)
    flags.add_input(verb, "*")
    verb.refuse(lambda given: not (given.paths or given.id), "give a PATH or --id")

    summary = "print a verdict per document"
    verb = command.verb("classify", "classify:classify", summary, "each verdict")
    flags.add_detail(verb)
    flags.add_user(verb)
    flags.add_input(verb, "+")

    summary = "list the best features, or use only those"
    verb = command.verb("features", "insight:features", summary, "them")
    methods = ("mutual-information", "chi-squared")
    verb.add_argument("--method", choices=methods, default=methods[0], help="how to rank them")
    add = verb.add_mutually_exclusive_group().add_argument
    add("--top", type=kinds.count, default=20, metavar="N", help="list N a class (20)")
    add("--restrict", type=kinds.count, metavar="K", help="score with the best K only")
    add("--all", action="store_true", help="score with all of them again")

    verb = command.verb("rules", "insight:rules", "load or show handwritten rules", "them")
    add = verb.add_mutually_exclusive_group().add_argument
    add("file", nargs="?", metavar="FILE", help="replace them with a TOML file's")
    add("--clear", action="store_true", help="remove them")


def _add_reporting(verb: Verb) -> None:
    add = verb.add_argument
    add("--user", metavar="NAME", help="for this user alone, unless one of shared_teachers")
    add("--forwarded", action="store_true", help="take the mails attached to each mail instead")

"""The verbs that try streamnb on a model of their own."""

from streamnb.cli.arguments import flags, kinds
from streamnb.cli.arguments.parser import CommandLine


def add_verbs(command: CommandLine) -> None:
    summary = "measure accuracy on a scratch model"
    verb = command.verb("evaluate", "evaluate:evaluate", summary, "the report")
    add = verb.add_mutually_exclusive_group().add_argument
    add("--test", metavar="PATH", help="learn first, and then classify this")
    add("--folds", type=kinds.count, metavar="K", help="cross-validate over K folds")
    add = verb.add_argument
    add("--seed", type=int, default=0, metavar="N", help="deal the folds another way")
    add("--teach", choices=("all", "errors"), default="all", help="errors: unless right and sure")
    add("--rules", metavar="FILE", help="load these handwritten rules first")
    meaning = "after training, use only the best K features"
    add("--best", type=kinds.count, metavar="K", help=meaning)
    add("--beta", type=float, default=1.0, help="recall's weight in the F score (default: 1)")
    add("--positive", type=kinds.label, metavar="LABEL", help="the class to flag (default: spam)")
    meaning = "find the threshold for this"
    add("--false-positive-rate", type=kinds.rate, metavar="RATE", help=meaning)
    add("--scores", metavar="FILE", help="write each verdict here, as JSON")
    add("--html", metavar="FILE", help="write a report with plots here")
    flags.add_settings(verb, required=False)
    flags.add_input(verb, "+")

    verb = command.verb("demo", "demo:demo", "stream labelled mail through temporary workers")
    flags.add_input(verb, "?")

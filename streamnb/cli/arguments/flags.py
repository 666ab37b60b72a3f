"""Flags that verbs share."""

from argparse import Namespace, _ActionsContainer

from streamnb.cli.arguments import kinds
from streamnb.cli.arguments.changes import change, merged
from streamnb.cli.arguments.parser import Verb
from streamnb.readers.options import FORMATS, SINGLE_ROLES
from streamnb.values.settings import PRESETS
from streamnb.values.verdict import USUAL_EXPLAINED

FRONTS = {"spamd": "localhost:783", "milter": "localhost:7831", "http": "localhost:7832"}
"""What `serve` can speak, and where it does so by default."""


def add_json(verb: Verb, what: str) -> None:
    verb.add_argument("--json", action="store_true", help=f"print {what} as JSON")


def add_input(verb: Verb, how_many: str) -> None:
    meaning = "a mail, mailbox, IMAP URL, folder, index, JSON Lines, CSV, text or archive, or -"
    name = "path" if how_many == "?" else "paths"
    verb.add_argument(name, nargs=how_many, metavar="PATH", help=meaning)
    group = verb.add_argument_group("reading files")
    add = group.add_argument
    add("--format", choices=FORMATS, help="default: by name and first lines")
    add("--encoding", default="utf-8", metavar="NAME", help="such as cp1252")
    add("--header", metavar="NAMES", help="for a table with none, such as label,text")
    add_columns(group)
    add_imap(group)


def add_imap(flags: _ActionsContainer) -> None:
    meaning = "for a PATH such as imaps://ann@host/Junk (default: STREAMNB_IMAP_PASSWORD, or ask)"
    flags.add_argument("--imap-password-file", metavar="FILE", help=meaning)


def add_columns(flags: _ActionsContainer) -> None:
    add = flags.add_argument
    meaning = "your name for `text`, or a path such as ticket.body; repeatable"
    add("--text-column", action="append", metavar="NAME", help=meaning)
    for field in SINGLE_ROLES:
        add(f"--{field}-column", metavar="NAME", help=f"your name for `{field}`")
    meaning = "labels that are classes and not missing values, such as NA"
    add("--keep-labels", type=kinds.names, action="extend", metavar="NAMES", help=meaning)
    meaning = "the columns that hold categories, such as plan,country"
    add("--category-columns", type=kinds.names, action="extend", metavar="NAMES", help=meaning)
    meaning = "the columns that hold numeric features, such as price,weight"
    add("--number-columns", type=kinds.names, action="extend", metavar="NAMES", help=meaning)
    meaning = "their decimal mark, if it is unclear"
    add("--decimal", choices=(".", ","), metavar="MARK", help=meaning)


def add_sources(flags: _ActionsContainer) -> None:
    add = flags.add_argument
    add("--from", dest="from_", metavar="NAME", help="your stream, queue or topic to classify")
    add("--feedback-from", metavar="NAME", help="one whose events hold an id and a label")


def add_settings(verb: Verb, required: bool) -> None:
    def merge(arguments: Namespace) -> None:
        arguments.set = merged(arguments.set or ())

    verb.add_argument("--preset", choices=PRESETS, required=required, help="the kind of model")
    examples = "alpha=0.5, stop_words=@FILE or priors=a:0.9,b:0.1"
    meaning = f"change a setting, as in {examples}; repeatable"
    verb.add_argument("--set", type=change, action="append", metavar="KEY=VALUE", help=meaning)
    verb.after_parsing.append(merge)


def add_detail(verb: Verb) -> None:
    def count_explained(arguments: Namespace) -> None:
        arguments.explain = arguments.top or (USUAL_EXPLAINED if arguments.explain else 0)

    add = verb.add_argument_group("more about each verdict").add_argument
    add("--explain", action="store_true", help="the features that decided it")
    meaning = f"explain by N features, not {USUAL_EXPLAINED}"
    add("--top", type=kinds.count, metavar="N", help=meaning)
    add("--perplexity", action="store_true", help="each class's, on the text")
    meaning = "in JSON, give only the N highest probabilities"
    add("--top-probabilities", type=kinds.count, metavar="N", help=meaning)
    verb.after_parsing.append(count_explained)


def add_label(flags: _ActionsContainer, meaning: str) -> None:
    flags.add_argument("--label", type=kinds.label, action="append", help=f"{meaning}; repeatable")


def add_source(verb: Verb) -> None:
    meaning = "who or what teaches them, for `undo` (default: the full PATH)"
    verb.add_argument("--source", type=kinds.source, metavar="NAME", help=meaning)


def add_user(verb: Verb) -> None:
    verb.add_argument("--user", metavar="NAME", help="add this user's personal corrections")


def add_reporting(verb: Verb) -> None:
    add = verb.add_argument
    add("--user", metavar="NAME", help="for this user alone, unless one of shared_teachers")
    add("--forwarded", action="store_true", help="take the mails attached to each mail instead")


def add_switch(verb: Verb, flag: str, meaning: str) -> None:
    """Add a flag that leaves its setting alone when it is not given."""
    verb.add_argument(flag, action="store_true", default=None, help=meaning)


def add_review(verb: Verb) -> None:
    meaning = "keep unsure messages in Redis, to label on the page of `serve --http`"
    add_switch(verb, "--review", meaning)


def add_address(flags: _ActionsContainer, flag: str, usual: str, meaning: str) -> None:
    meaning = f"{meaning} (default: {usual})"
    flags.add_argument(flag, nargs="?", const=usual, metavar="ADDR", help=meaning)


def add_front(verb: Verb, front: str, meaning: str) -> None:
    add_address(verb, f"--{front}", FRONTS[front], meaning)


def add_shadow(verb: Verb) -> None:
    add_switch(verb, "--shadow", "write only X-Streamnb-Verdict, to run beside another filter")


def add_monitoring(verb: Verb) -> None:
    group = verb.add_argument_group("monitoring")
    add_address(group, "--metrics", "localhost:9464", "answer /metrics, /healthz and /readyz there")
    add = group.add_argument
    add("--log-format", choices=("text", "json"), help="default: text")
    add("--log-level", choices=("debug", "info", "warning", "error"), help="default: info")

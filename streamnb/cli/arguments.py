"""The verbs and their flags. Each verb is the function of that name in the module given here."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence

from streamnb.readers import FORMATS
from streamnb.values.config import Config, load_config
from streamnb.values.settings import PRESETS

_PATH_HELP = "a mail, folder, Maildir, mbox, corpus index, JSON Lines, CSV, text or archive, or -"


def parse(argv: Sequence[str] | None) -> Namespace:
    parser = ArgumentParser(
        prog="streamnb",
        description="A naive Bayes classifier that learns while it runs.",
        epilog="Start with `streamnb demo`. `streamnb VERB --help` describes a verb.",
        allow_abbrev=False,
    )
    _add_common(parser)
    verbs = parser.add_subparsers(dest="verb", required=True, title="verbs", metavar="VERB")
    parsers: dict[str, ArgumentParser] = {}

    def verb(name: str, module: str, summary: str, json: str | None = None) -> ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        # Abbreviated, a misplaced --label would pass for --label-column.
        added = verbs.add_parser(name, help=summary, description=description, allow_abbrev=False)
        parsers[name] = added
        added.set_defaults(module=module)
        if json:
            added.add_argument("--json", action="store_true", help=f"print {json} as JSON")
        return added

    init = verb("init", "model", "create a model")
    _add_settings(init, required=True)

    learn = verb("learn", "model", "learn labelled documents now", "a receipt per document")
    learn.add_argument("--label", type=_label, help="the label of them all, in place of their own")
    _add_input(learn, "+")

    unlearn = verb("unlearn", "model", "take back learned documents", "a receipt per document")
    unlearn.add_argument("--id", action="append", default=[], help="a document's id; repeatable")
    _add_input(unlearn, "*")

    _add_input(verb("classify", "model", "print a verdict per document", "each verdict"), "+")

    send = verb("send", "queueing", "queue documents to be classified, or learned")
    lesson = send.add_mutually_exclusive_group()
    lesson.add_argument("--label", type=_label, help="have them learned under this label")
    lesson.add_argument("--learn", action="store_true", help="have them learned under their own")
    _add_input(send, "+")

    work = verb("work", "work", "run a worker on both queues")
    work.add_argument("--drain", action="store_true", help="exit once the queues are empty")
    work.add_argument("--processes", type=_count, default=1, metavar="N", help="run N workers")

    results = verb("results", "queueing", "print the workers' verdicts so far", "each verdict")
    results.add_argument("--follow", action="store_true", help="then wait for more")

    dead = verb("dead", "queueing", "list or retry messages that failed", "each dead letter")
    dead.add_argument("letters", nargs="*", metavar="LETTER", help="these only, by first column")
    action = dead.add_mutually_exclusive_group()
    action.add_argument("--retry", action="store_true", help="queue them again")
    action.add_argument("--discard", action="store_true", help="delete them")

    verb("stats", "stats", "print the counters, memory and queue lag", "them")

    evaluate = verb("evaluate", "evaluate", "measure accuracy on a scratch model", "the report")
    evaluate.add_argument("--test", metavar="PATH", help="learn first, and then classify this")
    evaluate.add_argument("--scores", metavar="FILE", help="write each verdict here, as JSON")
    _add_settings(evaluate, required=False)
    _add_input(evaluate, "+")

    _add_input(verb("demo", "demo", "stream labelled mail through temporary workers"), "?")

    for added in parsers.values():
        _add_common(added)
    arguments, others = parser.parse_known_args(argv)
    chosen = parsers[arguments.verb]
    # argparse takes PATHs in one run only, but people write `learn a --label spam b`.
    if isinstance(getattr(arguments, "paths", None), list):
        arguments.paths += [other for other in others if not _is_flag(other)]
        others = [other for other in others if _is_flag(other)]
    if others:
        chosen.error(f"unrecognized arguments: {' '.join(others)!a}")
    if chosen is unlearn and not (arguments.paths or arguments.id):
        chosen.error("give a PATH or --id")
    return arguments


def config_of(arguments: Namespace) -> Config:
    """Return the settings: flags, then STREAMNB_* variables, then the file."""
    flags = {name: getattr(arguments, name, None) for name in ("redis_url", "model", "data_dir")}
    return load_config(getattr(arguments, "config", None), **flags)


def _add_common(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("where the model is")
    for flag, value, meaning in (
        ("--redis-url", "URL", "the Redis to use (default: an embedded one)"),
        ("--model", "NAME", "the model's name (default: default)"),
        ("--data-dir", "FOLDER", "where the embedded Redis keeps its data"),
        ("--config", "FILE", "a TOML file of settings"),
    ):
        # With a default, the verb's parser would overwrite a flag given before the verb.
        group.add_argument(flag, metavar=value, default=SUPPRESS, help=meaning)


def _add_settings(parser: ArgumentParser, required: bool) -> None:
    parser.add_argument("--preset", choices=PRESETS, required=required, help="the kind of model")
    parser.add_argument(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a setting of the preset; repeatable",
    )


def _add_input(parser: ArgumentParser, how_many: str) -> None:
    name = "path" if how_many == "?" else "paths"
    parser.add_argument(name, nargs=how_many, metavar="PATH", help=_PATH_HELP)
    group = parser.add_argument_group("reading files")
    group.add_argument("--format", choices=FORMATS, help="default: by name and first lines")
    group.add_argument("--encoding", default="utf-8", metavar="NAME", help="such as cp1252")
    group.add_argument(
        "--header", metavar="NAMES", help="for a table with none, such as label,text"
    )
    for field in ("text", "label", "id", "title"):
        group.add_argument(f"--{field}-column", metavar="NAME", help=f"your name for `{field}`")


def _is_flag(word: str) -> bool:
    return word.startswith("-") and word != "-"


def _label(text: str) -> str:
    if not (label := text.strip()):
        raise ArgumentTypeError("a label cannot be blank")
    return label


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"write KEY=VALUE, such as threshold=0.99, not {text!a}")
    return key.strip(), value.strip()


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise ArgumentTypeError(f"expected a whole number from 1 up, not {text!a}")
    return int(text)

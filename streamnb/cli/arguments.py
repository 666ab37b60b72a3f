"""The verbs and their flags. Each verb is the function of that name in the module given here."""

import sys
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace, _MutuallyExclusiveGroup
from collections.abc import Sequence
from typing import NoReturn

from streamnb.cli.changes import change, merged
from streamnb.cli.sources import add_source
from streamnb.cli.upkeep_arguments import add_upkeep
from streamnb.readers import FORMATS
from streamnb.values.config import Config, load_config
from streamnb.values.settings import PRESETS
from streamnb.values.verdict import USUAL_EXPLAINED

FRONTS = {"spamd": "localhost:783", "milter": "localhost:7831", "http": "localhost:7832"}
"""What `serve` can speak, and where it does so by default."""

_PATH_HELP = "a mail, folder, Maildir, mbox, corpus index, JSON Lines, CSV, text or archive, or -"
_REVIEW_HELP = "keep unsure messages in Redis, to label on the page of `serve --http`"
_SHADOW_HELP = "write only X-Streamnb-Verdict, to run beside another filter"


class _VerbParser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        if self.get_default("module") == "filter" and not sys.stdin.isatty():
            # A slip in a delivery recipe must not cost mail.
            from streamnb.cli.filter import pass_unchanged

            pass_unchanged()
            self.exit(0, f"streamnb: {message}. The mail passes unchanged.\n")
        super().error(message)


def parse(argv: Sequence[str] | None) -> Namespace:
    parser = ArgumentParser(
        prog="streamnb",
        description="A naive Bayes classifier that learns while it runs.",
        epilog="Start with `streamnb demo`. `streamnb VERB --help` describes a verb.",
        allow_abbrev=False,
    )
    _add_common(parser)
    verbs = parser.add_subparsers(
        dest="verb", required=True, title="verbs", metavar="VERB", parser_class=_VerbParser
    )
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
    _add_label(learn, "the label of them all, in place of their own")
    _add_report(learn)
    add_source(learn)
    _add_input(learn, "+")

    unlearn = verb("unlearn", "model", "take back learned documents", "a receipt per document")
    unlearn.add_argument("--id", action="append", default=[], help="a document's id; repeatable")
    _add_report(unlearn)
    _add_input(unlearn, "*")

    classify = verb("classify", "model", "print a verdict per document", "each verdict")
    _add_detail(classify)
    _add_user(classify)
    _add_input(classify, "+")

    _add_features(verb("features", "insight", "list the best features, or use only those", "them"))

    rules = verb("rules", "insight", "load or show handwritten rules", "them")
    source = rules.add_mutually_exclusive_group()
    source.add_argument("file", nargs="?", metavar="FILE", help="replace them with a TOML file's")
    source.add_argument("--clear", action="store_true", help="remove them")

    send = verb("send", "queueing", "queue documents to be classified, or learned")
    lesson = send.add_mutually_exclusive_group()
    _add_label(lesson, "have them learned under this label")
    lesson.add_argument("--learn", action="store_true", help="have them learned under their own")
    add_source(send)
    _add_detail(send)
    _add_input(send, "+")

    work = verb("work", "work", "run a worker on both queues")
    work.add_argument("--drain", action="store_true", help="exit once the queues are empty")
    work.add_argument("--processes", type=_count, default=1, metavar="N", help="run N workers")
    _add_switch(work, "--review", _REVIEW_HELP)
    _add_monitoring(work)

    results = verb("results", "queueing", "print the workers' verdicts so far", "each verdict")
    results.add_argument("--follow", action="store_true", help="then wait for more")

    dead = verb("dead", "queueing", "list or retry messages that failed", "each dead letter")
    dead.add_argument("letters", nargs="*", metavar="LETTER", help="these only, by first column")
    action = dead.add_mutually_exclusive_group()
    action.add_argument("--retry", action="store_true", help="queue them again")
    action.add_argument("--discard", action="store_true", help="delete them")

    serve = verb("serve", "serve", "answer as a spamd server, a milter, or an HTTP API with a page")
    _add_serving(serve)
    _add_monitoring(serve)

    verb("compile", "running", "compile the kernels now, as when building an image")

    tag = verb("filter", "filter", "copy a mail from standard input to output, with its verdict")
    _add_user(tag)
    _add_front(tag, "spamd", "ask this running server, which is much quicker")
    _add_switch(tag, "--shadow", _SHADOW_HELP)

    verb("stats", "stats", "print the counters, memory and queue lag", "them")
    add_upkeep(verb)

    evaluate = verb("evaluate", "evaluate", "measure accuracy on a scratch model", "the report")
    _add_evaluation(evaluate)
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
    if chosen is serve and all(getattr(arguments, front) is None for front in FRONTS):
        chosen.error(f"give one or more of {', '.join(f'--{front}' for front in FRONTS)}")
    if chosen in (classify, send):
        arguments.explain = arguments.top or USUAL_EXPLAINED * arguments.explain
    is_lesson = chosen is send and (arguments.learn or arguments.label)
    if is_lesson and (arguments.explain or arguments.perplexity):
        chosen.error("a lesson gets no verdict, so no --explain or --perplexity")
    if chosen is send and arguments.source and not is_lesson:
        chosen.error("--source goes with --learn or --label")
    if chosen is learn and arguments.source and arguments.user:
        chosen.error("a report's source is its user, so give --user or --source")
    if hasattr(arguments, "set"):
        try:
            arguments.set = merged(arguments.set)
        except ArgumentTypeError as error:
            chosen.error(str(error))
    return arguments


def config_of(arguments: Namespace) -> Config:
    """Return the settings: flags, then STREAMNB_* variables, then the file."""
    names: tuple[str, ...] = ("redis_url", "queue_url", "model", "data_dir")
    names += ("shadow", "allow_tell", "self_train", "reject_above", "quarantine_above")
    names += ("log_format", "log_level", "review")
    flags = {name: getattr(arguments, name, None) for name in names}
    return load_config(getattr(arguments, "config", None), **flags)


def _add_common(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("where the model is")
    for flag, value, meaning in (
        ("--redis-url", "URL", "the Redis to use (default: an embedded one)"),
        ("--queue-url", "URL", "RabbitMQ or Kafka, for the queues (default: that Redis)"),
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
        type=change,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="change a setting, as in alpha=0.5, stop_words=@FILE or priors=a:0.9,b:0.1; "
        "repeatable",
    )


def _add_label(parser: "ArgumentParser | _MutuallyExclusiveGroup", meaning: str) -> None:
    parser.add_argument("--label", type=_label, action="append", help=f"{meaning}; repeatable")


def _add_detail(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("more about each verdict")
    group.add_argument("--explain", action="store_true", help="the features that decided it")
    group.add_argument(
        "--top", type=_count, metavar="N", help=f"explain by N features, not {USUAL_EXPLAINED}"
    )
    group.add_argument("--perplexity", action="store_true", help="each class's, on the text")


def _add_user(parser: ArgumentParser) -> None:
    parser.add_argument("--user", metavar="NAME", help="add this user's personal corrections")


def _add_report(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--user", metavar="NAME", help="for this user alone, unless one of shared_teachers")
    add("--forwarded", action="store_true", help="take the mails attached to each mail instead")


def _add_serving(parser: ArgumentParser) -> None:
    _add_front(parser, "spamd", "answer spamc, Exim and Haraka on host:port or a socket path")
    _add_front(parser, "milter", "answer Postfix there")
    _add_front(parser, "http", "serve the API and the review page there")
    add = parser.add_argument
    add("--processes", type=_count, metavar="N", help="default: one a core, up to 4")
    add("--socket-mode", type=_mode, default=0o660, metavar="MODE", help="a Unix socket's (660)")
    _add_switch(parser, "--allow-tell", "let spamd clients teach")
    _add_switch(parser, "--review", _REVIEW_HELP)
    _add_switch(parser, "--self-train", "learn from confident verdicts")
    _add_switch(parser, "--shadow", _SHADOW_HELP)
    for action in ("reject", "quarantine"):
        meaning = f"have the milter {action} spam from this score up; spam starts at 5"
        add(f"--{action}-above", type=float, metavar="POINTS", help=meaning)


def _add_monitoring(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("monitoring").add_argument
    usual = "localhost:9464"
    meaning = f"answer /metrics, /healthz and /readyz there (default: {usual})"
    add("--metrics", nargs="?", const=usual, metavar="ADDR", help=meaning)
    add("--log-format", choices=("text", "json"), help="default: text")
    add("--log-level", choices=("debug", "info", "warning", "error"), help="default: info")


def _add_front(parser: ArgumentParser, front: str, meaning: str) -> None:
    usual = FRONTS[front]
    meaning = f"{meaning} (default: {usual})"
    parser.add_argument(f"--{front}", nargs="?", const=usual, metavar="ADDR", help=meaning)


def _add_switch(parser: ArgumentParser, flag: str, meaning: str) -> None:
    """Add a flag that leaves its setting alone when it is not given."""
    parser.add_argument(flag, action="store_true", default=None, help=meaning)


def _add_features(parser: ArgumentParser) -> None:
    methods = ("mutual-information", "chi-squared")
    parser.add_argument("--method", choices=methods, default=methods[0], help="how to rank them")
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--top", type=_count, default=20, metavar="N", help="list N a class (20)")
    action.add_argument("--restrict", type=_count, metavar="K", help="score with the best K only")
    action.add_argument("--all", action="store_true", help="score with all of them again")


def _add_evaluation(parser: ArgumentParser) -> None:
    add = parser.add_mutually_exclusive_group().add_argument
    add("--test", metavar="PATH", help="learn first, and then classify this")
    add("--folds", type=_count, metavar="K", help="cross-validate over K folds")
    add = parser.add_argument
    add("--seed", type=int, default=0, metavar="N", help="deal the folds another way")
    add("--teach", choices=("all", "errors"), default="all", help="errors: unless right and sure")
    add("--rules", metavar="FILE", help="load these handwritten rules first")
    add("--best", type=_count, metavar="K", help="after training, use only the best K features")
    add("--beta", type=float, default=1.0, help="recall's weight in the F score (default: 1)")
    add("--positive", type=_label, metavar="LABEL", help="the class to flag (default: spam)")
    add("--false-positive-rate", type=_rate, metavar="RATE", help="find the threshold for this")
    add("--scores", metavar="FILE", help="write each verdict here, as JSON")
    add("--html", metavar="FILE", help="write a report with plots here")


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
    group.add_argument(
        "--number-columns",
        type=lambda names: [name.strip() for name in names.split(",") if name.strip()],
        action="extend",
        default=[],
        metavar="NAMES",
        help="the columns that hold numeric features, such as price,weight",
    )
    group.add_argument(
        "--decimal", choices=(".", ","), metavar="MARK", help="their decimal mark, if it is unclear"
    )


def _is_flag(word: str) -> bool:
    return word.startswith("-") and word != "-"


def _label(text: str) -> str:
    if not (label := text.strip()):
        raise ArgumentTypeError("a label cannot be blank")
    return label


def _rate(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise ArgumentTypeError(f"expected a rate such as 0.001 or 0.1%, not {text!a}") from None


def _mode(text: str) -> int:
    if not (0 < len(text.removeprefix("0")) <= 3 and set(text) <= set("01234567")):
        raise ArgumentTypeError(f"expected permissions such as 660, not {text!a}")
    return int(text, 8)


def _count(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise ArgumentTypeError(f"expected a whole number from 1 up, not {text!a}")
    return int(text)

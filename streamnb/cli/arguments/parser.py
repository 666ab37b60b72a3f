"""argparse, with flags that work before or after the verb, and rules between flags."""

from argparse import SUPPRESS, Action, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn


class Verb(ArgumentParser):
    """One verb's flags, which `load` adds only if the verb is chosen.

    Attributes:
        after_parsing: Steps that need all the flags. They may raise ArgumentTypeError.
        on_error: Is told of a usage error first, and may exit in its own way.
    """

    def __init__(self, load: Callable[[Verb], None], **options: Any) -> None:
        # Abbreviated, a misplaced --label would pass for --label-column.
        super().__init__(**options, allow_abbrev=False)
        self.after_parsing: list[Callable[[Namespace], None]] = []
        self.on_error: Callable[[str], None] | None = None
        self._load = load
        self.set_defaults(json=False)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self._load(self)
        _add_common(self)  # Only now, so that they end the verb's help.
        return super().parse_known_args(args, namespace)

    def refuse(self, condition: Callable[[Namespace], object], message: str) -> None:
        """Make it a usage error for the flags to meet a condition."""

        def check(arguments: Namespace) -> None:
            if condition(arguments):
                raise ArgumentTypeError(message)

        self.after_parsing.append(check)

    def finish(self, arguments: Namespace, left_over: list[str]) -> None:
        # argparse takes PATHs in one run only, but people write `learn a --label spam b`.
        if hasattr(arguments, "paths"):
            arguments.paths += [word for word in left_over if not _is_flag(word)]
            left_over = [word for word in left_over if _is_flag(word)]
        if left_over:
            self.error(f"unrecognized arguments: {' '.join(left_over)!a}")
        try:
            for step in self.after_parsing:
                step(arguments)
        except ArgumentTypeError as error:
            self.error(str(error))

    def error(self, message: str) -> NoReturn:
        if self.on_error:
            self.on_error(message)
        super().error(message)


class _Version(Action):
    """argparse's own would have every command look the version up, which is slow."""

    def __call__(self, parser: ArgumentParser, *_: Any) -> NoReturn:
        from importlib.metadata import version

        print(f"streamnb {version('streamnb')}")
        parser.exit()


def parse(
    argv: Sequence[str] | None, summaries: Mapping[str, str], load: Callable[[str, Verb], None]
) -> Namespace:
    """Parse a command line, given each verb's summary and a function that adds a verb's flags."""
    parser = ArgumentParser(
        prog="streamnb",
        description="A naive Bayes classifier that learns while it runs.",
        epilog="Start with `streamnb demo`. `streamnb VERB --help` describes a verb.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--version", action=_Version, nargs=0, default=SUPPRESS, help="print the version and exit"
    )
    _add_common(parser)
    verbs = parser.add_subparsers(
        dest="verb", required=True, title="verbs", metavar="VERB", parser_class=Verb
    )
    for name, summary in summaries.items():
        description = f"{summary[0].upper()}{summary[1:]}."
        verbs.add_parser(name, help=summary, description=description, load=partial(load, name))
    arguments, left_over = parser.parse_known_args(argv)
    verbs.choices[arguments.verb].finish(arguments, left_over)
    return arguments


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


def _is_flag(word: str) -> bool:
    return word.startswith("-") and word != "-"

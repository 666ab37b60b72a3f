"""argparse, with flags that work before or after the verb, and rules between flags."""

import sys
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from typing import Any, NoReturn


class Verb(ArgumentParser):
    """One verb's flags.

    Attributes:
        after_parsing: Steps that need all the flags. They may raise ArgumentTypeError.
        passes_mail: It is a step in delivery, where a slip in the recipe must not cost mail.
    """

    def __init__(self, **options: Any) -> None:
        # Abbreviated, a misplaced --label would pass for --label-column.
        super().__init__(**options, allow_abbrev=False)
        self.after_parsing: list[Callable[[Namespace], None]] = []
        self.passes_mail = False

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
        if self.passes_mail and not sys.stdin.isatty():
            from streamnb.cli.verbs.filter import pass_unchanged

            pass_unchanged()
            self.exit(0, f"streamnb: {message}. The mail passes unchanged.\n")
        super().error(message)


class CommandLine:
    def __init__(self) -> None:
        self._parser = ArgumentParser(
            prog="streamnb",
            description="A naive Bayes classifier that learns while it runs.",
            epilog="Start with `streamnb demo`. `streamnb VERB --help` describes a verb.",
            allow_abbrev=False,
        )
        _add_common(self._parser)
        self._verbs = self._parser.add_subparsers(
            dest="verb", required=True, title="verbs", metavar="VERB", parser_class=Verb
        )

    def verb(self, name: str, function: str, summary: str, json: str | None = None) -> Verb:
        """Add a verb.

        Args:
            function: What carries it out, as `module:name` in `streamnb.cli.verbs`.
            json: What its --json prints, if it has that flag.
        """
        description = f"{summary[0].upper()}{summary[1:]}."
        verb = self._verbs.add_parser(name, help=summary, description=description)
        verb.set_defaults(function=f"streamnb.cli.verbs.{function}", json=False)
        if json:
            verb.add_argument("--json", action="store_true", help=f"print {json} as JSON")
        return verb

    def parse(self, argv: Sequence[str] | None) -> Namespace:
        for verb in self._verbs.choices.values():
            _add_common(verb)  # Only now, so that they end each verb's help.
        arguments, left_over = self._parser.parse_known_args(argv)
        self._verbs.choices[arguments.verb].finish(arguments, left_over)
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

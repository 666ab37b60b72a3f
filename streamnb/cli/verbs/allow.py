"""The verb `allow`."""

from argparse import Namespace

from streamnb.cli import senders
from streamnb.cli.arguments.parser import Verb
from streamnb.cli.console import Console


def add_flags(verb: Verb) -> None:
    senders.add_flags(verb)
    meaning = "believe From alone, which anyone can forge"
    verb.add_argument("--unauthenticated", action="store_true", help=meaning)


def run(arguments: Namespace, console: Console) -> None:
    senders.edit_or_print(arguments, console, "allow", arguments.unauthenticated)

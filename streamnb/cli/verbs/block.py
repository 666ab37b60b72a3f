"""The verb `block`."""

from argparse import Namespace

from streamnb.cli.console import Console
from streamnb.cli.senders import add_flags as add_flags
from streamnb.cli.senders import edit_or_print


def run(arguments: Namespace, console: Console) -> None:
    edit_or_print(arguments, console, "block")

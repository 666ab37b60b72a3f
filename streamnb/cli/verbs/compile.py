"""The verb `compile`."""

from argparse import Namespace

from streamnb.cli.arguments.parser import Verb
from streamnb.cli.console import Console
from streamnb.processes.kernels import compile_kernels
from streamnb.values.errors import StreamnbError


def add_compile_flags(verb: Verb) -> None:
    """It has none of its own."""


def run_compile(arguments: Namespace, console: Console) -> None:
    if not compile_kernels():
        raise StreamnbError("Compiling was interrupted.")

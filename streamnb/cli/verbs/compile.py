"""The verb `compile`."""

from argparse import Namespace

from streamnb.cli.console import Console
from streamnb.processes.kernels import compile_kernels
from streamnb.values.errors import StreamnbError


def compile(arguments: Namespace, console: Console) -> None:
    if not compile_kernels():
        raise StreamnbError("Compiling was interrupted.")

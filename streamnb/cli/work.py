"""The verb `work`."""

import logging
from argparse import Namespace

from streamnb.cli.arguments import config_of
from streamnb.cli.console import Console
from streamnb.worker import run_workers


def work(arguments: Namespace, console: Console) -> None:
    logging.basicConfig(format="streamnb: %(message)s")
    run_workers(config_of(arguments), arguments.processes, arguments.drain)

"""The verbs' flags, a module for each group of verbs. Nothing here loads NumPy, Numba or redis."""

from argparse import Namespace
from collections.abc import Sequence

from streamnb.cli.arguments import learning, queueing, serving, trying, upkeep
from streamnb.cli.arguments.parser import CommandLine
from streamnb.values.config import Config, load_config


def parse(argv: Sequence[str] | None) -> Namespace:
    command = CommandLine()
    for group in (learning, queueing, serving, upkeep, trying):
        group.add_verbs(command)
    return command.parse(argv)


def config_of(arguments: Namespace) -> Config:
    """Return the settings. A flag with a setting's name beats STREAMNB_* variables and the file."""
    flags = {name: getattr(arguments, name, None) for name in Config.__struct_fields__}
    return load_config(getattr(arguments, "config", None), **flags)

"""The source that the ledger keeps with each lesson, for `undo --source`."""

import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from streamnb.values.limits import MAX_USER_CHARACTERS


def add_source(parser: ArgumentParser) -> None:
    meaning = "who or what teaches them, for `undo` (default: the full PATH)"
    parser.add_argument("--source", type=source_name, metavar="NAME", help=meaning)


def source_of(arguments: Namespace) -> str:
    """Return --source, or else the PATH, or the folder that several PATHs share."""
    paths = [os.path.abspath(path) for path in arguments.paths if path != "-"]
    return _storable(arguments.source or (os.path.commonpath(paths) if paths else "stdin"))


def source_name(text: str) -> str:
    # An unset shell variable must not stand for every lesson that has no source.
    if not 0 < len(text.strip()) <= MAX_USER_CHARACTERS:
        raise ArgumentTypeError(f"expected a name of 1 to {MAX_USER_CHARACTERS} characters")
    return _storable(text.strip())


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()

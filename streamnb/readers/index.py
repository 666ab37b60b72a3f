"""A corpus index: lines of `label relative/path`."""

import os
from collections.abc import Iterator

from streamnb.readers.blocks import Blocks
from streamnb.readers.lines import check_decoded, split_lines
from streamnb.readers.options import Options
from streamnb.readers.problems import problem
from streamnb.readers.rows import Labels
from streamnb.values.errors import InvalidDocument

Listed = tuple[str, tuple[str, ...] | None]
"""The path of a file to read, with its labels if an index gives them."""


def read_index(
    blocks: Blocks, folder: str, origin: str, options: Options, labels: Labels
) -> Iterator[Listed | InvalidDocument]:
    """Yield what each line lists. Paths are relative to `folder`."""
    prefix = os.path.join(folder, "")
    for number, line in split_lines(blocks, options.encoding):
        words = ["too long"] if line is None else line.split(None, 1)
        if not words or words[0].startswith("#"):
            continue
        try:
            if len(words) == 1 or len(words[1]) > 4096 or "\0" in words[1]:
                raise InvalidDocument("Expected a label and a path, such as `spam spam/1.eml`.")
            path = words[1].rstrip().replace("\\", "/")
            yield path if path[0] == "/" else prefix + path, labels.clean(check_decoded(words[0]))
        except InvalidDocument as error:
            yield problem(f"{origin}:{number}", error)

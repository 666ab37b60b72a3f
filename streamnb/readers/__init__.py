"""Turn files, folders, archives and pipes into a stream of Documents. See docs/files.md."""

from streamnb.readers.lines import WRONG_ENCODING
from streamnb.readers.options import FORMATS, NAMEABLE_COLUMNS, Options
from streamnb.readers.problems import Item
from streamnb.readers.reader import Reader

__all__ = ["FORMATS", "NAMEABLE_COLUMNS", "WRONG_ENCODING", "Item", "Options", "Reader"]

"""Turn files, folders, archives and pipes into a stream of Documents. See docs/files.md."""

from streamnb.readers.lines import NOT_TEXT, WRONG_ENCODING
from streamnb.readers.options import Options
from streamnb.readers.reader import Reader
from streamnb.readers.refusals import REFUSALS

__all__ = ["NOT_TEXT", "REFUSALS", "WRONG_ENCODING", "Options", "Reader"]

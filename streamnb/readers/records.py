"""Lines of a table as cells, in such a way that a stray quote never swallows other rows."""

import csv
from collections.abc import Callable, Iterator

from streamnb.readers.lines import Lines, check_decoded
from streamnb.readers.problems import TOO_LARGE
from streamnb.values import limits
from streamnb.values.errors import InvalidDocument

Record = tuple[int, list[str] | InvalidDocument]

_MAX_LINES_IN_A_ROW = 1_000_000
_MAX_READ_AGAIN = 4 * limits.MAX_DOCUMENT_BYTES

# The csv module has one limit for the whole process, of 128 KB by default.
csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_DOCUMENT_BYTES))


def split_line(line: str, delimiter: str) -> list[str]:
    """Return the cells of a line that stands alone, such as a header."""
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


class Records:
    """The rows of a table, each with the number of its first line.

    Args:
        quotes_are_text: Quotes in the file are, as a rule, part of the text. So it is with
            tab-separated corpora.
        is_row: Says if these cells, a line split at each delimiter, are a row in themselves.
    """

    def __init__(
        self,
        lines: Lines,
        delimiter: str,
        quotes_are_text: bool,
        is_row: Callable[[list[str]], bool],
    ) -> None:
        self._lines = lines
        self._delimiter = delimiter
        self._quotes_are_text = quotes_are_text
        self._is_row = is_row
        self._put_back: list[tuple[int, str | None]] = []
        self._read_again = 0

    def __iter__(self) -> Iterator[Record]:
        for entry in self._lines:
            while True:
                number, line = entry
                if line != "":
                    try:
                        yield number, self._cells(line)
                    except InvalidDocument as error:
                        yield number, error
                if not self._put_back:
                    break
                entry = self._put_back.pop()
                if self._read_again > _MAX_READ_AGAIN:
                    raise InvalidDocument(f"Too many stray quotes; stopped after line {number}.")

    def _cells(self, line: str | None) -> list[str]:
        if line is None:
            raise InvalidDocument(TOO_LARGE)
        if '"' not in line:
            return check_decoded(line).split(self._delimiter)
        taken: list[tuple[int, str | None]] = []
        cells = self._unquote(line, taken)
        plain = line.split(self._delimiter)
        if cells is not None and not self._misquoted(line, plain, taken):
            check_decoded("".join(cells))
            return cells
        self._put_back.extend(reversed(taken))
        # Counted by size, so that no pattern of quotes can make the work quadratic.
        self._read_again += sum(100 + len(other or "") for _, other in taken[1:])
        check_decoded(line)
        if self._delimiter == "\t" or (line.count('"') % 2 == 0 and self._is_row(plain)):
            return plain
        raise InvalidDocument(
            'A quoted cell is not closed. Put quotes around the cell, and write "" for " in it.'
        )

    def _unquote(self, line: str, taken: list[tuple[int, str | None]]) -> list[str] | None:
        """Parse a row as RFC 4180 has it, adding to `taken` any further lines that it needs."""
        lines = self._from(line, taken)
        # One column's delimiter is a line break, which csv refuses since Python 3.13.
        # No decoded text holds this surrogate.
        delimiter = self._delimiter.replace("\n", "\ud800")
        try:
            return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
        except csv.Error:
            return None

    def _from(self, line: str | None, taken: list[tuple[int, str | None]]) -> Iterator[str]:
        size = 0
        while line is not None and len(taken) < _MAX_LINES_IN_A_ROW:
            if (size := size + len(line)) > limits.MAX_DOCUMENT_BYTES:
                return
            yield line + "\n"
            entry = self._put_back.pop() if self._put_back else next(self._lines, None)
            if entry is None:
                return
            taken.append(entry)
            line = entry[1]

    def _misquoted(self, line: str, plain: list[str], taken: list[tuple[int, str | None]]) -> bool:
        """Say if what parses as quoting is more likely quotes in the text."""
        if not taken:
            return self._quotes_are_text and '""' not in line and self._is_row(plain)
        others = (other.split(self._delimiter) for _, other in taken if other)
        return self._is_row(plain) and all(map(self._is_row, others))

"""JSON Lines, and the JSON arrays that people give in their place."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import msgspec

from streamnb.readers.blocks import Blocks
from streamnb.readers.lines import Lines, check_decoded, split_lines
from streamnb.readers.options import Options
from streamnb.readers.problems import TOO_LARGE, Item, problem
from streamnb.readers.rows import Rows
from streamnb.values import limits
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument
from streamnb.values.nesting import shallow

_decode = msgspec.json.Decoder().decode


def read_json(blocks: Blocks, origin: str, rows: Rows, options: Options) -> Iterator[Item]:
    """Yield a Document for each object."""
    columns, is_first = rows.columns, True

    def document(given: Any, name: str) -> Document:
        nonlocal is_first
        if type(given) is not dict:
            raise InvalidDocument('Expected an object, such as {"text": "...", "label": "spam"}.')
        if is_first:
            columns.adopt(given, is_sparse=True)
            is_first = False
        row = columns.pick(columns.locate(tuple(given)), tuple(given.values()))
        return rows.from_object(row, name)

    lines = split_lines(blocks, options.encoding)
    first = next(((n, line) for n, line in lines if line is None or line.strip()), (0, ""))
    lines = chain([first], lines)
    start = (first[1] or "").strip()
    if start == "{" or start.startswith("["):
        whole = _parse(_join(lines))
        for number, row in enumerate(whole if isinstance(whole, list) else [whole], 1):
            try:
                yield document(row, f"{origin}#{number}")
            except InvalidDocument as error:
                yield problem(f"{origin}#{number}", error)
        return
    for number, line in lines:
        if line is None:
            yield problem(f"{origin}:{number}", TOO_LARGE)
        elif line and not line.isspace():
            name = f"{origin}:{number}"
            try:
                # Joining files leaves their byte-order marks in the middle.
                yield document(_parse(line.removeprefix("\ufeff")), name)
            except InvalidDocument as error:
                yield problem(name, error)


def _parse(text: str) -> Any:
    try:
        return _decode(shallow(check_decoded(text)))
    except msgspec.DecodeError as error:
        cause = str(error).removeprefix("JSON is malformed: ")
        cure = " Write null in place of NaN." if "NaN" in text else ""
        raise InvalidDocument(f"Not valid JSON: {cause}.{cure}") from None


def _join(lines: Lines) -> str:
    parts, size = [], 0
    for _, line in lines:
        if line is None or (size := size + len(line) + 1) > limits.MAX_DOCUMENT_BYTES:
            raise InvalidDocument(
                "Too large to read as one JSON value. Write an object a line, as `jq -c .[]` does."
            )
        if line:
            parts.append(line)
    return "\n".join(parts)

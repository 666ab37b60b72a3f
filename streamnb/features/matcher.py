"""Find which handwritten rules match each document."""

import re
from collections.abc import Sequence

import numpy as np

from streamnb.arrays.jit import Array
from streamnb.features.folded_patterns import FoldedPattern, FoldedText
from streamnb.features.pieces import HEADERS, HTML, TEXT, TITLE, Piece
from streamnb.features.workspace import visible_text
from streamnb.values.handwritten import HandRule


class Matcher:
    def __init__(self, rules: Sequence[HandRule]) -> None:
        self._patterns = [FoldedPattern(rule.pattern) for rule in rules]
        self._fields = [rule.field.lower() for rule in rules]

    def __call__(self, documents: list[list[Piece]]) -> Array:
        """Return whether each rule matches, by document and rule."""
        matches = np.zeros((len(documents), len(self._patterns)), np.bool_)
        for row, pieces in zip(matches, documents, strict=True):
            values = {field: _values(pieces, field) for field in set(self._fields)}
            for rule, (pattern, field) in enumerate(zip(self._patterns, self._fields, strict=True)):
                row[rule] = any(pattern.matches(value) for value in values[field])
        return matches


def readable_text(pieces: list[Piece]) -> bytes:
    """Return a document's title and all the text that a reader would see."""
    return b" ".join(
        visible_text(content) if kind == HTML else content
        for kind, content in pieces
        if kind in (TITLE, TEXT, HTML)
    )


def _values(pieces: list[Piece], field: str) -> list[FoldedText]:
    if field == "text":
        return [FoldedText(readable_text(pieces))]
    if field in ("subject", "title"):
        return [FoldedText(b" ".join(content for kind, content in pieces if kind == TITLE))]
    headers = b"".join(content for kind, content in pieces if kind == HEADERS)
    values = re.findall(rb"(?im)^%b:(.*(?:\n[ \t].*)*)" % re.escape(field.encode()), headers)
    return [FoldedText(value[:1000]) for value in values[:30]]

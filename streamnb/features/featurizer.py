"""Documents to features, a batch at a time."""

from collections.abc import Sequence
from copy import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from streamnb.arrays import strings
from streamnb.arrays.bags import Features, Words, collect
from streamnb.arrays.jit import Array
from streamnb.arrays.segments import Segments
from streamnb.arrays.strings import Strings
from streamnb.features.buffer import new_buffer
from streamnb.features.domains import new_hosts
from streamnb.features.folding import new_fold_buffer
from streamnb.features.html import MAX_HTML_BYTES, new_page, visible_text
from streamnb.features.mail import locate, parse_mail, with_plain_line_ends
from streamnb.features.pieces import (
    FEATURE,
    RESTART,
    TEXT,
    TITLE,
    Piece,
    Pieces,
    weighted,
    write_pieces,
)
from streamnb.features.rewriter import Rewriter
from streamnb.features.stop_words import ENGLISH
from streamnb.features.style import Style, style_of
from streamnb.features.tokenizer import new_line
from streamnb.values.fields import Composite, Content
from streamnb.values.settings import Settings

_BUFFER_SIZE = 4 * 1024 * 1024
_PASSAGE_REACH = 100_000  # Words.


class ParsedDocuments(NamedTuple):
    """Documents in pieces, and the places of any mail of which nothing could be read."""

    kinds: Sequence[int]
    contents: list[bytes]
    bounds: Sequence[int]
    undecodable: list[int]

    def by_document(self) -> list[list[Piece]]:
        pieces = list(zip(self.kinds, self.contents, strict=True))
        return [pieces[start:stop] for start, stop in pairwise(self.bounds)]


class Featurizer:
    """Reads features as a model's settings say. It reuses its buffers, so it serves one thread."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._style = style_of(settings)
        # Far more than any budget of words needs, and it spares copying a huge part.
        self._most_characters = (
            max(MAX_HTML_BYTES, 200 * settings.max_words) if settings.max_words else None
        )
        self._style_in_blocks = replace(self._style, reach=_PASSAGE_REACH)
        folding, page = new_fold_buffer(), new_page()
        self._workspace = (
            new_line(),
            folding,
            page,
            new_hosts(folding.characters, settings.provenance),
        )
        self.visible_text = partial(visible_text, page=page)
        self._buffer = new_buffer(_BUFFER_SIZE)
        self._rewriter = Rewriter(settings, self.visible_text)
        self._stop_hashes = self._hash_stop_words() if settings.stop_words else None

    def __call__(
        self, contents: Sequence[Content | Composite], titles: Sequence[str] = ()
    ) -> Features:
        """Return the documents' features, which are good only until the next call."""
        return self.features(self.parse(contents, titles))

    def parse(self, contents: Sequence[Any], titles: Sequence[str] = ()) -> ParsedDocuments:
        types = set(map(type, contents))
        if types == {str} and not (self._style.mail or any(titles)):
            # Short texts take about a microsecond each, which leaves no time for the loop below.
            texts = [text.encode("utf-8", "replace") for text in contents]
            kinds_and_bounds: Any = np.zeros(len(texts), np.int64), np.arange(len(texts) + 1)
            return ParsedDocuments(kinds_and_bounds[0], texts, kinds_and_bounds[1], [])

        is_mail, most = self._style.mail, self._most_characters
        composites = {}
        if Composite in types:
            composites = {n: each for n, each in enumerate(contents) if type(each) is Composite}
            # As an empty mail, it would count as one that could not be read.
            contents = [(c.content or {}) if type(c) is Composite else c for c in contents]
        if is_mail and types != {bytes}:
            contents = [_encode(each) if isinstance(each, str) else each for each in contents]
        contents = [
            with_plain_line_ends(each) if isinstance(each, bytes) else each for each in contents
        ]
        headers = locate([each for each in contents if isinstance(each, bytes)])
        kinds: list[int] = []
        pieces: list[bytes] = []
        bounds, undecodable = [0], []
        for place, content in enumerate(contents):
            if titles and titles[place]:
                kinds.append(TITLE)
                pieces.append(_encode(titles[place]))
            if isinstance(content, bytes):
                if not parse_mail(content, next(headers), is_mail, most, kinds, pieces):
                    undecodable.append(place)
            elif isinstance(content, str):
                kinds.append(TEXT)
                pieces.append(_encode(content))
            else:
                kinds += (weighted(FEATURE, int(count)) for count in content.values() if count)
                pieces += (_encode(name) for name, count in content.items() if count)
            if place in composites:
                _add_fields(composites[place], kinds, pieces)
            bounds.append(len(kinds))
        return ParsedDocuments(kinds, pieces, bounds, undecodable)

    def features(self, parsed: ParsedDocuments) -> Features:
        features, _, bounds = self._in_segments(parsed, self._style)
        return Features(features.names, features.weights, features.bounds.take(bounds))

    def segments(self, parsed: ParsedDocuments) -> tuple[Words, Segments]:
        """Read far past the budget of words, in blocks. Features count by presence."""
        features, kinds, bounds = self._in_segments(parsed, self._style_in_blocks)
        words, bags = collect(features, presence=True)
        return words, Segments(bags, kinds.copy(), bounds)

    def _in_segments(self, parsed: ParsedDocuments, style: Style) -> tuple[Features, Array, Array]:
        if self._rewriter.is_needed:
            documents = [list(self._rewriter(pieces)) for pieces in parsed.by_document()]
            kinds = [kind for pieces in documents for kind, _ in pieces]
            contents = [content for pieces in documents for _, content in pieces]
            parsed = ParsedDocuments(
                kinds, contents, np.cumsum([0, *map(len, documents)]).tolist(), []
            )
        found = self._write(parsed, style)
        if self._stop_hashes is None:
            return found
        return found[0].only(~np.isin(found[0].names.hashes(), self._stop_hashes)), *found[1:]

    def _write(self, parsed: ParsedDocuments, style: Style) -> tuple[Features, Array, Array]:
        """Return each segment's features, the segments' kinds, and the documents' bounds."""
        contents = strings.from_list(parsed.contents)
        pieces = Pieces(
            contents, np.asarray(parsed.kinds, np.int64), np.asarray(parsed.bounds, np.int64)
        )
        bounds = np.zeros(len(parsed.bounds), np.int64)
        buffer = self._buffer
        while not write_pieces(pieces, style, *self._workspace, buffer, bounds):
            buffer = new_buffer(max(2 * len(buffer.data), len(contents.data)))
            # The kernel unwraps links and blanks encoded lines where they stand.
            pieces = pieces._replace(contents=strings.from_list(parsed.contents))
        segments = buffer.segment_bounds[: bounds[-1] + 1]
        size = segments[-1]
        names = Strings(buffer.data, buffer.bounds[: size + 1])
        return (
            Features(names, buffer.weights[:size], segments),
            buffer.segment_kinds[: bounds[-1]],
            bounds,
        )

    def _hash_stop_words(self) -> Any:
        words = set(self.settings.stop_words)
        words = (words - {"english"}) | ENGLISH if "english" in words else words
        # As titles, so that they are folded as any word is, and their title forms come too.
        titles = ParsedDocuments(
            [TITLE] * len(words), list(map(_encode, words)), range(len(words) + 1), []
        )
        names = self._write(titles, self._style)[0].names.to_list()
        return strings.from_list(
            [name for name in names if not name.startswith((b"digits:", b"gram:"))]
        ).hashes()


def _add_fields(composite: Composite, kinds: list[int], pieces: list[bytes]) -> None:
    for text in composite.texts:
        # Each has the whole budget of words and its own opening, so none can crowd out another.
        kinds += RESTART, TEXT
        pieces += b"", _encode(text)
    kinds += [FEATURE] * len(composite.categories)
    pieces += map(_encode, composite.categories)


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")

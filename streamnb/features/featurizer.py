"""Documents to features, a batch at a time."""

from collections.abc import Sequence
from copy import replace
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from streamnb.arrays import strings
from streamnb.arrays.bags import Features
from streamnb.arrays.jit import Array
from streamnb.arrays.strings import Strings
from streamnb.features.buffer import WRITTEN
from streamnb.features.html import MAX_HTML_BYTES
from streamnb.features.mail import parse_mail
from streamnb.features.mime import whole_mail
from streamnb.features.pieces import (
    FEATURE,
    RESTART,
    TEXT,
    TITLE,
    Piece,
    weighted,
    write_pieces,
)
from streamnb.features.recipe import Recipe, recipe_of
from streamnb.features.rewriter import Rewriter
from streamnb.features.stop_words import ENGLISH
from streamnb.features.workspace import Workspace, this_thread
from streamnb.values.fields import Composite, Content
from streamnb.values.settings import Settings

_NO_HASHES = np.zeros(0, np.int64)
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
    """Reads features as a model's settings say.

    They last until the thread next reads any, since it has one workspace for all.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._recipe = recipe_of(settings)
        # Far more than any budget of words needs, and it spares copying a huge part.
        self._most_characters = (
            max(MAX_HTML_BYTES, 200 * settings.max_words) if settings.max_words else None
        )
        self._recipe_in_blocks = replace(self._recipe, reach=_PASSAGE_REACH)
        self._rewriter = Rewriter(settings)
        self.stop_hashes = self._hash_stop_words() if settings.stop_words else _NO_HASHES

    def __call__(
        self, contents: Sequence[Content | Composite], titles: Sequence[str] = ()
    ) -> Features:
        return self.features(self.parse(contents, titles))

    def parse(self, contents: Sequence[Any], titles: Sequence[str] = ()) -> ParsedDocuments:
        is_mail, most = self._recipe.mail, self._most_characters
        if not (is_mail or any(titles)) and set(map(type, contents)) == {str}:
            # Short texts take about a microsecond each, which leaves no time for the loop below.
            texts = [text.encode("utf-8", "replace") for text in contents]
            return ParsedDocuments([TEXT] * len(texts), texts, range(len(texts) + 1), [])
        kinds: list[int] = []
        pieces: list[bytes] = []
        bounds, undecodable = [0], []
        for place, given in enumerate(contents):
            if titles and titles[place]:
                kinds.append(TITLE)
                pieces.append(_encode(titles[place]))
            # As an empty mail, a composite's content would count as one that could not be read.
            content = (given.content or {}) if type(given) is Composite else given
            if is_mail and isinstance(content, str):
                content = _encode(content)
            if isinstance(content, bytes):
                if not parse_mail(whole_mail(content), is_mail, most, kinds, pieces):
                    undecodable.append(place)
            elif isinstance(content, str):
                kinds.append(TEXT)
                pieces.append(_encode(content))
            else:
                kinds += (weighted(FEATURE, int(count)) for count in content.values() if count)
                pieces += (_encode(name) for name, count in content.items() if count)
            if type(given) is Composite:
                _add_fields(given, kinds, pieces)
            bounds.append(len(kinds))
        return ParsedDocuments(kinds, pieces, bounds, undecodable)

    def features(self, parsed: ParsedDocuments) -> Features:
        return self.by_document(self.write(parsed, in_blocks=False), len(parsed.bounds) - 1)

    def write(self, parsed: ParsedDocuments, in_blocks: bool) -> Workspace:
        """Write features, stop words too. `in_blocks` reads far past the budget, for passages."""
        if self._rewriter.is_needed:
            documents = [list(self._rewriter(pieces)) for pieces in parsed.by_document()]
            kinds = [kind for pieces in documents for kind, _ in pieces]
            contents = [content for pieces in documents for _, content in pieces]
            parsed = ParsedDocuments(kinds, contents, [0, *accumulate(map(len, documents))], [])
        return _written(parsed, self._recipe_in_blocks if in_blocks else self._recipe)

    def write_one(self, content: str | bytes, in_blocks: bool) -> Workspace | None:
        """Parse and write one text or mail. None if it is a mail of which nothing can be read."""
        recipe = self._recipe
        if type(content) is str and not (recipe.mail or self._rewriter.is_needed):
            work = this_thread.workspace(False).load_one(TEXT, content.encode("utf-8", "replace"))
            if write_pieces(work, recipe, 1):
                return work
        parsed = self.parse((content,))
        return None if parsed.undecodable else self.write(parsed, in_blocks)

    def by_segment(self, work: Workspace, documents: int) -> Features:
        """Return the features that were written, with a segment in place of each document."""
        buffer = work.buffer
        bounds = buffer.segment_bounds[: work.first_segments[documents] + 1]
        names = Strings(buffer.data, buffer.bounds[: bounds[-1] + 1])
        features = Features(names, buffer.weights[: bounds[-1]], bounds)
        if not self.settings.stop_words:
            return features
        return features.only(~np.isin(names.hashes().view(np.int64), self.stop_hashes))

    def by_document(self, work: Workspace, documents: int) -> Features:
        names, weights, bounds = self.by_segment(work, documents)
        return Features(names, weights, bounds.take(work.first_segments[: documents + 1]))

    def _hash_stop_words(self) -> Array:
        """Return them sorted, as signed numbers."""
        words = set(self.settings.stop_words)
        words = (words - {"english"}) | ENGLISH if "english" in words else words
        # As titles, so that they are folded as any word is, and their title forms come too.
        titles = ParsedDocuments(
            [TITLE] * len(words), list(map(_encode, words)), range(len(words) + 1), []
        )
        buffer = _written(titles, self._recipe).buffer
        names = Strings(buffer.data, buffer.bounds[: buffer.state[WRITTEN] + 1]).to_list()
        kept = [name for name in names if not name.startswith((b"digits:", b"gram:"))]
        return np.sort(strings.from_list(kept).hashes().view(np.int64))


def _written(parsed: ParsedDocuments, recipe: Recipe) -> Workspace:
    kinds, contents, bounds, _ = parsed
    work = this_thread.workspace(recipe.provenance).load(kinds, contents, bounds)
    while not write_pieces(work, recipe, len(bounds) - 1):
        # The kernel unwraps links and blanks encoded lines where they stand, so load them anew.
        work = work.with_larger_buffer().load(kinds, contents, bounds)
    return work


def _add_fields(composite: Composite, kinds: list[int], pieces: list[bytes]) -> None:
    for text in composite.texts:
        # Each has the whole budget of words and its own opening, so none can crowd out another.
        kinds += RESTART, TEXT
        pieces += b"", _encode(text)
    kinds += [FEATURE] * len(composite.categories)
    pieces += map(_encode, composite.categories)


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")

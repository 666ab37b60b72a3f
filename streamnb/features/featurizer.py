"""Documents to features, a batch at a time."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from streamnb.arrays import strings
from streamnb.arrays.bags import Features
from streamnb.arrays.strings import Strings
from streamnb.features import sheet as sheets
from streamnb.features.folding import new_folder
from streamnb.features.html import MAX_HTML_BYTES, new_page, visible_text
from streamnb.features.mime import cut_mail, locate
from streamnb.features.pieces import FEATURE, TEXT, TITLE, Piece, Pieces, weighted, write_pieces
from streamnb.features.rewriting import Rewriter
from streamnb.features.splitting import new_line
from streamnb.features.stop_words import ENGLISH
from streamnb.features.style import style_of
from streamnb.values.document import Content
from streamnb.values.settings import Settings

_SHEET_SIZE = 4 * 1024 * 1024


class Cut(NamedTuple):
    """A batch in pieces, and the places of any mail that could not be decoded."""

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
        self._room = new_line(), new_folder(), (page := new_page())
        self.visible_text = partial(visible_text, page=page)
        self._sheet = sheets.new_sheet(_SHEET_SIZE)
        self._rewriter = Rewriter(settings, self.visible_text)
        self._stop_hashes = self._hash_stop_words() if settings.stop_words else None

    def __call__(self, contents: Sequence[Content], titles: Sequence[str] = ()) -> Features:
        """Return the documents' features, which are good only until the next call."""
        return self.features(self.cut(contents, titles))

    def cut(self, contents: Sequence[Any], titles: Sequence[str] = ()) -> Cut:
        types = set(map(type, contents))
        if types == {str} and not (self._style.mail or any(titles)):
            # Short texts take about a microsecond each, which leaves no time for the loop below.
            texts = [text.encode("utf-8", "replace") for text in contents]
            kinds_and_bounds: Any = np.zeros(len(texts), np.int64), np.arange(len(texts) + 1)
            return Cut(kinds_and_bounds[0], texts, kinds_and_bounds[1], [])

        is_mail, most = self._style.mail, self._most_characters
        if is_mail and types != {bytes}:
            contents = [_encode(each) if isinstance(each, str) else each for each in contents]
        headers = locate([each for each in contents if isinstance(each, bytes)])
        kinds: list[int] = []
        pieces: list[bytes] = []
        bounds, undecodable = [0], []
        for place, content in enumerate(contents):
            if titles and titles[place]:
                kinds.append(TITLE)
                pieces.append(_encode(titles[place]))
            if isinstance(content, bytes):
                if not cut_mail(content, next(headers), is_mail, most, kinds, pieces):
                    undecodable.append(place)
            elif isinstance(content, str):
                kinds.append(TEXT)
                pieces.append(_encode(content))
            else:
                kinds += (weighted(FEATURE, int(count)) for count in content.values() if count)
                pieces += (_encode(name) for name, count in content.items() if count)
            bounds.append(len(kinds))
        return Cut(kinds, pieces, bounds, undecodable)

    def features(self, cut: Cut) -> Features:
        if self._rewriter.is_needed:
            documents = [list(self._rewriter(pieces)) for pieces in cut.by_document()]
            kinds = [kind for pieces in documents for kind, _ in pieces]
            contents = [content for pieces in documents for _, content in pieces]
            cut = Cut(kinds, contents, np.cumsum([0, *map(len, documents)]).tolist(), [])
        features = self._write(cut)
        if self._stop_hashes is None:
            return features
        return features.only(~np.isin(features.names.hashes(), self._stop_hashes))

    def _write(self, cut: Cut) -> Features:
        contents = strings.from_list(cut.contents)
        pieces = Pieces(contents, np.asarray(cut.kinds, np.int64), np.asarray(cut.bounds, np.int64))
        bounds = np.zeros(len(cut.bounds), np.int64)
        sheet = self._sheet
        while not write_pieces(pieces, self._style, *self._room, sheet, bounds):
            sheet = sheets.new_sheet(max(2 * len(sheet.data), len(contents.data)))
        size = bounds[-1]
        return Features(Strings(sheet.data, sheet.bounds[: size + 1]), sheet.weights[:size], bounds)

    def _hash_stop_words(self) -> Any:
        words = set(self.settings.stop_words)
        words = (words - {"english"}) | ENGLISH if "english" in words else words
        # As titles, so that they are folded as any word is, and their title forms come too.
        titles = Cut([TITLE] * len(words), list(map(_encode, words)), range(len(words) + 1), [])
        names = self._write(titles).names.to_list()
        return strings.from_list(
            [name for name in names if not name.startswith(b"digits:")]
        ).hashes()


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")

"""Documents to features, a batch at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamnb.arrays import strings
from streamnb.arrays.bags import Features
from streamnb.arrays.jit import Array
from streamnb.arrays.strings import Strings
from streamnb.features import sheet as sheets
from streamnb.features.folding import new_folder
from streamnb.features.html import new_page
from streamnb.features.mime import cut_mails
from streamnb.features.pieces import FEATURE, MAX_HTML_BYTES, TEXT, TITLE, Pieces, write_pieces
from streamnb.features.splitting import new_line
from streamnb.features.style import style_of
from streamnb.values.document import Content
from streamnb.values.settings import Settings

_SHEET_SIZE = 4 * 1024 * 1024


class Featurizer:
    """Reads features as a model's settings say. It reuses its buffers, so it serves one thread."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._style = style_of(settings)
        self._room = new_line(), new_folder(), new_page(MAX_HTML_BYTES)
        self._sheet = sheets.new_sheet(_SHEET_SIZE)

    def __call__(
        self, contents: Sequence[Content], titles: Sequence[str] = ()
    ) -> tuple[Features, list[int]]:
        """Return the documents' features, and the places of any mail that could not be decoded.

        The features are good only until the next call.
        """
        pieces, undecodable = self._cut(contents, titles)
        bounds = np.zeros(len(contents) + 1, np.int64)
        sheet = self._sheet
        while True:
            sheet.state.fill(0)
            write_pieces(pieces, self._style, *self._room, sheet, bounds)
            if not sheet.state[sheets.OVERFLOWED]:
                break
            sheet = sheets.new_sheet(max(2 * len(sheet.data), len(pieces.contents.data)))
        size = bounds[-1]
        names = Strings(sheet.data, sheet.bounds[: size + 1])
        return Features(names, sheet.weights[:size], bounds), undecodable

    def _cut(self, contents: Sequence[Any], titles: Sequence[str]) -> tuple[Pieces, list[int]]:
        if not (self._style.mail or any(titles)) and set(map(type, contents)) == {str}:
            # Short texts take about a microsecond each, which leaves no time for the loop below.
            texts = strings.from_list([text.encode("utf-8", "replace") for text in contents])
            return Pieces(
                texts, np.zeros(len(contents), np.int32), np.arange(len(contents) + 1)
            ), []

        if self._style.mail:
            contents = [_encode(each) if isinstance(each, str) else each for each in contents]
        mails = cut_mails([each for each in contents if isinstance(each, bytes)], self._style.mail)
        kinds: list[int] = []
        pieces: list[bytes] = []
        bounds, undecodable = [0], []
        for place, content in enumerate(contents):
            if titles and titles[place]:
                kinds.append(TITLE)
                pieces.append(_encode(titles[place]))
            if isinstance(content, bytes):
                mail_kinds, mail_pieces, decoded = next(mails)
                kinds += mail_kinds
                pieces += mail_pieces
                if not decoded:
                    undecodable.append(place)
            elif isinstance(content, str):
                kinds.append(TEXT)
                pieces.append(_encode(content))
            else:
                kinds += (FEATURE + int(count) - 1 for count in content.values() if count)
                pieces += (_encode(name) for name, count in content.items() if count)
            bounds.append(len(kinds))
        kinds_array: Array = np.array(kinds, np.int32)
        return Pieces(strings.from_list(pieces), kinds_array, np.array(bounds)), undecodable


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")

"""The settings that rewrite a document's pieces: collapsing patterns, and upweighting titles."""

import re
from collections.abc import Iterator
from typing import Any

from streamnb.features.patterns import compile_pattern
from streamnb.features.pieces import FEATURE, HTML, MARKUP, TEXT, TITLE, Piece, weighted
from streamnb.features.stop_words import ENGLISH
from streamnb.features.workspace import visible_text
from streamnb.values.errors import InvalidSettings
from streamnb.values.settings import Settings

_ELEMENT = (
    "(?:A[glrsu]|B[aeir]?|C[adlorsu]?|Fe?|G[ae]|H[eg]?|I|K|Li|M[gno]|N[aei]?|O|P[bdt]?|S[beinr]?"
    "|Ti|U|W|Zn)"
)
# In order of precedence. Each makes the one feature `pattern:NAME`.
_BUILT_IN = {
    "urls": r"(?i:\b(?:(?:https?|ftp)://|www\.)[^\s<>\"]+)",
    "emails": r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
    # Formulas such as H2SO4, and systematic names such as 2,4-dinitrophenol.
    "chemicals": (
        rf"\b(?:{_ELEMENT}+[1-9]\d?(?:{_ELEMENT}\d?\d?)+|{_ELEMENT}{{2,}}[1-9]\d?)\b"
        r"|\b\d+(?:,\d+)*-[\w,()-]*(?:ane|ene|yne|ol|al|one|ate|ide|ine|yl|ic)\b"
    ),
    "part_numbers": r"\b(?:[A-Za-z]+[-/]?\d{2,}|\d+[-/]?[A-Za-z]+[-/]?\d)(?:[-/]?[A-Za-z\d]+)*\b",
    "numbers": r"\b\d+(?:[.,]\d+)*\b",
}
# Finding every match can take time quadratic in the text, so patterns see short stretches of it.
_STRETCH = re.compile(rb"(?s).{1,2000}(?:\s|\Z)|.{1,2000}")
_SENTENCE_END = re.compile(rb"(?<=[.!?])\s+|\n[ \t\r]*\n")
_MOST_BYTES_A_WORD = 200


class Rewriter:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        built_in = {name: each for name, each in _BUILT_IN.items() if name in settings.collapse}
        self._features: dict[int, bytes] = {}  # By the number of the pattern's group.
        alternatives, groups = [], 0
        for name, pattern in (settings.patterns | built_in).items():
            compiled = compile_pattern(pattern)
            if compiled.fullmatch(b""):
                raise InvalidSettings(f"The pattern {name!r} matches the empty text.")
            self._features[groups + 1] = f"pattern:{name}".encode()
            groups += 1 + compiled.groups
            alternatives.append(f"({pattern})")
        self._pattern: Any = compile_pattern("|".join(alternatives)) if alternatives else None
        self.is_needed = (
            bool(alternatives) or settings.title_weight * settings.title_sentence_weight > 1
        )

    def __call__(self, pieces: list[Piece]) -> Iterator[Piece]:
        """Rewrite one document's pieces."""
        title = b" ".join(content for kind, content in pieces if kind == TITLE)
        most = self._settings.max_words * _MOST_BYTES_A_WORD or None
        for kind, content in pieces:
            if kind == HTML:
                yield MARKUP, content
                kind, content = TEXT, visible_text(content)
            if kind == TITLE:
                yield from self._collapsed(TITLE, content[:most], self._settings.title_weight)
            elif kind == TEXT:
                for text, weight in self._sentences(content[:most], title):
                    yield from self._collapsed(TEXT, text, weight)
            else:
                yield kind, content

    def _sentences(self, text: bytes, title: bytes) -> Iterator[tuple[bytes, int]]:
        weight = self._settings.title_sentence_weight
        telling = _words(title) - ENGLISH if weight > 1 else None
        if not telling:
            yield text, 1
            return
        for sentence in _SENTENCE_END.split(text):
            yield sentence, 1 if telling.isdisjoint(_words(sentence)) else weight

    def _collapsed(self, kind: int, text: bytes, weight: int) -> Iterator[Piece]:
        done = 0
        for stretch in _STRETCH.finditer(text) if self._pattern else ():
            for match in self._pattern.finditer(stretch[0]):
                group = next(group for group in self._features if match.start(group) >= 0)
                yield weighted(kind, weight), text[done : stretch.start() + match.start()]
                yield weighted(FEATURE, weight), self._features[group]
                done = stretch.start() + match.end()
        yield weighted(kind, weight), text[done:]


def _words(text: bytes) -> set[str]:
    return set(re.findall(r"\w+", text.decode(errors="replace").lower()))

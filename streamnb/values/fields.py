"""A document's named texts and categories, in the one form that every interface must agree on."""

import re
import unicodedata
from collections.abc import Mapping
from numbers import Number
from typing import Any, NamedTuple

from streamnb.values import limits
from streamnb.values.errors import InvalidDocument

Content = bytes | str | Mapping[str, int]
"""Raw mail, plain text, or ready-made feature counts."""
Category = str | int | float | bool | None

POINT_ZERO = re.compile(r"^(-?\d+)\.0+$")
"""Spreadsheets and pandas write 1 as 1.0 once its column has a gap."""

# Not `na` or `none`, which are as often a region and a plan.
_NO_CATEGORY = re.compile(r"|nan|null|#?n/a|<na>|\\n|#(?:value|ref|null|num|div/0)!|#name\?")
# Normalizing sorts each run of combining marks, in time that grows with the square of its length.
_PILED_MARKS = re.compile(r"[^\w\0-\x7f]{100}")


class Composite(NamedTuple):
    """Content with further texts or with categories.

    Attributes:
        texts: Shortest first. Their names and their order as given decide nothing.
        categories: Features such as `plan=pro`, sorted.
    """

    content: Content
    texts: tuple[str, ...]
    categories: tuple[str, ...]

    def packed_fields(self) -> bytes:
        """Return what the fields add to an identity. Identities are stored, so never change it."""
        parts = [each.encode(errors="replace") for each in (*self.texts, "", *self.categories)]
        return b"\xfd" + b"".join(b"%d:%b" % (len(part), part) for part in parts)


def compose(
    content: Content, texts: Mapping[str, Any] | None, categories: Mapping[str, Category] | None
) -> Content | Composite:
    """Join content and fields. Blank ones count for nothing, and a lone text is a plain text."""
    given = [text for text in (texts or {}).values() if isinstance(text, str)]
    filled = list(filter(None, map(tidy, given)))
    if filled and isinstance(content, str):
        filled = list(filter(None, (tidy(content), *filled)))
        content = filled.pop() if len(filled) == 1 else ""
    features = {f"{_spelled(name)}={value}" for name, value in plain_categories(categories).items()}
    if not (filled or features):
        return content
    filled.sort(key=lambda text: (len(text), text))
    return Composite(content, tuple(filled), tuple(sorted(features)))


def plain_categories(categories: Mapping[str, Category] | None) -> dict[str, str]:
    """Return the categories that have a value, with one spelling for 3, "3" and 3.0."""
    plain = {}
    for name, given in (categories or {}).items():
        value = native(given)
        if not isinstance(value, str | Number | None):
            raise InvalidDocument(
                f"The category {name!r} must be text, a number, true or false, "
                f"not {type(given).__name__}."
            )
        most = limits.MAX_CATEGORY_CHARACTERS
        text = "" if value is None else str(value).strip()
        if len(text) < most:  # A longer one is refused anyway, and may be slow to normalize.
            text = POINT_ZERO.sub(r"\1", _spelled(text))
        if len(_spelled(name)) + len(text) >= most:
            raise InvalidDocument(
                f"{name!r} is too long for a category, whose name and value must have under "
                f"{most} characters. Give it as a text."
            )
        if not _NO_CATEGORY.fullmatch(text):
            plain[name] = text
    return plain


def native(value: Any) -> Any:
    """Return a value of NumPy or pandas as Python's own, and None for their missing values."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    is_nan = isinstance(value, float) and value != value
    return None if is_nan or type(value).__name__ in ("NAType", "NaTType") else value


def tidy(text: str) -> str:
    """Undo what saving in another form or on another system does, so that a text stays the same."""
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    if not (unicodedata.is_normalized("NFC", text) or _PILED_MARKS.search(text)):
        text = unicodedata.normalize("NFC", text)
    return text.strip()


def _spelled(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(unicodedata.normalize("NFKC", folded).split())

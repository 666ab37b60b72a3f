"""Labels as rows give them: in any spelling, missing, or several in one cell."""

import ast
import re
import unicodedata
import warnings
from collections.abc import Iterable
from functools import lru_cache

from streamnb.readers.columns import fold
from streamnb.values import limits
from streamnb.values.errors import InvalidDocument
from streamnb.values.fields import POINT_ZERO

CLOSERS = ("]", ")", "}")

# What pandas, R, databases and spreadsheets write for no value. `none` is a usual name for a class.
_MISSING = re.compile(
    r"None|NaT|\\N|(?i:#?n/?a|<na>|-?nan|np\.nan|null|\(null\)|#nv|#(?:value|ref|null)!|#name\?)"
)

# Lists, as people type them and as Python, NumPy, R and SQL print them.
_BETWEEN_LABELS = re.compile(r"[,;|\n]")
_ARRAY = re.compile(r"(?s)(?:np\.|numpy\.)?(?:array|list|tensor)\((\[.*\])(?:,[^\[\])]*+)?\)")
_BRACKETS = re.compile(r"(?s)\[(.*)\]|\{(.*)\}|c?\((.*)\)|set\(()\)|character\(0()\)")
_QUOTED = r"""[ub]?(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")"""
_PLAIN = r"-?\d++(?:\.\d*+)?|nan|None|null|NULL|NA|<NA>|True|False|\.\.\."
# NumPy 2 prints the items of a Python list as `np.str_('a')`.
_ITEM = re.compile(rf"\s*+(np\.\w++\()?({_QUOTED}|{_PLAIN})(?(1)\))(?:\s*+,|\s|\Z)\s*+")


class LabelCleaner:
    """Gives all spellings of a label the first one met, so that `Spam ` and `spam` are one.

    Args:
        kept: Labels that are classes, though they look like missing values.

    Attributes:
        in_lists: Whether any row has given its labels as a list.
        missing: The labels that were taken for missing values.
    """

    def __init__(self, kept: Iterable[str] = ()) -> None:
        self.in_lists = False
        self.missing: set[str] = set()
        self._kept = set(map(fold, kept))
        self._spellings: dict[str, str] = {}
        self.clean = lru_cache(4096)(self._clean)

    def _clean(self, label: str) -> tuple[str, ...]:
        """Return the label, or nothing for a blank or a missing value."""
        # Full-width letters become plain ones, but a label in another script keeps its form.
        plain = unicodedata.normalize("NFKC", label)
        label = plain if plain.isascii() else unicodedata.normalize("NFC", label)
        label = POINT_ZERO.sub(r"\1", " ".join(label.split()))
        if not label:
            return ()
        if _MISSING.fullmatch(label) and fold(label) not in self._kept:
            self.missing.add(label)
            return ()
        if len(self._spellings) > limits.MAX_CLASSES:
            return (self._spellings.get(fold(label), label),)
        return (self._spellings.setdefault(fold(label), label),)


def split_labels(cell: str) -> list[str]:
    """Return the labels in a cell that is known to hold a list."""
    if (printed := printed_list(cell)) is not None:
        return printed
    if cell[:1] + cell[-1:] in ("[]", "{}"):
        return [label.strip(" '\"") for label in _BETWEEN_LABELS.split(cell[1:-1])]
    return _BETWEEN_LABELS.split(cell)


def printed_list(cell: str) -> list[str] | None:
    """Return the items of `['a', 'b']`, `['a' 'b']` and the like. `[urgent]` is no such list."""
    array = _ARRAY.fullmatch(cell)
    if not (brackets := _BRACKETS.fullmatch(array[1] if array else cell)):
        return None
    inside = brackets[brackets.lastindex or 0].strip()
    # `(1)` is a way to number a class.
    if cell.startswith("(") and inside and "," not in inside:
        return None
    items, at = [], 0
    while at < len(inside):
        if not (item := _ITEM.match(inside, at)):
            return None
        items.append(_value(item[2]))
        at = item.end()
    return items


def _value(item: str) -> str:
    if item == "...":
        raise InvalidDocument("The list of labels was cut short with `...`. Write it out in full.")
    if not item.endswith(("'", '"')):
        return item.removesuffix(".")
    if "\\" not in item:
        return item.lstrip("ub")[1:-1]
    try:
        with warnings.catch_warnings(action="ignore"):  # Python warns of an unknown escape.
            value = ast.literal_eval(item)
        # JSON writes an emoji as two surrogates.
        text: str = value.decode() if isinstance(value, bytes) else value
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except SyntaxError, ValueError:
        raise InvalidDocument("A label in the list has an invalid escape.") from None

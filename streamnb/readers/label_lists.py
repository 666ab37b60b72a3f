"""Lists of labels in one cell, as people type them and as Python, NumPy, R and SQL print them."""

import ast
import re
import warnings

from streamnb.values.errors import InvalidDocument

CLOSERS = ("]", ")", "}")

_BETWEEN_LABELS = re.compile(r"[,;|\n]")
_ARRAY = re.compile(r"(?s)(?:np\.|numpy\.)?(?:array|list|tensor)\((\[.*\])(?:,[^\[\])]*+)?\)")
_BRACKETS = re.compile(r"(?s)\[(.*)\]|\{(.*)\}|c?\((.*)\)|set\(()\)|character\(0()\)")
_QUOTED = r"""[ub]?(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+")"""
_PLAIN = r"-?\d++(?:\.\d*+)?|nan|None|null|NULL|NA|<NA>|True|False|\.\.\."
# NumPy 2 prints the items of a Python list as `np.str_('a')`.
_ITEM = re.compile(rf"\s*+(np\.\w++\()?({_QUOTED}|{_PLAIN})(?(1)\))(?:\s*+,|\s|\Z)\s*+")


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

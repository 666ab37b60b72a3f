"""Numbers as people and spreadsheets write them, with either decimal mark."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from streamnb.values.errors import InvalidDocument

_BLANKS = frozenset(("", "-", "--", "?", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "."))
_PLAIN_SIGNS = str.maketrans("−–—’", "---'")
# A sign or a currency may stand on either side, and accountants put a loss in brackets.
_UNIT = r"(?:[A-Z]{0,2}[$¢-¥₠-⃀]|USD|EUR|GBP|CHF|JPY)?"
_DRESSED = re.compile(
    rf"'?(?P<sign>[-+(]?) ?{_UNIT} ?(?P<inner>[-(]?) ?(?P<digits>[\d.,](?:[\d.,' ]*[\d.,])?)"
    rf"(?P<exponent>[eE][-+]?\d{{1,3}})? ?(?P<percent>%?){_UNIT}(?P<after>[-)]?)"
)
_SIGNS = {"": 1, "+": 1, "-": -1, "()": -1}
# By decimal mark. Groups of two are Indian, as in 12,34,567.
_DIGITS = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?P<gap>[{other}' ])(?:\d{{2,3}}(?P=gap))*\d{{3}})(?:[{mark}](\d*))?"
    )
    for mark, other in (".,", ",.")
}
_MAX_CHARACTERS = 400


class Numbers:
    """Reads one file's numbers. Those that can be read in only one way settle the others.

    Args:
        decimal: The decimal mark, if the user named it.
        usual: The mark to assume in `1.234` while the file shows no other, if its format has one.
    """

    def __init__(self, decimal: str | None, usual: str | None) -> None:
        self._allowed = decimal or ".,"
        self._usual = usual
        self._shown = set(decimal or "")

    @property
    def is_settled(self) -> bool:
        return bool(self._shown)

    def preview(self, cells: Iterable[str]) -> bool:
        """Learn the decimal mark from some cells. Return whether any depends on it."""
        return any([len(set(self._readings(cell).values())) > 1 for cell in cells])  # noqa: C419

    def read(self, values: Mapping[str, Any]) -> dict[str, float] | None:
        """Return the numbers by name, without the blank ones."""
        numbers = {}
        for name, value in values.items():
            if isinstance(value, str):
                if _plain(value).lower() not in _BLANKS:
                    numbers[name] = self._parse(name, value)
            elif isinstance(value, int | float) and abs(value) <= 1e100:
                numbers[name] = float(value) + 0.0
            elif value is not None:
                raise InvalidDocument(f"{name!r} must be a number within ±1e100, or null.")
        return numbers or None

    def _parse(self, name: str, text: str) -> float:
        readings = self._readings(text)
        if not readings:
            example = f"1234{self._allowed[0]}5"
            raise InvalidDocument(
                f"{name!r} is {text[:40]!r}. Write a number, such as {example}, or leave it blank."
            )
        if len(set(readings.values())) == 1:
            return next(iter(readings.values()))
        if len(self._shown) == 1:
            return readings[next(iter(self._shown))]
        if not self._shown and self._usual and self._usual in text:
            return readings[self._usual]
        raise InvalidDocument(
            f"{name!r} is {text!r}, which may be {readings['.']:g} or {readings[',']:g}. "
            "Name the decimal mark, with `--decimal .` or `--decimal ,`."
        )

    def _readings(self, text: str) -> dict[str, float]:
        """Return the value under each decimal mark that gives one."""
        parts = _DRESSED.fullmatch(_plain(text)) if len(text) <= _MAX_CHARACTERS else None
        if not parts or not (sign := _SIGNS.get("".join(parts.group("sign", "inner", "after")))):
            return {}
        exponent = int((parts["exponent"] or "e0")[1:]) - 2 * bool(parts["percent"])
        readings = {}
        for mark in self._allowed:
            if (digits := _DIGITS[mark].fullmatch(parts["digits"])) and (digits[1] or digits[3]):
                whole = digits[1].replace(digits["gap"] or " ", "")
                # Adding zero turns -0.0, which would make another key, into 0.0.
                readings[mark] = sign * float(f"0{whole}.{digits[3] or 0}e{exponent}") + 0.0
        if len(readings) == 1:
            self._shown.update(readings)
        return readings


def _plain(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_PLAIN_SIGNS)
    return text.strip()

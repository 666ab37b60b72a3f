"""The kinds of value that flags take."""

from argparse import ArgumentTypeError

from streamnb.readers.options import listed_names
from streamnb.values.limits import MAX_USER_CHARACTERS
from streamnb.values.lists import written_list


def count(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise ArgumentTypeError(f"expected a whole number from 1 up, not {text!a}")
    return int(text)


def rate(text: str) -> float:
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        raise ArgumentTypeError(f"expected a rate such as 0.001 or 0.1%, not {text!a}") from None


def permissions(text: str) -> int:
    if not (0 < len(text.removeprefix("0")) <= 3 and set(text) <= set("01234567")):
        raise ArgumentTypeError(f"expected permissions such as 660, not {text!a}")
    return int(text, 8)


def label(text: str) -> str:
    if not text.strip():
        raise ArgumentTypeError("a label cannot be blank")
    return text.strip()


def names(text: str) -> list[str]:
    # `[id]` may be a column's name, so only quotes make a list.
    try:
        items = written_list(text) if {'"', "'"} & set(text) else None
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None
    return list(listed_names(text if items is None else items))


def source(text: str) -> str:
    # An unset shell variable must not stand for every lesson that has no source.
    if not 0 < len(text.strip()) <= MAX_USER_CHARACTERS:
        raise ArgumentTypeError(f"expected a name of 1 to {MAX_USER_CHARACTERS} characters")
    return valid_unicode(text.strip())


def valid_unicode(text: str) -> str:
    """The ledger holds only that, while an argument or a file's name may hold any bytes."""
    return text.encode(errors="replace").decode()

"""`--set KEY=VALUE` as it is typed in a shell."""

import re
from argparse import ArgumentTypeError
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_LISTS = ("stop_words", "collapse", "priors")
# The Snowball lists start their comments with a bar.
_COMMENT = re.compile(r"[#|].*")


def change(text: str) -> tuple[str, str]:
    """Return the key and the value, with `stop_words=@FILE` replaced by the file's words."""
    key, equals, value = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"write KEY=VALUE, such as threshold=0.99, not {text!a}")
    key, value = key.strip().replace("-", "_"), value.strip()
    if key == "stop_words" and value.startswith("@"):
        value = "".join(f",{word}" for word in _words_in(value[1:]))
    return key, value


def merged(changes: Iterable[tuple[str, str]]) -> list[tuple[str, Any]]:
    """Let a repeated list or table grow. For any other setting, the last value stands."""
    values: dict[str, Any] = {}
    for key, value in changes:
        earlier = values.get(key)
        if key in (*_LISTS, "patterns") and earlier and (_is_json(earlier) or _is_json(value)):
            raise ArgumentTypeError(f"--set {key} can be repeated only without JSON")
        if key == "patterns" and not _is_json(value):
            name, _, pattern = value.partition(":")
            if not pattern:
                raise ArgumentTypeError("write --set patterns=NAME:PATTERN")
            values[key] = {**(earlier or {}), name: pattern}
        elif key in _LISTS and earlier:
            values[key] = f"{earlier},{value}"
        else:
            values[key] = value
    return list(values.items())


def _is_json(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(("[", "{"))


def _words_in(path: str) -> list[str]:
    try:
        text = Path(path).expanduser().read_text(encoding="utf-8-sig")
    except (OSError, RuntimeError, UnicodeDecodeError) as error:
        cause = getattr(error, "strerror", "it must be a file in UTF-8")
        raise ArgumentTypeError(f"cannot read stop words from {path!a}: {cause}") from None
    return _COMMENT.sub("", text).replace(",", " ").split()

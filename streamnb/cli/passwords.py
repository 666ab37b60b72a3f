"""The IMAP password. No flag holds it, since every account can see a command line."""

import os
import sys
from collections.abc import Callable
from functools import cache
from getpass import getpass
from pathlib import Path

from streamnb.values.errors import StreamnbError


def password_from(file: str | None) -> Callable[[], str]:
    """Return a function that finds the password when it is first needed."""

    @cache
    def password() -> str:
        if file:
            return _only_line(file)
        if given := os.environ.get("STREAMNB_IMAP_PASSWORD"):
            return given
        if sys.stdin and sys.stdin.isatty():
            return getpass("IMAP password: ")
        raise StreamnbError(
            "IMAP needs a password. Pass --imap-password-file, or set STREAMNB_IMAP_PASSWORD."
        )

    return password


def _only_line(file: str) -> str:
    try:
        lines = [line for line in Path(file).read_text("utf-8-sig").split("\n") if line.strip()]
    except OSError as error:
        # Someone will give the password itself here, so the name is not repeated.
        raise StreamnbError(f"Cannot read --imap-password-file: {error.strerror}.") from None
    except UnicodeError:
        lines = []
    if len(lines) != 1 or "\0" in lines[0]:
        raise StreamnbError(f"{file} must hold the password alone, as one line of UTF-8.")
    return lines[0]

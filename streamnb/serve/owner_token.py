"""The token that `serve` makes when none is set, and how its owner gets to the page with it."""

import fcntl
import logging
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from html import escape
from pathlib import Path

from streamnb.processes.files import atomic_file

log = logging.getLogger("streamnb.serve")

FILE_NAME = "http-token"


def owner_token(folder: Path) -> str:
    """Return the token that all of this account's servers share, from one start to the next."""
    path, fresh = folder / FILE_NAME, secrets.token_hex(24)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "r+b") as file:
            status = os.fstat(file.fileno())
            if status.st_uid != os.geteuid() or status.st_mode & 0o077:
                raise PermissionError(0, "others can read it, so delete it")
            fcntl.flock(file, fcntl.LOCK_EX)  # Two servers may start at once.
            if kept := file.read().strip():
                return kept.decode(errors="replace")
            file.write(f"{fresh}\n".encode())
    except OSError as error:  # Mail must be served all the same.
        log.warning(
            "Cannot keep the page's token in %s: %s. Or set STREAMNB_HTTP_TOKEN.",
            path,
            error.strerror,
        )
    return fresh


@contextmanager
def way_in(url: str, token: str, folder: Path) -> Iterator[str]:
    """Give a link that opens the page. Others may read a log, so only a terminal's has the token.

    A browser sends no server what follows the `#`.
    """
    link = f"{url}#token={token}"
    if sys.stderr.isatty():
        yield link
        return
    path, way = folder.absolute() / f"page-{url.rpartition(':')[2].strip('/')}.html", url
    with ExitStack() as cleanup:
        with suppress(OSError):  # `owner_token` has said why.
            with atomic_file(path, 0o600) as file:
                file.write(f'<meta http-equiv="refresh" content="0; url={escape(link)}">'.encode())
            cleanup.callback(path.unlink, missing_ok=True)
            way = f"{url} with the token in {folder / FILE_NAME}, or just open {path.as_uri()}"
        yield way

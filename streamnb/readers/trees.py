"""Folders on disk and in archives, and which of their files hold documents."""

import os
import re
from collections.abc import Callable, Iterator
from typing import Protocol

from streamnb.readers.blocks import BLOCK_BYTES, Blocks
from streamnb.readers.problems import origin_of

# What Dovecot, Courier, Cyrus, Thunderbird, Apple Mail and Windows keep beside the mail.
_HOUSEKEEPING = re.compile(
    r"dovecot[.-].*|courier(?:imap|pop).*|cyrus\.\w+|subscriptions|maildirfolder|maildirsize"
    r"|.*\.msf|msgFilterRules\.dat|popstate\.dat|filterlog\.html|junklog\.html"
    r"|table_of_contents|Info\.plist|__MACOSX|Thumbs\.db|desktop\.ini"
)


class Tree(Protocol):
    """Files by path."""

    def entries(self, folder: str) -> tuple[list[str], list[str]]:
        """Return the names of a folder's files, and of its subfolders."""

    def exists(self, path: str) -> bool:
        """Say if there is such a file or folder."""

    def first_block(self, path: str) -> bytes:
        """Return the start of a file: all of it if that is less than BLOCK_BYTES."""

    def blocks(self, path: str) -> Blocks:
        """Yield all of a file."""

    def origin(self, path: str) -> str:
        """Return what to call a file."""


class Disk:
    """The file system."""

    # Opening a named pipe that lies in a folder would wait for ever for a writer.
    _FLAGS = os.O_RDONLY | os.O_NONBLOCK

    def __init__(self) -> None:
        self._listed: set[tuple[int, int]] = set()

    def entries(self, folder: str) -> tuple[list[str], list[str]]:
        files: list[str] = []
        folders: list[str] = []
        # Links can lead to one folder twice, or round in a circle.
        status = os.stat(folder)
        if (status.st_dev, status.st_ino) not in self._listed:
            self._listed.add((status.st_dev, status.st_ino))
            with os.scandir(folder) as entries:
                for entry in entries:
                    (folders if entry.is_dir() else files).append(entry.name)
        return files, folders

    def exists(self, path: str) -> bool:
        return os.path.exists(path)

    def first_block(self, path: str) -> bytes:
        descriptor = os.open(path, self._FLAGS)
        try:
            return os.read(descriptor, BLOCK_BYTES)
        finally:
            os.close(descriptor)

    def blocks(self, path: str) -> Blocks:
        descriptor = os.open(path, self._FLAGS)
        try:
            while block := os.read(descriptor, BLOCK_BYTES):
                yield block
        finally:
            os.close(descriptor)

    origin = staticmethod(origin_of)


def walk(tree: Tree, top: str, admits: Callable[[str, str], bool]) -> Iterator[str | OSError]:
    """Yield the paths of a folder's files by name, and then those of its subfolders.

    `admits` is asked about each file and subfolder, with its folder's path and its name.
    """
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        try:
            files, folders = tree.entries(folder)
        except OSError as error:
            yield error
            continue
        prefix = os.path.join(folder, "")
        for name in sorted(files):
            if name[0] != "." and not _HOUSEKEEPING.fullmatch(name) and admits(prefix, name):
                yield prefix + name
        for name in sorted(folders, reverse=True):
            still_arriving = name == "tmp" and ("cur" in folders or "new" in folders)
            # Maildir++ names its subfolders with a dot. Other hidden folders are like .git.
            hidden = name[0] == "." and not any(
                tree.exists(f"{prefix}{name}/{part}") for part in ("cur", "new")
            )
            if not (still_arriving or hidden or _HOUSEKEEPING.fullmatch(name)) and admits(
                prefix, name
            ):
                waiting.append(prefix + name)

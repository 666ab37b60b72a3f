"""Files by path, so that a folder on disk and one in an archive are read alike."""

import os
from typing import Protocol

from streamnb.readers.blocks import BLOCK_BYTES, Blocks
from streamnb.readers.problems import origin_of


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

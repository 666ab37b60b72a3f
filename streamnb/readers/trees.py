"""Files by path, so that a folder on disk and one in a tar or zip archive are read alike."""

import errno
import os
import posixpath
import tarfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Protocol

from streamnb.readers.blocks import BLOCK_BYTES, Blocks, seekable
from streamnb.readers.compression import Expansion
from streamnb.readers.problems import origin_of
from streamnb.values.errors import InvalidDocument

ArchiveFiles = dict[str, Callable[[], IO[bytes]]]

# The zipfile module reports a password as RuntimeError, and a bad offset as ValueError.
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError)
_OFFICE_PARTS = ("[Content_Types].xml", "META-INF/manifest.xml", "Index/Document.iwa")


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


class Archive:
    """The files in an archive. Nothing is extracted by name, so no path can escape."""

    def __init__(self, members: ArchiveFiles, origin: str, expansion: Expansion) -> None:
        self._members = {_normal(path): opener for path, opener in members.items()}
        self._origin = origin
        self.expansion = expansion
        self._folders: dict[str, tuple[set[str], set[str]]] = defaultdict(lambda: (set(), set()))
        for path in self._members:
            folder, _, name = path.rpartition("/")
            self._folders[folder][0].add(name)
            while folder:
                folder, _, name = folder.rpartition("/")
                self._folders[folder][1].add(name)

    def entries(self, folder: str) -> tuple[list[str], list[str]]:
        files, folders = self._folders[folder]
        return list(files - {""}), list(folders)

    def exists(self, path: str) -> bool:
        return _normal(path) in self._members or _normal(path) in self._folders

    def first_block(self, path: str) -> bytes:
        return next(self.blocks(path), b"")

    def blocks(self, path: str) -> Blocks:
        if (opener := self._members.get(_normal(path))) is None:
            raise FileNotFoundError(errno.ENOENT, "Not in the archive")
        with _reporting_damage(), opener() as file:
            yield from self.expansion.count_unpacked(file.read)

    def origin(self, path: str) -> str:
        return f"{self._origin}/{origin_of(_normal(path))}"


@contextmanager
def open_archive(
    kind: str, source: str | Blocks, origin: str, expansion: Expansion
) -> Iterator[Archive]:
    """Open a plain archive on disk by its path, or any other from its blocks."""
    # A corpus's index may come last and list the mail in any order, so a stream will not do.
    with seekable(source) as file:
        if isinstance(source, str):
            expansion.packed = os.fstat(file.fileno()).st_size
        with _reporting_damage():
            members = _zip_members(file) if kind == "zip" else _tar_members(file)
        yield Archive(members, origin, expansion)


def _tar_members(file: IO[bytes]) -> ArchiveFiles:
    archive = tarfile.TarFile(fileobj=file)

    def open_member(member: tarfile.TarInfo) -> IO[bytes]:
        try:
            opened = archive.extractfile(member)
        except KeyError:
            opened = None
        if opened is None:
            raise InvalidDocument("Not a file, nor a link to one in the archive.")
        return opened

    members: ArchiveFiles = {m.name: partial(open_member, m) for m in archive if not m.isdir()}
    # The tarfile module takes a damaged or missing header for the end, which is all zeros.
    file.seek(archive.offset)
    end = file.read(BLOCK_BYTES)
    if not end or any(end):
        raise tarfile.ReadError("it has no proper end")
    return members


def _zip_members(file: IO[bytes]) -> ArchiveFiles:
    archive = zipfile.ZipFile(file)
    if any(part in archive.NameToInfo for part in _OFFICE_PARTS):
        raise InvalidDocument("This is an office document. Save it as CSV or as plain text.")

    def open_member(member: zipfile.ZipInfo) -> IO[bytes]:
        # The zipfile module unpacks other methods with no bound on memory.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InvalidDocument("Packed with a method other than Deflate. Unpack it first.")
        if member.flag_bits & 1:
            raise InvalidDocument("Needs a password. Unpack it first.")
        return archive.open(member)

    # Some Windows tools write backslashes.
    named = ((member.filename.replace("\\", "/"), member) for member in archive.infolist())
    return {name: partial(open_member, member) for name, member in named if name[-1:] != "/"}


@contextmanager
def _reporting_damage() -> Iterator[None]:
    try:
        yield
    except InvalidDocument:
        raise
    except _DAMAGE as error:
        raise InvalidDocument(f"The archive is damaged or cut short ({error}).") from None


def _normal(path: str) -> str:
    return posixpath.normpath("/" + path).lstrip("/")

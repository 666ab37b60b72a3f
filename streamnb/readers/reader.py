"""Follow each PATH down through folders, archives and indexes to the files that hold documents."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from streamnb.readers.archives import Archive, open_archive
from streamnb.readers.blocks import BLOCK_BYTES, Blocks, Expansion, pipe_blocks
from streamnb.readers.contents import identify, read_documents
from streamnb.readers.formats import format_by_name
from streamnb.readers.index import Listed, read_index
from streamnb.readers.junk import JunkGuard
from streamnb.readers.lines import find_encoding
from streamnb.readers.options import Options
from streamnb.readers.problems import Item, problem
from streamnb.readers.rows import Labels, unless_hopeless
from streamnb.readers.trees import Disk, Tree, walk
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument

Via = Literal["path", "pipe", "folder", "index"]
"""How a file was reached: named by the user, piped in, found in a folder or listed in an index."""

_STARTS_AS_MAIL = re.compile(rb"From |[\w-]+:")
# The flag T: deleted or moved to another folder, but not yet expunged.
_TRASHED = re.compile(r":2,[A-S]*T[^/]*$")


@dataclass(slots=True)
class Progress:
    """How far one PATH has been read, in a file's bytes or a folder's files."""

    done: int = 0
    total: int | None = None


class Reader:
    """The documents in some PATHs, in order. Bad input comes as an InvalidDocument in its place.

    Args:
        on_pause: Called before waiting on a pipe that has nothing to read. It must not raise
            OSError or InvalidDocument, which would be taken for faults in the input.

    Attributes:
        deleted: How many mails were passed over because their mailbox marks them as deleted.
        junk: Knows which Junk and Trash mailboxes were passed over.
    """

    def __init__(
        self,
        paths: Sequence[str],
        options: Options = Options(),  # noqa: B008 (it is frozen)
        on_pause: Callable[[], None] | None = None,
    ) -> None:
        find_encoding(options.encoding)
        self._paths = paths
        self._options = options
        self._on_pause = on_pause
        self._labels = Labels()
        self._paths_done = 0
        self._progress = Progress()
        self.deleted = 0
        self.junk = JunkGuard(options.labels)

    @property
    def has_label_lists(self) -> bool:
        """Whether any row so far has given its labels as a list."""
        return self._labels.in_lists

    @property
    def fraction(self) -> float | None:
        """How much has been read, from 0 to 1. None for a pipe, whose length is unknown."""
        done, total = self._progress.done, self._progress.total
        if total is None and len(self._paths) == 1:
            return None
        return (self._paths_done + (min(done / total, 1) if total else 0)) / len(self._paths)

    def __iter__(self) -> Iterator[Item]:
        for number, path in enumerate(self._paths):
            self._paths_done, self._progress = number, Progress()
            disk = Disk()
            try:
                descriptor = os.dup(0) if path == "-" else os.open(path, os.O_RDONLY)
                try:
                    yield from self._path(disk, path, descriptor)
                finally:
                    os.close(descriptor)
            except (OSError, InvalidDocument) as error:
                yield problem(disk.origin(path), error)

    def _path(self, disk: Disk, path: str, descriptor: int) -> Iterator[Item]:
        status = os.fstat(descriptor)
        if stat.S_ISDIR(status.st_mode):
            return self._folder(disk, path, self._progress)
        if not stat.S_ISREG(status.st_mode):
            return self._file(disk, path, pipe_blocks(descriptor, self._on_pause), "pipe")
        self._progress.total = status.st_size
        blocks = _counted_blocks(descriptor, self._progress)
        return self._file(disk, path, blocks, "pipe" if path == "-" else "path")

    def _file(self, tree: Tree, path: str, blocks: Blocks, via: Via) -> Iterator[Item]:
        origin = tree.origin(path)
        if isinstance(tree, Archive):
            expansion = tree.expansion
        else:
            expansion = Expansion()
            blocks = expansion.count_packed(blocks)
        options = self._options
        if via == "index" and options.format == "index":
            options = replace(options, format=None)

        def is_listed(listed: str) -> bool:
            return via in ("path", "pipe") and tree.exists(os.path.join(_beside(path, via), listed))

        contents = identify(blocks, path, options, expansion, is_listed)
        if contents.format == "empty":
            # Mail programs keep an empty file for each empty mailbox.
            if via != "folder" or format_by_name(path):
                raise InvalidDocument("Empty: there is nothing to read.")
        elif contents.format in ("tar", "zip"):
            if isinstance(tree, Archive) or via == "index":
                raise InvalidDocument("An archive in an archive or an index. Unpack it first.")
            source = contents.blocks if contents.was_compressed or via == "pipe" else path
            with open_archive(contents.format, source, origin, expansion) as archive:
                yield from self._folder(
                    archive, "", Progress() if via == "folder" else self._progress
                )
        elif contents.format == "index":
            # Piped text may come from anyone, and must not get local files read unasked.
            if via == "index" or (via == "pipe" and not options.format):
                raise InvalidDocument(
                    "Looks like an index. Name it as a PATH, or add --format index."
                )
            listed = read_index(contents.blocks, _beside(path, via), origin, options, self._labels)
            yield from unless_hopeless(self._files(tree, listed, "index"), origin)
        else:
            if (
                contents.format == "mbox"
                and via == "index"
                and "mbox" not in os.path.basename(path)
            ):
                contents = contents._replace(format="mail")
            items = read_documents(contents, origin, options, self._labels, self._count_deleted)
            yield from self.junk.filter_mbox(items, origin) if contents.format == "mbox" else items

    def _folder(self, tree: Tree, top: str, progress: Progress) -> Iterator[Item]:
        paths, indexes = [], []
        barred: list[str] = []

        def admits(folder: str, name: str) -> bool:
            if is_barred := self.junk.bars(name):
                barred.append(os.path.normpath(folder + name) + "/")
                self.junk.passed_over.append(tree.origin(folder + name))
            return not is_barred

        for found in walk(tree, top, admits):
            if isinstance(found, OSError):
                yield problem(tree.origin(found.filename), found)
            elif ":2," in found and _TRASHED.search(found):
                self._count_deleted()
            elif "index" in found[-10:].lower() and format_by_name(found) == "index":
                indexes.append(found)
            else:
                paths.append(found)
        progress.done, progress.total = 0, len(paths)
        # A corpus is read through its index, which has the labels and the order.
        taken: set[str] = set()
        for index in indexes:
            listed = self._new_in(tree, index, taken, progress, tuple(barred))
            yield from self._files(tree, listed, "index")
        left = (path for path in paths if not taken or os.path.normpath(path) not in taken)
        yield from self._files(tree, _counted(left, progress), "folder")

    def _new_in(
        self, tree: Tree, index: str, taken: set[str], progress: Progress, barred: tuple[str, ...]
    ) -> Iterator[Listed | InvalidDocument]:
        """Yield what an index lists and no earlier one did, and add it to `taken`."""
        earlier, origin = frozenset(taken), tree.origin(index)
        try:
            expansion = Expansion()
            blocks = expansion.count_packed(tree.blocks(index))
            blocks = identify(blocks, index, Options(), expansion, tree.exists).blocks
            folder = os.path.dirname(index)
            for listed in read_index(blocks, folder, origin, self._options, self._labels):
                if isinstance(listed, tuple):
                    path = os.path.normpath(listed[0])
                    if path in earlier or f"{path}/".startswith(barred):
                        continue
                    taken.add(path)
                    progress.done += 1
                yield listed
        except (OSError, InvalidDocument) as error:
            yield problem(origin, error)

    def _files(
        self, tree: Tree, files: Iterable[Listed | InvalidDocument], via: Via
    ) -> Iterator[Item]:
        may_be_mail = self._options.format in (None, "mail", "index")
        for file in files:
            if isinstance(file, InvalidDocument):
                yield file
                continue
            path, labels = file
            try:
                data = tree.first_block(path)
                is_whole = len(data) < BLOCK_BYTES
                # The usual case, at a third of the cost of the general one.
                if (
                    is_whole
                    and may_be_mail
                    and (path.endswith(".eml") or format_by_name(path) == "mail")
                    and _STARTS_AS_MAIL.match(data)
                ):
                    yield Document(data, None, labels, "", None, tree.origin(path))
                    continue
                blocks = iter([data]) if is_whole else tree.blocks(path)
                for item in self._file(tree, path, blocks, via):
                    if labels and isinstance(item, Document):
                        item = replace(item, labels=labels)
                    yield item
            except (OSError, InvalidDocument) as error:
                yield problem(tree.origin(path), error)

    def _count_deleted(self) -> None:
        self.deleted += 1


def _beside(path: str, via: Via) -> str:
    return "" if via == "pipe" else os.path.dirname(path)


def _counted(paths: Iterable[str], progress: Progress) -> Iterator[Listed]:
    for path in paths:
        progress.done += 1
        yield path, None


def _counted_blocks(descriptor: int, progress: Progress) -> Blocks:
    # An index is small but long in the reading, so take it in steps that a progress bar can show.
    size = min(BLOCK_BYTES, max(8192, (progress.total or 0) // 100))
    while block := os.read(descriptor, size):
        progress.done += len(block)
        yield block

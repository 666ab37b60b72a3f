"""Follow each PATH down through folders, archives and indexes to the files that hold documents."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

from msgspec.structs import replace

from streamnb.protocols.wrapper import unwrapped
from streamnb.readers.blocks import BLOCK_BYTES, Blocks, OnPause, Progress, join, pipe_blocks
from streamnb.readers.compression import Expansion
from streamnb.readers.fasttext import read_fasttext
from streamnb.readers.folders import Folder, Listed, read_index
from streamnb.readers.formats import format_by_name, identify
from streamnb.readers.imap import Account, ImapAccess, is_imap
from streamnb.readers.jsonl import read_json
from streamnb.readers.junk import JunkGuard, names_of
from streamnb.readers.labels import LabelCleaner
from streamnb.readers.lines import find_encoding, whole_text
from streamnb.readers.mail import one_mail, read_mbox
from streamnb.readers.options import Options
from streamnb.readers.parquet import read_parquet
from streamnb.readers.problems import Item, origin_of, problem, unless_hopeless
from streamnb.readers.rows import Rows
from streamnb.readers.tables import read_table
from streamnb.readers.trees import Archive, Disk, Tree, open_archive
from streamnb.values.document import Document
from streamnb.values.errors import InvalidDocument

Via = Literal["path", "pipe", "folder", "index"]
"""How a file was reached: named by the user, piped in, found in a folder or listed in an index."""

_STARTS_AS_MAIL = re.compile(rb"(?:From |[\w-]+:)[\t -~]*+\r?\n")


class Reader:
    """The documents in some PATHs, in order. Bad input comes as an InvalidDocument in its place.

    Args:
        on_pause: Called before waiting on a pipe that has nothing to read. It must not raise
            OSError or InvalidDocument, which would be taken for faults in the input.
        imap: Lets a PATH be an IMAP URL.
        junk: In place of the guard that suits `options.labels`.

    Attributes:
        deleted: How many mails were passed over because their mailbox marks them as deleted.
        junk: Knows which Junk and Trash mailboxes were passed over.
        unseen_columns: The columns that the user named and some file lacks, each with that file.
    """

    def __init__(
        self,
        paths: Sequence[str],
        options: Options = Options(),  # noqa: B008 (it is frozen)
        on_pause: OnPause | None = None,
        imap: ImapAccess | None = None,
        junk: JunkGuard | None = None,
    ) -> None:
        find_encoding(options.encoding)
        self._paths = paths
        self._options = options
        self._on_pause = on_pause
        self._labels = LabelCleaner(options.kept_labels)
        self._paths_done = 0
        self._progress = Progress()
        self.deleted = 0
        self.junk = junk or JunkGuard(options.labels)
        self.unseen_columns: dict[str, str] = {}
        self._accounts = {
            path: Account(path, imap, self.junk, self._count_deleted)
            for path in paths
            if imap and is_imap(path)
        }

    @property
    def has_label_lists(self) -> bool:
        """Whether any row so far has given its labels as a list."""
        return self._labels.in_lists

    @property
    def missing_labels(self) -> list[str]:
        """The labels so far, such as `NA`, that were taken for missing values."""
        return sorted(self._labels.missing)

    @property
    def fraction(self) -> float | None:
        """How much has been read, from 0 to 1. None for a pipe, whose length is unknown."""
        if self._progress.total is None and len(self._paths) == 1:
            return None
        return (self._paths_done + self._progress.fraction) / len(self._paths)

    def __iter__(self) -> Iterator[Item]:
        for number, path in enumerate(self._paths):
            self._paths_done, self._progress = number, Progress()
            try:
                if account := self._accounts.get(path):
                    yield from map(_as_sent, account.mails(self._progress))
                else:
                    yield from self._local(path)
            except (OSError, InvalidDocument) as error:
                yield problem(origin_of(path), error)

    def _local(self, path: str) -> Iterator[Item]:
        names = names_of(path)
        descriptor = os.dup(0) if path == "-" else os.open(path, os.O_RDONLY)
        try:
            if not self.junk.admits(origin_of(path), names, is_named=True):
                return
            items = self._path(Disk(), path, descriptor)
            if labels := self.junk.labels_of(names):
                items = _labelled(items, labels)
            # That is how a message from someone else is piped in, who can forge a wrapper.
            is_live = path == "-" and self._options.format == "mail"
            yield from items if is_live else map(_as_sent, items)
        finally:
            os.close(descriptor)

    def _path(self, disk: Disk, path: str, descriptor: int) -> Iterator[Item]:
        status = os.fstat(descriptor)
        if stat.S_ISDIR(status.st_mode):
            return self._folder(disk, path, self._progress)
        if not stat.S_ISREG(status.st_mode):
            return self._file(disk, path, pipe_blocks(descriptor, self._on_pause), "pipe")
        blocks = self._progress.blocks(descriptor, status.st_size)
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
        folder = "" if via == "pipe" else os.path.dirname(path)

        def is_listed(listed: str) -> bool:
            return via in ("path", "pipe") and tree.exists(os.path.join(folder, listed))

        contents = identify(blocks, path, options, expansion, is_listed)
        kind, blocks = contents.format, contents.blocks
        # An index lists single mails, whose bodies may hold what looks like a separator.
        if kind == "mbox" and via == "index" and "mbox" not in os.path.basename(path):
            kind = "mail"
        is_on_disk = not (contents.was_compressed or via == "pipe" or isinstance(tree, Archive))
        source = path if is_on_disk else blocks
        # In a folder or an index, a file counts as one, whatever it holds.
        progress = self._progress if via in ("path", "pipe") else Progress()
        match kind:
            case "empty":
                # Mail programs keep an empty file for each empty mailbox.
                if via != "folder" or format_by_name(path):
                    raise InvalidDocument("Empty: there is nothing to read.")
            case "tar" | "zip":
                if isinstance(tree, Archive) or via == "index":
                    raise InvalidDocument("An archive in an archive or an index. Unpack it first.")
                with open_archive(kind, source, origin, expansion) as archive:
                    yield from self._folder(archive, "", progress)
            case "index":
                # Piped text may come from anyone, and must not get local files read unasked.
                if via == "index" or (via == "pipe" and not options.format):
                    raise InvalidDocument(
                        "Looks like an index. Name it as a PATH, or add --format index."
                    )
                listed = read_index(blocks, folder, origin, options, self._labels)
                yield from unless_hopeless(self._files(tree, listed, "index"), origin)
            case "mail":
                yield Document(one_mail(join(blocks), origin), origin=origin)
            case "mbox":
                mails = read_mbox(blocks, origin, self._count_deleted)
                yield from self.junk.filter_mbox(mails, origin)
            case "text":
                text = whole_text(blocks, options.encoding)
                yield Document(text, origin=origin, key=Rows(self._labels, options).key("", text))
            case "fasttext":
                items = read_fasttext(blocks, origin, Rows(self._labels, options), options)
                yield from unless_hopeless(items, origin)
            case "parquet":
                rows = Rows(self._labels, options)
                yield from self._checked(read_parquet(source, origin, rows, progress), rows, origin)
            case "jsonl" | "csv":
                rows = Rows(self._labels, options)
                read = read_json if kind == "jsonl" else read_table
                yield from self._checked(read(blocks, origin, rows, options), rows, origin)

    def _folder(self, tree: Tree, top: str, progress: Progress) -> Iterator[Item]:
        folder = Folder(tree, top, self.junk, progress)
        self.deleted += folder.deleted
        yield from folder.problems
        # A corpus is read through its index, which has the labels and the order.
        yield from self._files(tree, folder.listed(self._options, self._labels), "index")
        yield from self._files(tree, folder.unlisted(), "folder")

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
                    yield Document(data, labels=labels, origin=tree.origin(path))
                    continue
                blocks = iter([data]) if is_whole else tree.blocks(path)
                items = self._file(tree, path, blocks, via)
                yield from _labelled(items, labels) if labels else items
            except (OSError, InvalidDocument) as error:
                yield problem(tree.origin(path), error)

    def _checked(self, items: Iterator[Item], rows: Rows, origin: str) -> Iterator[Item]:
        """Pass on what `rows` makes of a file, unless the file as a whole is being misread."""
        yield from unless_hopeless(rows.once_text_is_seen(items), origin)
        for name in rows.columns.unseen.values():
            self.unseen_columns.setdefault(name, origin)

    def _count_deleted(self) -> None:
        self.deleted += 1


def _labelled(items: Iterator[Item], labels: tuple[str, ...]) -> Iterator[Item]:
    return (replace(item, labels=labels) if isinstance(item, Document) else item for item in items)


def _as_sent(item: Item) -> Item:
    """Take a mail out of SpamAssassin's wrapper."""
    if isinstance(item, InvalidDocument) or not isinstance(item.content, bytes):
        return item
    original = unwrapped(item.content)
    return item if original is item.content else replace(item, content=original)

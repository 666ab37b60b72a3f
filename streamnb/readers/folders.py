"""Which files of a folder or a corpus index are read, and in what order."""

import os
import re
from collections.abc import Iterator

from streamnb.readers.blocks import Blocks, Progress
from streamnb.readers.compression import Expansion
from streamnb.readers.formats import format_by_name, identify
from streamnb.readers.junk import JunkGuard
from streamnb.readers.labels import LabelCleaner
from streamnb.readers.lines import check_decoded, split_lines
from streamnb.readers.options import Options
from streamnb.readers.problems import problem
from streamnb.readers.refusals import DBOX
from streamnb.readers.trees import Tree
from streamnb.values.errors import InvalidDocument

Listed = tuple[str, tuple[str, ...] | None]
"""The path of a file to read, with its labels if an index gives them."""


# What Dovecot, Courier, Cyrus, Thunderbird, Apple Mail, Google and Windows keep beside the mail.
_HOUSEKEEPING = re.compile(
    r"dovecot[.-].*|courier(?:imap|pop).*|cyrus\.\w+|subscriptions|maildirfolder|maildirsize"
    r"|.*\.msf|msgFilterRules\.dat|popstate\.dat|filterlog\.html|junklog\.html"
    r"|table_of_contents|Info\.plist|__MACOSX|Thumbs\.db|desktop\.ini"
    r"|archive_browser\.html|User [Ss]ettings"
)
# The flag T: deleted or moved to another folder, but not yet expunged.
_TRASHED = re.compile(r":2,[A-S]*T[^/]*$")


class Folder:
    """A folder's files by name, and then those of its subfolders.

    Attributes:
        problems: The folders that could not be listed, or are not read.
        deleted: How many mails a Maildir marks as deleted.
    """

    def __init__(self, tree: Tree, top: str, junk: JunkGuard, progress: Progress) -> None:
        self._tree, self._top, self._junk, self._progress = tree, top, junk, progress
        self._paths: list[str] = []
        self._indexes: list[str] = []
        self._junk_prefixes: tuple[str, ...] = ()
        self._listed: set[str] = set()
        self._not_junk: set[str] = set()
        self._empty: list[str] = []  # Even an empty Junk or Sent shows whose mailbox this is.
        self.problems: list[InvalidDocument] = []
        self.deleted = 0
        for path in self._walk(top):
            # Each test starts with a cheap one, since a folder may hold a million mails.
            if ":2," in path and _TRASHED.search(path):
                self.deleted += 1
            elif "index" in path[-10:].lower() and format_by_name(path) == "index":
                self._indexes.append(path)
            else:
                self._paths.append(path)
        if junk.wants_junk:
            names = {path: self._names(path) for path in [*self._paths, *self._empty]}
            others = junk.among(tree.origin(top), names)
            self._paths = [path for path in self._paths if path not in others]
            self._not_junk = set(map(os.path.normpath, others))
        progress.done, progress.total = 0, len(self._paths)

    def listed(self, options: Options, labels: LabelCleaner) -> Iterator[Listed | InvalidDocument]:
        """Yield what the folder's indexes list. Of two that list one file, the first counts."""
        for index in self._indexes:
            earlier = self._listed | self._not_junk
            for entry in self._read_index(index, options, labels):
                if not isinstance(entry, InvalidDocument):
                    path = os.path.normpath(entry[0])
                    if path in earlier or f"{path}/".startswith(self._junk_prefixes):
                        continue
                    self._listed.add(path)
                    self._progress.done += 1
                yield entry

    def unlisted(self) -> Iterator[Listed]:
        """Yield the files that `listed` did not."""
        for path in self._paths:
            if not self._listed or os.path.normpath(path) not in self._listed:
                self._progress.done += 1
                yield path, self._junk.labels_of(self._names(path))

    def _names(self, path: str) -> list[str]:
        return path.removeprefix(self._top).split("/")

    def _read_index(
        self, path: str, options: Options, labels: LabelCleaner
    ) -> Iterator[Listed | InvalidDocument]:
        origin, expansion = self._tree.origin(path), Expansion()
        try:
            packed = expansion.count_packed(self._tree.blocks(path))
            plain = Options(encoding=options.encoding)
            blocks = identify(packed, path, plain, expansion, self._tree.exists).blocks
            yield from read_index(blocks, os.path.dirname(path), origin, options, labels)
        except (OSError, InvalidDocument) as error:
            yield problem(origin, error)

    def _walk(self, top: str) -> Iterator[str]:
        waiting = [top]
        while waiting:
            folder = waiting.pop()
            # In mdbox it holds only indexes, and would pass for an empty mailbox.
            if folder.rstrip("/").endswith("dbox-Mails"):
                self.problems.append(problem(self._tree.origin(folder), DBOX))
                continue
            try:
                files, folders = self._tree.entries(folder)
            except OSError as error:
                self.problems.append(problem(self._tree.origin(error.filename), error))
                continue
            if not (files or folders):
                self._empty.append(folder)
            prefix = os.path.join(folder, "")
            for name in sorted(files):
                if name[0] != "." and self._admits(prefix, name):
                    yield prefix + name
            for name in sorted(folders, reverse=True):
                still_arriving = name == "tmp" and ("cur" in folders or "new" in folders)
                # Maildir++ names its subfolders with a dot. Other hidden folders are like .git.
                hidden = name[0] == "." and not any(
                    self._tree.exists(f"{prefix}{name}/{part}") for part in ("cur", "new")
                )
                if not (still_arriving or hidden) and self._admits(prefix, name):
                    waiting.append(prefix + name)

    def _admits(self, prefix: str, name: str) -> bool:
        if _HOUSEKEEPING.fullmatch(name):
            return False
        if not (is_admitted := self._junk.admits(self._tree.origin(prefix + name), (name,))):
            self._junk_prefixes += (os.path.normpath(prefix + name) + "/",)
        return is_admitted


def read_index(
    blocks: Blocks, folder: str, origin: str, options: Options, labels: LabelCleaner
) -> Iterator[Listed | InvalidDocument]:
    """Yield what each line of `label path` lists. Paths are relative to `folder`."""
    prefix = os.path.join(folder, "")
    for number, line in split_lines(blocks, options.encoding):
        words = ["too long"] if line is None else line.split(None, 1)
        if not words or words[0].startswith("#"):
            continue
        try:
            if len(words) == 1 or len(words[1]) > 4096 or "\0" in words[1]:
                raise InvalidDocument("Expected a label and a path, such as `spam spam/1.eml`.")
            path = words[1].rstrip().replace("\\", "/")
            yield path if path[0] == "/" else prefix + path, labels.clean(check_decoded(words[0]))
        except InvalidDocument as error:
            yield problem(f"{origin}:{number}", error)

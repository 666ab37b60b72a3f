"""An IMAP folder, or all of an account's, as a PATH. Nothing on the server is changed."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import unquote

from streamnb.readers.blocks import Progress
from streamnb.readers.junk import VIEW, JunkGuard, Labels
from streamnb.readers.problems import TOO_LARGE, Item, problem
from streamnb.values import limits
from streamnb.values.document import Document, batched
from streamnb.values.errors import InvalidDocument, StreamnbError

# A login may hold an @ of its own, but never the colon that would start a password.
_URL = re.compile(
    r"(?P<account>imap(?P<tls>s?)://(?P<login>[^/:]+)@(?P<host>[\w.-]+|\[[\da-f:]+\])"
    r"(?::(?P<port>\d{1,5}))?)(?:/(?P<folder>.*?)/?)?",
    re.IGNORECASE,
)
# RFC 6154's marks, which hold in every language.
_SPECIAL_USES = {
    rb"\junk": "junk",
    rb"\trash": "trash",
    rb"\sent": "sent",
    rb"\drafts": "drafts",
    rb"\all": VIEW,
    rb"\flagged": VIEW,
    rb"\important": VIEW,
}
_NOT_FOLDERS = {rb"\noselect", rb"\nonexistent"}
_TIMEOUT_SECONDS = 60
_FETCH_MAILS, _FETCH_BYTES = 500, 8 * 1024 * 1024

UID_MARK = ";UIDVALIDITY="
"""Starts the end of a mail's name. As RFC 5092 has it, that name never stands for another mail."""


def is_imap(path: str) -> bool:
    return path[:8].lower().startswith(("imap://", "imaps://"))


def parse_url(path: str) -> re.Match[str]:
    url = _URL.fullmatch(path)
    if not url or int(url["port"] or 0) > 65535:
        # It may hold a password, so it is not repeated.
        raise StreamnbError(
            "Write an IMAP PATH as imaps://LOGIN@HOST[:PORT][/FOLDER], with no password. "
            "Give that in --imap-password-file or STREAMNB_IMAP_PASSWORD."
        )
    return url


@dataclass
class ImapAccess:
    """What only the caller knows.

    Attributes:
        password: Is called when a server is about to be asked.
        skips: Given a mail's name and its folder's labels, says if it need not be downloaded.
        is_proven: Some server has accepted the password.
    """

    password: Callable[[], str]
    skips: Callable[[str, Labels], bool] = lambda origin, labels: False
    is_proven: bool = False


class _Folder(NamedTuple):
    name: str
    origin: str
    labels: Labels


class Account:
    """The mails that an IMAP URL names, by folder and then in their order of arrival."""

    def __init__(
        self, path: str, access: ImapAccess, junk: JunkGuard, on_deleted: Callable[[], None]
    ) -> None:
        self._url, self._access, self._junk = parse_url(path), access, junk
        self._on_deleted = on_deleted

    def mails(self, progress: Progress) -> Iterator[Item]:
        from imapclient.exceptions import IMAPClientAbortError, IMAPClientError

        with self._connected() as client:
            for folder in self._folders(client):
                try:
                    yield from self._mails_in(client, folder, progress)
                except IMAPClientAbortError:
                    raise
                except IMAPClientError as error:
                    yield problem(folder.origin, error)

    @contextmanager
    def _connected(self) -> Iterator[Any]:
        # Most commands read no IMAP, and should start without these.
        import ssl

        from imapclient import IMAPClient
        from imapclient.exceptions import IMAPClientError, LoginError

        url, password, tls = self._url, self._access.password(), ssl.create_default_context()
        host, port = url["host"].strip("[]"), url["port"] and int(url["port"])
        try:
            with IMAPClient(
                host, port, ssl=bool(url["tls"]), ssl_context=tls, timeout=_TIMEOUT_SECONDS
            ) as client:
                if not url["tls"]:
                    client.starttls(tls)
                # LOGIN takes only ASCII.
                log_in = client.plain_login if client.has_capability("AUTH=PLAIN") else client.login
                log_in(unquote(url["login"]), password)
                self._access.is_proven = True
                yield client
        except ssl.SSLCertVerificationError as error:
            raise InvalidDocument(
                f"The server's certificate is not trusted: {error.verify_message.rstrip('.')}. "
                "Use the host name that is on it. For a private CA, set SSL_CERT_FILE."
            ) from None
        except ssl.SSLError as error:
            raise InvalidDocument(
                f"TLS failed ({error.reason}). For a port with STARTTLS, write imap://."
            ) from None
        except LoginError as error:
            if self._access.is_proven:
                raise InvalidDocument(f"The login was refused: {error}") from None
            # A wrong password, tried on every account of a site, would get this machine banned.
            raise StreamnbError(f"{url['account']}: The login was refused: {error}") from None
        except UnicodeError:
            raise InvalidDocument("The host, login or password cannot be encoded.") from None
        except IMAPClientError as error:
            raise InvalidDocument(f"IMAP failed: {error}") from None

    def _folders(self, client: Any) -> list[_Folder]:
        wanted = unquote(self._url["folder"] or "")
        wanted = "INBOX" if wanted.upper() == "INBOX" else wanted
        listed = {
            name: ({flag.lower() for flag in flags}, (delimiter or b"/").decode())
            for flags, delimiter, name in client.list_folders()
        }
        names = sorted(name for name, (flags, _) in listed.items() if not flags & _NOT_FOLDERS)
        if wanted and wanted not in names:
            raise InvalidDocument(f"No such folder. There are: {', '.join(names)}.")
        folders: dict[_Folder, list[str]] = {}
        for name in [wanted] if wanted else names:
            delimiter = listed[name][1]
            parts = name.split(delimiter)
            # A folder inside Junk is junk too.
            lineage = (delimiter.join(parts[: n + 1]) for n in range(len(parts)))
            flags = {flag for each in lineage if each in listed for flag in listed[each][0]}
            parts += [_SPECIAL_USES[flag] for flag in flags & _SPECIAL_USES.keys()]
            origin = f"{self._url['account']}/{name}"
            if self._junk.admits(origin, parts, is_named=bool(wanted)):
                folders[_Folder(name, origin, self._junk.labels_of(parts))] = parts
        others = () if wanted else self._junk.among(self._url["account"], folders, is_account=True)
        return [folder for folder in folders if folder not in others]

    def _mails_in(self, client: Any, folder: _Folder, progress: Progress) -> Iterator[Item]:
        status = client.select_folder(folder.name, readonly=True)
        prefix = f"{folder.origin}{UID_MARK}{status[b'UIDVALIDITY']}/;UID="
        # SEARCH would answer in one line, which for a large folder is too long for imaplib.
        listed = client.fetch("1:*", ["FLAGS", "RFC822.SIZE"]) if status[b"EXISTS"] else {}
        sizes: dict[int, int] = {}
        for uid, facts in sorted(listed.items()):
            if rb"\Deleted" in facts.get(b"FLAGS", ()):
                self._on_deleted()
            elif (size := facts.get(b"RFC822.SIZE", 0)) > limits.MAX_DOCUMENT_BYTES:
                yield problem(f"{prefix}{uid}", TOO_LARGE)
            elif not self._access.skips(f"{prefix}{uid}", folder.labels):
                sizes[uid] = size
        progress.done, progress.total = 0, len(sizes)
        for uids in batched(sizes, sizes.__getitem__, _FETCH_MAILS, _FETCH_BYTES):
            for uid, facts in sorted(client.fetch(uids, ["BODY.PEEK[]"]).items()):
                progress.done += 1
                # Its owner may have expunged it meanwhile.
                if mail := facts.get(b"BODY[]"):
                    yield Document(mail, labels=folder.labels, origin=f"{prefix}{uid}")

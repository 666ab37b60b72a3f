"""Who a mail says it is from, and whether the site's own checks (RFC 8601) bear that out."""

import re
from collections.abc import Iterator
from itertools import pairwise

import idna

from streamnb.protocols.headers import MAX_READ_BYTES, field_pattern
from streamnb.values.errors import InvalidSettings

_FROM, _RESULTS = field_pattern(b"from"), field_pattern(b"authentication-results")
# These bound the time that a crafted header can take.
_LONGEST_FIELD, _MOST_FIELDS = 4096, 32

_BARE = r'[^\s<>,;:@()"]'
_USUAL_FROM = re.compile(
    r'\s*+(?:"[^"\\]*+"\s*+|[^<>,;:@()"\\]*+)<([\w.+=-]++)@([\w.-]++)>\s*+'
    r"|\s*+([\w.+=-]++)@([\w.-]++)\s*+"
)
_TOKEN = re.compile(r'\\.|["()]|[^"()\\]+', re.DOTALL)
_SYNTAX = re.compile(r'[\s<>,;:@()"=]')
_QUOTED_ADDRESS = re.compile(rf"{_BARE}*+@{_BARE}++")
_WORD = re.compile(f"{_BARE}*")
_DOMAIN = re.compile(r"(?:[a-z0-9_-]{1,63}\.)+[a-z0-9-]{1,63}")
_RESULT = re.compile(r"\s*(dmarc|dkim|spf)\s*(?:/\s*\d+\s*)?=\s*(\w+)")
_SUBJECT = {
    "dmarc": re.compile(r"\sheader\.from=(\S+)"),
    "dkim": re.compile(r"\sheader\.[di]=(\S+)"),
    "spf": re.compile(r"\ssmtp\.mailfrom=(\S+)"),
}

Address = tuple[str, str]
"""A local part and a domain, each in its one spelling."""


def sender_named(text: object) -> str:
    """Return the one spelling of an address or domain, or raise InvalidSettings."""
    if isinstance(text, str) and len(text) <= 320 and text.isprintable():
        local, _, domain = text.strip().rpartition("@")
        domain = _domain_named(domain)
        if _DOMAIN.fullmatch(domain) and _WORD.fullmatch(local) and "*" not in local:
            return f"{local.lower()}@{domain}" if local else domain
    raise InvalidSettings(
        f"{text!a:.100} is not a sender. Give an address, such as ann@example.org, or a domain, "
        "such as example.org, which covers its subdomains."
    )


def names_of(address: Address) -> list[str]:
    """Return the senders that cover an address, the most specific first."""
    local, domain = address
    names = [f"{local}@{domain}", domain]
    if "+" in local:
        names.insert(1, f"{local.partition('+')[0]}@{domain}")
    while "." in (domain := domain.partition(".")[2]):
        names.append(domain)
    return names


def from_addresses(header: bytes) -> tuple[list[Address], bool]:
    """Return the addresses in all `From` fields, and whether the author is beyond doubt.

    Mail programs differ on which of several they show, so only a lone one may be trusted.
    """
    fields = _FROM.findall(b"\n" + header)
    is_plain = (
        len(fields) == 1 and len(fields[0]) <= _LONGEST_FIELD and len(header) < MAX_READ_BYTES
    )
    text = b",".join(fields)[:_LONGEST_FIELD].decode(errors="replace")
    if usual := _USUAL_FROM.fullmatch(text):
        local, domain = usual[1] or usual[3], usual[2] or usual[4]
        return [(local.lower(), _domain_named(domain))], is_plain
    text, is_closed = _without_asides(text, keeps_addresses=False)
    found = dict.fromkeys(
        (_word(before[::-1])[::-1].lower(), _domain_named(_word(after)))
        for before, after in pairwise(text.split("@", _MOST_FIELDS))
    )
    return list(found), is_plain and is_closed and len(found) == 1


def is_authenticated(header: bytes, domain: str, authserv: str) -> bool:
    """Whether the topmost results from `authserv` vouch for mail from a domain.

    Lower ones came with the mail. A DMARC result decides. Without one, DKIM or SPF must pass for
    the domain or one above it: the domains beside and below it may belong to anyone.
    """
    passes = False
    for method, result, subject in _topmost_results(header, authserv):
        if method == "dmarc" and result in ("pass", "fail"):
            return result == "pass" and subject == domain
        if result == "pass" and "." in subject:
            passes |= f".{domain}".endswith(f".{subject}")
    return passes


def _topmost_results(header: bytes, authserv: str) -> Iterator[tuple[str, str, str]]:
    """Yield each check's method and result, and the domain that it is about."""
    for field in _RESULTS.findall(b"\n" + header)[:_MOST_FIELDS]:
        text = field[:_LONGEST_FIELD].decode(errors="replace").lower()
        text, is_closed = _without_asides(text, keeps_addresses=True)
        server, *results = text.split(";")
        if server.split()[:1] == [authserv.strip().lower()]:
            for each in results if is_closed and len(field) <= _LONGEST_FIELD else ():
                if found := _RESULT.match(each):
                    subject = _SUBJECT[found[1]].search(each)
                    domain = subject[1].rpartition("@")[2] if subject else ""
                    yield found[1], found[2], _domain_named(domain)
            return


def _without_asides(text: str, keeps_addresses: bool) -> tuple[str, bool]:
    """Drop comments and disarm quoted strings, where a sender may write what looks like syntax.

    Also return whether each of them was closed.
    """
    kept: list[str] = []
    quoted: list[str] | None = None
    depth = 0
    for token in _TOKEN.findall(text):
        if quoted is not None and token != '"':
            quoted.append(token.removeprefix("\\"))
        elif quoted is not None:
            inside, quoted = "".join(quoted), None
            is_kept = keeps_addresses and _QUOTED_ADDRESS.fullmatch(inside)
            kept.append(inside if is_kept else _SYNTAX.sub("?", inside))
        elif token == "(":
            depth += 1
        elif depth:
            depth -= token == ")"
            kept.append(" ")
        elif token == '"':
            quoted = []
        else:
            kept.append(token)
    return "".join(kept), quoted is None and not depth


def _word(text: str) -> str:
    return _WORD.match(text.lstrip())[0]  # type: ignore[index]


def _domain_named(domain: str) -> str:
    if len(domain) > 254:
        return ""
    if not domain.isascii():
        try:  # Python's own codec takes faß.de for fass.de, which has another owner.
            domain = idna.encode(domain, uts46=True).decode()
        except UnicodeError:
            return ""
    return domain.lower().removesuffix(".")

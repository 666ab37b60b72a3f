"""The features of links: each one's host and registered domain, and a text that names another."""

import numpy as np

from streamnb.arrays.jit import Array, inlined, inner
from streamnb.arrays.machine import PADDING, bits_between, find, lowest_bit, unsigned
from streamnb.features.buffer import FeatureBuffer, constant, put_constant, write, write_constant
from streamnb.features.domains import (
    HOST,
    Hosts,
    domain_code,
    domain_start,
    read_host,
)
from streamnb.features.html import Page
from streamnb.features.names import (
    IGNORE_CASE,
    MATCH_CASE,
    code_at,
    code_set,
    codes,
    escaped_byte,
    extend_code,
    is_among,
    is_digit,
)
from streamnb.features.tokenizer import SPACE

_MOST_HOSTS = 2000  # In one part, where the same one again and again counts once.
_LONGEST_URL = 4000
_MOST_WRAPPERS = 4
_LONGEST_NAMING_TEXT = 300

# Hosts, or their ends, that only pass a link on. Whole sites' mail goes through some of them.
# They are coded backwards, so that one pass over a host tries all its ends.
_WRAPPERS = code_set(
    "safelinks.protection.outlook.com safelinks.protection.office365.us urldefense.com"
    " urldefense.us urldefense.proofpoint.com linkprotect.cudasvc.com secure-web.cisco.com"
    " mimecast.com mimecastprotect.com protection.sophos.com clicktime.symantec.com"
    " clicktime.cloud.postoffice.net protect2.fireeye.com trendmicro.com www.google.com"
    " l.facebook.com"[::-1]
)
_HTTP, _HTTPS, _MAILTO, _WWW, _DOMAIN_IS, _D_IS = codes("http https mailto www. domain= d=")
_LINK, _ADDRESS = constant("link:"), constant("link:(address)")
_OTHER_DOMAIN = constant("trick:link-text")
_COLON, _SLASH, _BACKSLASH, _DOT, _AT, _AMPERSAND, _PERCENT, _DASH, _UNDERSCORE = b":/\\.@&%-_"
_ENDS_URL = tuple(b'"<>')
_ENDS_AUTHORITY = np.array([byte <= SPACE or byte in b'/\\?#"<>' for byte in range(256)])


@inner
def write_text_links(
    text: Array, at: int, end: int, hosts: Hosts, buffer: FeatureBuffer, is_written: bool
) -> None:
    """Unwrap the links in some text, in place. Unless it is only markup, write their features."""
    previous = written = 0
    while written < _MOST_HOSTS:
        start = _find_link(text, at, end)
        if start == end:
            return
        start, at = _unwrap(text, start, end, hosts)
        if is_written:
            domain = _write_link(text, start, end, previous, hosts, buffer)
            previous, written = domain, written + (domain != previous)


@inner
def write_page_links(page: Page, links: int, hosts: Hosts, buffer: FeatureBuffer) -> None:
    previous = written = 0
    for link in range(links):
        start, end = page.links[link, 0], page.links[link, 1]
        start = _after_scheme(page.urls, start, end)
        if start == end or written == _MOST_HOSTS:
            continue
        start = _unwrap(page.urls, start, end, hosts)[0]
        host = _write_link(page.urls, start, end, previous, hosts, buffer)
        previous, written = host, written + (host != previous)
        named = _named_domain(page.visible, page.links[link, 2], page.links[link, 3], hosts)
        if named and named != domain_code(page.urls, start, end, hosts, False):
            write_constant(buffer, _OTHER_DOMAIN)


@inner
def _write_link(
    text: Array, start: int, end: int, previous: int, hosts: Hosts, buffer: FeatureBuffer
) -> int:
    """Write a host unless its code is the `previous` one. Return its code."""
    stop = read_host(text, start, end, hosts)
    host = code_at(hosts.text, HOST, stop, MATCH_CASE)
    if stop == HOST or host == previous:
        return previous
    prefix_end, domain = put_constant(hosts.text, 0, _LINK), domain_start(hosts, stop)
    write(buffer, hosts.text, prefix_end, domain, stop)
    if domain > HOST and code_at(hosts.text, HOST, domain, IGNORE_CASE) != _WWW:
        write(buffer, hosts.text, prefix_end, HOST, stop)
    if is_digit(hosts.text[stop - 1]):
        write_constant(buffer, _ADDRESS)
    return host


@inner
def _named_domain(text: Array, start: int, end: int, hosts: Hosts) -> int:
    """Return the code of the domain that a link's text shows, if it shows one."""
    end = min(end, start + _LONGEST_NAMING_TEXT)
    link = _find_link(text, start, end)
    if link < end:
        return domain_code(text, _unwrap(text, link, end, hosts)[0], end, hosts, False)
    while start < end and text[start] <= SPACE:
        start += 1
    while start < end and text[end - 1] <= SPACE:
        end -= 1
    if find(text, start, end, _DOT) == end or find(text, start, end, SPACE) < end:
        return 0
    return domain_code(text, _authority(text, start, end)[0], end, hosts, True)


@inner
def _find_link(text: Array, at: int, end: int) -> int:
    """Return the first place after a `://`, or at a `www.`; else `end`."""
    while at + 3 < end:
        colons = bits_between(text, at, _COLON, _COLON) & bits_between(text, at + 2, _SLASH, _SLASH)
        found = colons | _is_w(text, at) & _is_w(text, at + 2) & bits_between(
            text, at + 3, _DOT, _DOT
        )
        if not found:
            at += PADDING
            continue
        at += int(lowest_bit(found))
        if at + 3 < end and text[at] == _COLON and text[at + 1] == _SLASH:
            return at + 3
        if at + 3 < end and text[at] != _COLON and text[at + 1] | IGNORE_CASE == ord("w"):
            return at
        at += 1
    return end


@inlined
def _is_w(text: Array, at: int) -> int:
    return int(
        bits_between(text, at, ord("w"), ord("w")) | bits_between(text, at, ord("W"), ord("W"))
    )


@inner
def _after_scheme(url: Array, start: int, end: int) -> int:
    """Return where an attribute's URL has its host, as a browser reads it; `end` if it has none."""
    while start < end and url[start] <= SPACE:
        start += 1
    colon = find(url, start, min(end, start + 7), _COLON)
    at = (
        colon + 1
        if colon < end and code_at(url, start, colon, IGNORE_CASE) in (_HTTP, _HTTPS, _MAILTO)
        else start
    )
    has_scheme, first = at > start, at
    while at < end and url[at] in (_SLASH, _BACKSLASH):
        at += 1
    is_bare = at + 4 < end and code_at(url, at, at + 4, IGNORE_CASE) == _WWW
    return at if has_scheme or at - first > 1 or is_bare else end


@inlined
def _authority(text: Array, start: int, end: int) -> tuple[int, int]:
    """Return a host's bounds, past a user's name, as in `http://bank.example@thief.example`."""
    at = start
    while at < end and not _ENDS_AUTHORITY[text[unsigned(at)]]:
        start = at + 1 if text[unsigned(at)] == _AT else start
        at += 1
    return start, at


@inner
def _unwrap(text: Array, start: int, end: int, hosts: Hosts) -> tuple[int, int]:
    """Put a wrapped link's target in its place. Return where its host starts and where to go on."""
    searched = 0
    for _ in range(_MOST_WRAPPERS):
        start, stop = _authority(text, start, end)
        if not _is_wrapper(text, start, stop):
            return start, max(stop, start + 1, searched)
        # Going on inside a wrapper's URL would search it again for each wrapper that it holds.
        url_end = _url_end(text, stop, min(end, start + _LONGEST_URL))
        searched = max(searched, url_end)
        if not _move_target(text, start, stop, url_end):
            break
    return _authority(text, start, end)[0], searched


@inlined
def _url_end(text: Array, at: int, end: int) -> int:
    while at < end and text[at] > SPACE and text[at] not in _ENDS_URL:
        at += 1
    return at


@inlined
def _is_wrapper(text: Array, start: int, end: int) -> bool:
    if end - start > 100:
        return False
    code = 0
    for at in range(end - 1, start - 1, -1):
        code = extend_code(code, text[unsigned(at)] | IGNORE_CASE)
        if (at == start or text[unsigned(at - 1)] == _DOT) and is_among(code, _WRAPPERS):
            return True
    return False


@inner
def _move_target(text: Array, start: int, at: int, stop: int) -> bool:
    """Overwrite a wrapper, from its host on, with its target from its host on, and then spaces."""
    at, mark = _find_target(text, at, stop)
    if at == stop:
        return False
    while at < stop and text[at] != _AMPERSAND:
        byte = escaped_byte(text, at, stop, mark)
        if byte >= 0:
            text[start], at = max(byte, SPACE + 1), at + 3
        elif (
            text[at] == _UNDERSCORE and mark != _DASH and at + 2 < stop and text[at + 2] == ord(";")
        ):
            break  # Proofpoint's `__;` ends a target.
        else:
            text[start], at = (
                _SLASH if mark == _DASH and text[at] == _UNDERSCORE else text[at],
                at + 1,
            )
        start += 1
    for place in range(start, stop):
        text[place] = SPACE
    return True


@inner
def _find_target(text: Array, start: int, end: int) -> tuple[int, int]:
    """Return where the target in a wrapper's URL has its host, and the mark of its escapes."""
    for at in range(start, end - 8):
        if code_at(text, at, at + 4, IGNORE_CASE) == _HTTP:
            colon = at + 4 + (text[at + 4] | IGNORE_CASE == ord("s"))
            mark = _DASH if text[colon] == _DASH else _PERCENT
            if text[colon] == _COLON or escaped_byte(text, colon, end, mark) == _COLON:
                at = colon + (1 if text[colon] == _COLON else 3)
                while at < end and (
                    text[at] in (_SLASH, _UNDERSCORE) or escaped_byte(text, at, end, mark) == _SLASH
                ):
                    at += 3 if text[at] == mark else 1
                return at, mark
    for at in range(start, end - 8):  # Some name only the target's domain.
        for length in (2, 7):
            if text[at] == ord("?") and code_at(text, at + 1, at + 1 + length, IGNORE_CASE) in (
                _DOMAIN_IS,
                _D_IS,
            ):
                return at + 1 + length, _PERCENT
    return end, _PERCENT

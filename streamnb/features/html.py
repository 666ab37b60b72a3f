"""HTML to the text that a reader would see, its links, and the contents of its tags.

This is one pass with no tree, or two if a style sheet comes after what it styles. A general HTML
parser alone takes 9 µs of an average mail, which is nearly half of all the time we have, and would
still leave the hidden text to find.
"""

import numpy as np

from streamnb.arrays.jit import Array, inlined, inner, kernel
from streamnb.arrays.machine import PAD, PADDING, copy, find, find_between, find_either, unsigned
from streamnb.arrays.records import Record
from streamnb.features import css, selectors, sheets, tags, tree
from streamnb.features.cascade import is_plain, style_element
from streamnb.features.colors import UNKNOWN, WHITE
from streamnb.features.entities import decode_value, read_entity
from streamnb.features.folding import encode
from streamnb.features.links import SHORTEST_LINK, TEXT_END, TEXT_START, add_link
from streamnb.features.names import IGNORE_CASE, code, code_at, codes, is_letter
from streamnb.features.selectors import COMPOUNDS, RULES, STEPS, Sheet
from streamnb.features.tags import TRAITS, value_of
from streamnb.features.tokenizer import SPACE

MAX_HTML_BYTES = 4 * 1024 * 1024
_MAX_MARKUP = 1024
_MAX_ROOT_ATTRIBUTES = 64
_NO_BREAK_SPACE = 0xA0
# Matching selectors may take this many steps, and one more for each byte of the page.
_FREE_STEPS, _STEPS_TO_REOPEN = 200_000, 6

_A, _IMG, _IMAGE, _IFRAME, _FORM, _META = tags.tags("a img image iframe form meta")
_HTML, _BODY, _STYLE, _TEMPLATE, _TABLE = tags.tags("html body style template table")
_TEXTAREA, _XMP, _PLAINTEXT, _P, _BR = tags.tags("textarea xmp plaintext p br")
_HREF, _SRC, _ACTION, _CONTENT, _EQUIV, _REFRESH, _MEDIA, _TYPE, _TEXT_CSS, _BGCOLOR = codes(
    "href src action content http-equiv refresh media type text/css bgcolor"
)
_BACKGROUND = code("background")


class Page(Record):
    """Buffers for a page's visible text, opening tags and links, and for reading it."""

    visible: Array
    markup: Array
    urls: Array
    links: Array
    attributes: Array
    roots: Array
    root_counts: Array
    stack: Array
    deepest: Array
    sheet: Sheet


def new_page() -> Page:
    # A short broken reference, `&#0`, is as long as the character that replaces it.
    return Page(
        np.empty(MAX_HTML_BYTES + PADDING, np.uint8),
        np.empty(_MAX_MARKUP + PADDING, np.uint8),
        np.empty(MAX_HTML_BYTES + PADDING, np.uint8),
        np.empty((MAX_HTML_BYTES // SHORTEST_LINK + 1, 4), np.int64),
        np.empty((MAX_HTML_BYTES // 2, 3), np.int64),
        np.empty((2, _MAX_ROOT_ATTRIBUTES, 3), np.int64),
        np.zeros(2, np.int64),
        np.zeros((tree.LEVELS, tree.COLUMNS), np.int64),
        np.zeros(tags.TAGS, np.int64),
        selectors.new_sheet(MAX_HTML_BYTES),
    )


def visible_text(html: bytes, page: Page) -> bytes:
    return page.visible[: _read(html, page)[0]].tobytes()


def text_and_links(html: bytes, page: Page) -> tuple[bytes, list[tuple[bytes, bytes]]]:
    """Return the visible text, and each link's own text and target."""
    visible, _, _, links = _read(html, page)
    text = page.visible[:visible].tobytes()
    found = page.links[:links].tolist()
    return text, [(text[at:to], page.urls[start:end].tobytes()) for start, end, at, to in found]


def _read(html: bytes, page: Page) -> tuple[int, int, int, int]:
    html = html[:MAX_HTML_BYTES]
    return _fill(np.frombuffer(bytearray(html + PAD), np.uint8), 0, len(html), page)


@kernel
def _fill(html: Array, start: int, end: int, page: Page) -> tuple[int, int, int, int]:
    return read_html(html, start, end, page)


@inner
def read_html(html: Array, at: int, end: int, page: Page) -> tuple[int, int, int, int]:
    """Fill a page. Return the lengths of its visible text, markup, hidden text and links."""
    selectors.clear(page.sheet.state, _FREE_STEPS + end - at)
    page.root_counts[0] = page.root_counts[1] = 0
    stack, deepest, state, text = page.stack, page.deepest, page.sheet.state, page.visible
    start = at
    # Both passes are here, as each further level of calls costs seconds of compiling.
    for is_first in (True, False):
        for tag in range(tags.TAGS):
            deepest[tag] = 0
        at = start
        visible = markup = hidden = links = anchor_level = raw_end = 0
        anchor, depth = -1, tree.BODY_LEVEL
        has_content = is_stale = anchor_shows = False
        restyles = True
        while at < end:
            if restyles and not is_stale:
                _style_roots(html, page)
            restyles = False
            stop = find_either(html, at, end, ord("<"), ord("&"))
            is_text = stop < end and (stop < raw_end or not _opens_markup(html, stop, end))
            if at < stop or is_text:
                has_words = is_text or find_between(html, at, stop, SPACE + 1, 0xFF) < stop
                if has_words and deepest[tree.PENDING] and not is_stale:
                    state[STEPS] -= _STEPS_TO_REOPEN * deepest[tree.PENDING]
                    depth = tree.reopen(stack, deepest, depth) if state[STEPS] >= 0 else depth
                has_content |= has_words
                hides = stack[unsigned(tree.holder(stack, deepest, depth)), tree.HIDES] != 0
                # With styles too many to follow, read everything, and count it as a trick.
                if hides or state[STEPS] < 0:
                    for place in range(at, stop):
                        hidden += html[place] > SPACE
                shows = not hides or state[STEPS] < 0
                anchor_shows |= shows and has_words
                if shows:
                    visible = copy(html, at, stop, text, visible)
                elif at < stop and _leaves_gap(tree.look(stack, depth)):
                    text[visible] = SPACE
                    visible += 1
                if is_text:
                    point, at = read_entity(html, stop, end) if html[stop] == 38 else (60, stop + 1)
                    if shows:
                        point = SPACE if point == _NO_BREAK_SPACE else point
                        visible = encode(point, text, visible)
                    continue
            if stop == end:
                break

            closing = html[unsigned(stop + 1)] == ord("/")
            if stop + 1 + closing == end or not is_letter(html[unsigned(stop + 1 + closing)]):
                at = tags.comment_end(html, stop, end)
                continue
            name, at = tags.read_name(html, stop + 1 + closing, end, ord(">"))
            count, at, closes_itself = tags.read_attributes(html, at, end, page.attributes)
            tag, attributes = tags.tag_of(name), page.attributes[:count]
            traits = TRAITS[unsigned(tag)]
            if not closing and markup < _MAX_MARKUP:
                stop_copy = min(at, end, stop + _MAX_MARKUP - markup)
                markup = copy(html, stop, stop_copy, page.markup, markup)
            if traits & tags.LEAVES_SVG and (not closing or tag in (_P, _BR)):
                while stack[unsigned(depth), tree.FOREIGN]:
                    depth = tree.pop(stack, deepest, depth, depth)

            level, stray = depth, False
            if closing:
                is_last = tree.close_last(stack, deepest, depth, tag, name)
                depth = depth - 1 if is_last else tree.close(stack, deepest, depth, tag, name)
                stray = depth == level and tag not in (_P, _BR, _TABLE)
                level = min(level, depth + 1)
            elif tag in (_HTML, _BODY):
                if is_first and count and not deepest[_TEMPLATE]:
                    restyles = _add_to_root(page, int(tag == _BODY), attributes, has_content)
            elif traits & tags.TABLE_PART and deepest[_TABLE] <= deepest[_TEMPLATE]:
                # Browsers drop a cell outside a table, but a client may have put one around it.
                if value_of(attributes, _BGCOLOR)[1]:
                    ways, color, _, size = tree.look(stack, depth)
                    tree.set_look(stack, depth, (ways, color, UNKNOWN, size))
            elif tag == _FORM and deepest[_FORM]:
                stray = True
            else:
                is_foreign = stack[unsigned(depth), tree.FOREIGN] != 0
                if not is_foreign:
                    ended = tree.ended_by(deepest, tag)
                    if ended:
                        depth = tree.close(stack, deepest, depth, ended, tags.NAMES[ended])
                    depth = tree.make_way(stack, deepest, depth, tag)
                if deepest[tree.PENDING] and not (traits & (tags.SPECIAL | tags.RAW) or is_stale):
                    state[STEPS] -= _STEPS_TO_REOPEN * deepest[tree.PENDING]
                    depth = tree.reopen(stack, deepest, depth) if state[STEPS] >= 0 else depth
                is_unseen = traits & tags.RAW != 0 and tag not in (_TEXTAREA, _XMP, _PLAINTEXT)
                if anchor >= 0 and (tag == _A or depth < anchor_level):
                    links = _end_anchor(page.links, links, anchor, visible, anchor_shows)
                    anchor = -1
                if is_unseen and not (is_foreign and closes_itself):
                    stop = find(html, at, end, ord("<"))
                    stop = stop if is_foreign else tags.raw_end(html, stop, end, name)
                    if tag == _STYLE and is_first and not deepest[_TEMPLATE]:
                        restyles = _add_sheet(html, at, stop, attributes, page.sheet)
                    at = max(at, stop)
                elif tag == _BR and not (count or state[COMPOUNDS]):
                    level = tree.holder(stack, deepest, depth)
                elif not traits & tags.VOID or traits & tags.SPACED:
                    has_content = True
                    while True:
                        implied = tree.missing_parent(stack, depth, tag)
                        opened = implied if implied else tag
                        its_name = tags.NAMES[implied] if implied else name
                        level = depth = tree.push(stack, deepest, depth, opened, its_name)
                        own = attributes[: 0 if implied else count]
                        plain = tree.copy_look(stack, level) and not state[COMPOUNDS]
                        plain = plain and is_plain(opened, own, tree.look(stack, level))
                        if not (plain or is_stale):
                            style_element(page.sheet, html, own, stack, level)
                        if not implied:
                            break
                    # A form that is directly in a table holds nothing.
                    is_empty = tag == _FORM and stack[level, tree.PARENT] < level - 1
                    is_empty |= closes_itself and stack[level, tree.FOREIGN] != 0
                    if traits & tags.VOID or is_empty:
                        depth = tree.pop(stack, deepest, depth, level)
                    elif traits & tags.RAW and not is_foreign:
                        raw_end = end if tag == _PLAINTEXT else tags.raw_end(html, at, end, name)
                if traits & tags.LINKS:
                    added = _add_link(html, tag, attributes, page.urls, page.links, links)
                    if tag == _A and added > links:
                        anchor, anchor_level = links, level
                        anchor_shows = not stack[level, tree.HIDES] or state[STEPS] < 0
                        page.links[anchor, TEXT_START] = visible
                    anchor_shows |= tag == _IMG and not stack[level, tree.WAYS]
                    links = added
            is_stale |= restyles and has_content
            if anchor >= 0 and (depth < anchor_level or (closing and tag == _A)):
                links, anchor = _end_anchor(page.links, links, anchor, visible, anchor_shows), -1
            # What is not displayed does not split a word.
            is_removed = stack[unsigned(level), tree.WAYS] & css.REMOVED != 0
            if traits & tags.SPACED and not stray and (not is_removed or state[STEPS] < 0):
                text[visible] = SPACE
                visible += 1
        if anchor >= 0:
            links = _end_anchor(page.links, links, anchor, visible, anchor_shows)
        if not is_stale:  # No style came too late for what it applies to.
            break
    return visible, markup, hidden, links


@inlined
def _leaves_gap(look: css.Look) -> bool:
    """Text that is hidden only by its colour still separates the words around it."""
    return not look[0] and look[3] > css.TINY


@inlined
def _opens_markup(html: Array, at: int, end: int) -> bool:
    if html[at] != ord("<") or at + 1 == end:
        return False
    return is_letter(html[at + 1]) or html[at + 1] in (33, 47, 63)  # ! / ?


@inner
def _style_roots(html: Array, page: Page) -> None:
    """Set the looks of html and body, which every page has whether or not it has their tags."""
    stack = page.stack
    tree.set_look(stack, 0, (0, 0, WHITE, css.NORMAL_SIZE))
    for level in range(2):
        tag = _BODY if level else _HTML
        stack[level, tree.TAG], stack[level, tree.NAME] = tag, tags.NAMES[tag]
        attributes = page.roots[level][: page.root_counts[level]]
        # Many small sheets could otherwise have long attributes read again and again.
        for index in range(len(attributes)):
            page.sheet.state[STEPS] -= 1 + attributes[index, 2] - attributes[index, 1]
        if page.sheet.state[STEPS] >= 0:
            style_element(page.sheet, html, attributes, stack, level)


@inner
def _add_to_root(page: Page, level: int, attributes: Array, is_late: bool) -> bool:
    """A second html or body tag gives the first the attributes it lacks. Return if it did."""
    root = page.roots[level]
    count = before = page.root_counts[level]
    for index in range(len(attributes)):
        page.sheet.state[STEPS] -= count // 8
        if page.sheet.state[STEPS] < 0 or count == _MAX_ROOT_ATTRIBUTES:
            page.sheet.state[STEPS] = -1
            return True
        if not value_of(root[:count], attributes[index, 0])[1]:
            for column in range(3):
                root[count, column] = attributes[index, column]
            if is_late and root[count, 0] == _BGCOLOR:
                # Not every client paints it, so it is as unknown as an image.
                root[count, 0] = _BACKGROUND
            count += 1
    page.root_counts[level] = count
    return bool(count > before)


@inner
def _add_sheet(html: Array, start: int, end: int, attributes: Array, sheet: Sheet) -> bool:
    """Read a style element, and return whether it has rules that matter."""
    before = sheet.state[RULES]
    low, high = value_of(attributes, _MEDIA)
    applies = sheets.read_media(sheet.values, 0, decode_value(html, low, high, sheet.values, 0))
    low, high = value_of(attributes, _TYPE)
    if low < high and code_at(html, low, high, IGNORE_CASE) != _TEXT_CSS:
        applies = min(applies, sheets.SOMETIMES)
    if applies != sheets.NEVER:
        sheets.read_sheet(sheet, html, start, end, applies)
    return bool(sheet.state[RULES] > before or sheet.state[STEPS] < 0)


@inner
def _add_link(
    html: Array, tag: int, attributes: Array, urls: Array, links: Array, count: int
) -> int:
    name = _SRC if tag in (_IMG, _IMAGE, _IFRAME) else _ACTION if tag == _FORM else _HREF
    if tag == _META:
        start, stop = value_of(attributes, _EQUIV)
        if code_at(html, start, stop, IGNORE_CASE) != _REFRESH:
            return count
        name = _CONTENT
    start, stop = value_of(attributes, name)
    return add_link(html, start, stop, tag == _META, urls, links, count)


@inlined
def _end_anchor(links: Array, count: int, anchor: int, visible: int, shows: bool) -> int:
    """Give an anchor its text, or drop it if nothing of it was seen. Return the count of links."""
    links[anchor, TEXT_END] = visible
    if shows:
        return count
    for link in range(anchor, count - 1):
        for column in range(4):
            links[link, column] = links[link + 1, column]
    return count - 1

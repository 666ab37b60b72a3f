"""An element's look, from its kind, its attributes, the style sheets and its inline style."""

import numpy as np

from streamnb.arrays.jit import Array, inlined, inner
from streamnb.arrays.machine import unsigned
from streamnb.arrays.strings import hash_of
from streamnb.features import css, selectors, tree
from streamnb.features.colors import TRANSPARENT, UNKNOWN, read_color
from streamnb.features.css_text import clean, skip_spaces, trim
from streamnb.features.entities import decode_value
from streamnb.features.names import codes
from streamnb.features.selectors import COMPOUNDS, STEPS, TEXT, Sheet
from streamnb.features.tags import RAW, STYLED, TABLE_PART, TRAITS, tags, value_of

_STYLE, _HIDDEN, _COLOR, _TEXT, _BGCOLOR, _BACKGROUND, _SIZE, _HREF, _OPEN = codes(
    "style hidden color text bgcolor background size href open"
)
_STYLING = _STYLE, _HIDDEN, _COLOR, _TEXT, _BGCOLOR, _BACKGROUND, _HREF
_A, _FONT, _BODY, _TABLE, _MARQUEE, _MARK = tags("a font body table marquee mark")
_TEMPLATE, _DETAILS, _DIALOG, _DATALIST, _RP, _SVG = tags("template details dialog datalist rp svg")
# After the declarations in a row of `Sheet.inline_styles`: how many, and the hash of their text.
_DECLARED, _HASH = css.PROPERTIES, css.PROPERTIES + 1


@inlined
def is_plain(tag: int, attributes: Array, look: css.Look) -> bool:
    """Return whether nothing but a style sheet could change an element's look."""
    is_normal = look[3] == css.NORMAL_SIZE
    plain = not TRAITS[unsigned(tag)] & (STYLED | RAW) or (tag == _TABLE and is_normal)
    for index in range(len(attributes)):
        name = attributes[unsigned(index), 0]
        plain &= name not in _STYLING and (name != _SIZE or is_normal)
    return plain


@inner
def style_element(sheet: Sheet, html: Array, attributes: Array, stack: Array, level: int) -> None:
    """Set the look of the element that has just been opened."""
    row, state = stack[unsigned(level)], sheet.state
    for kind in range(css.PROPERTIES):
        row[kind] = 0
    tag, ways, declares = row[tree.TAG], 0, False
    if TRAITS[tag] & (STYLED | RAW):
        ways, declares = _defaults(tag, attributes, row), True
    has_background = tag in (_BODY, _TABLE, _MARQUEE) or TRAITS[tag] & TABLE_PART != 0
    style_start = style_end = 0
    # Backwards, because the first of two attributes with one name counts.
    for index in range(len(attributes) - 1, -1, -1):
        name, start, stop = attributes[index, 0], attributes[index, 1], attributes[index, 2]
        if name == _STYLE:
            style_start, style_end = start, stop
            continue
        if name == _HIDDEN and not row[tree.FOREIGN]:
            kind, value = css.DISPLAY, 1
        elif (name == _COLOR and tag == _FONT) or (name == _TEXT and tag == _BODY):
            kind, value = css.COLOR, _color(html, start, stop)
        elif name == _BGCOLOR and has_background:
            kind, value = css.BACKGROUND, _color(html, start, stop)
        elif name == _BACKGROUND and has_background and start < stop:
            kind, value = css.IMAGE, UNKNOWN
        elif name == _SIZE and tag == _FONT:
            kind, value = css.FONT_SIZE, css.NORMAL_SIZE
        elif name == _HREF and tag == _A:
            kind, value = css.COLOR, UNKNOWN
        else:
            continue
        row[kind], declares = css.declaration(0, value), True
    if state[COMPOUNDS] and state[STEPS] >= 0:
        moved = row[tree.MOVED] != 0
        declares |= selectors.match(sheet, html, row[tree.NAME], attributes, level, moved, row)
    if style_start < style_end:
        inline = sheet.inline_styles[_inline_style(sheet, html, style_start, style_end)]
        for kind in range(css.PROPERTIES):
            row[kind] = max(row[kind], inline[kind])
        declares |= inline[_DECLARED] > 0
    row[tree.DECLARES] = 2 * ways + declares
    if declares or not tree.copy_look(stack, level):
        tree.inherit(stack, level)


@inlined
def _inline_style(sheet: Sheet, html: Array, start: int, end: int) -> int:
    """Return the row of what a style attribute declares. Layouts repeat a few, so they are kept."""
    hashed = np.int64(hash_of(html, start, end, sheet.seeds))
    place = int(hashed & len(sheet.inline_styles) - 1)
    row = sheet.inline_styles[place]
    if row[_HASH] != hashed:
        for kind in range(css.PROPERTIES):
            row[kind] = 0
        first, stop = sheet.state[TEXT], decode_value(html, start, end, sheet.values, 0)
        stop = clean(sheet.values, 0, stop, sheet.text, first)
        row[_DECLARED] = css.declare(sheet.text, first, stop, css.INLINE, 0, row)
        row[_HASH] = hashed
    return place


@inlined
def _defaults(tag: int, attributes: Array, row: Array) -> int:
    """Declare what a browser's own style sheet does. Return the ways that no rule can undo."""
    is_closed = tag in (_DETAILS, _DIALOG) and not value_of(attributes, _OPEN)[1]
    if tag in (_DETAILS, _DIALOG, _DATALIST, _RP):
        if tag in (_DATALIST, _RP) or (tag == _DIALOG and is_closed):
            row[css.DISPLAY] = css.declaration(0, 1)
        return css.FOLDED if tag == _DETAILS and is_closed else 0
    if tag in (_TEMPLATE, _SVG):
        return css.REMOVED if tag == _TEMPLATE else css.UNDRAWN
    # Controls have a font of their own, and so do tables in a page with no modern doctype.
    row[css.FONT_SIZE] = css.declaration(0, css.INHERITED if tag == _MARK else css.NORMAL_SIZE)
    row[css.COLOR] = css.declaration(0, css.INHERITED if tag == _TABLE else UNKNOWN)
    return 0


@inner
def _color(html: Array, start: int, end: int) -> int:
    start = skip_spaces(html, start, end)
    end = trim(html, start, end)
    color, after = read_color(html, start, end)
    # An attribute knows no functions, and no transparency.
    return color if after == end and color != TRANSPARENT and html[end - 1] != 41 else UNKNOWN

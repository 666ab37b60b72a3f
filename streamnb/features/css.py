"""Whether an element's inline style hides its text from the reader."""

from streamnb.arrays.jit import Array, inner
from streamnb.arrays.machine import find
from streamnb.features.names import (
    IGNORE_CASE,
    code,
    code_at,
    codes,
    digit_value,
    is_digit,
    is_letter,
)

# Ways to be hidden, as bits. A child can undo the last two, and mail layouts often do.
REMOVED, NOT_VISIBLE, TINY = 1, 2, 4
# Colours are 0xRRGGBB, or one of these.
UNKNOWN, TRANSPARENT = -1, -2
WHITE = 0xFFFFFF

_DISPLAY, _VISIBILITY, _OPACITY, _OVERFLOW, _COLOR, _TRANSFORM, _SCALE = codes(
    "display visibility opacity overflow color transform scale"
)
_FONTS = codes("font font-size")
_BACKGROUNDS = codes("background background-color background-image")
_SIZES = codes("height max-height width max-width")
_OFFSETS = codes("left top text-indent margin-left margin-top")
_NONE, _HIDDEN, _COLLAPSE, _INHERIT = codes("none hidden collapse inherit")
_RELATIVE_UNITS = codes("em ex")
_RGB = codes("rgb rgba")
_REM, _WHITE, _BLACK, _TRANSPARENT = map(code, ("rem", "white", "black", "transparent"))

Look = tuple[int, int, int]
"""How an element's text looks: the ways it is hidden, its colour, and its background."""


@inner
def is_hidden(look: Look) -> bool:
    hidden, color, background = look
    if hidden or color == TRANSPARENT:
        return True
    if color < 0 or background < 0:
        return False
    contrast = 0
    for shift in (0, 8, 16):
        contrast += abs((color >> shift & 0xFF) - (background >> shift & 0xFF))
    return contrast < 24


@inner
def restyle(html: Array, start: int, end: int, look: Look) -> Look:
    """Return the look that a style attribute's value gives an element."""
    hidden, color, background = look
    clips = has_no_size = False
    while start < end:
        stop = find(html, start, end, ord(";"))
        colon = find(html, start, stop, ord(":"))
        name, _ = _word(html, start, colon)
        value = skip_spaces(html, colon + 1, stop)
        if name == _DISPLAY:
            hidden |= REMOVED if _word(html, value, stop)[0] == _NONE else 0
        elif name == _VISIBILITY:
            hides = _word(html, value, stop)[0] in (_HIDDEN, _COLLAPSE)
            hidden = hidden | NOT_VISIBLE if hides else hidden & ~NOT_VISIBLE
        elif name == _OPACITY:
            hidden |= REMOVED if _number(html, value, stop)[0] <= 0.05 else 0
        elif name == _TRANSFORM:
            function, after = _word(html, value, stop)
            hidden |= (
                REMOVED if function == _SCALE and _number(html, after + 1, stop)[0] == 0 else 0
            )
        elif name in _FONTS:
            hidden = _resize(html, value, stop, hidden)
        elif name == _OVERFLOW:
            clips = _word(html, value, stop)[0] == _HIDDEN
        elif name in _SIZES:
            has_no_size |= _number(html, value, stop)[0] <= 1
        elif name in _OFFSETS:
            hidden |= REMOVED if _number(html, value, stop)[0] <= -999 else 0
        elif name == _COLOR:
            color = read_color(html, value, stop, color)
        elif name in _BACKGROUNDS:
            background = read_background(html, value, stop, background)
        start = stop + 1
    return hidden | (REMOVED if clips and has_no_size else 0), color, background


@inner
def read_background(html: Array, start: int, end: int, inherited: int) -> int:
    color = read_color(html, start, end, inherited)
    return inherited if color == TRANSPARENT else color


@inner
def read_color(html: Array, start: int, end: int, inherited: int) -> int:
    name, after = _word(html, start, end)
    if name in (_INHERIT, _NONE):
        return inherited
    if name in (_WHITE, _BLACK):
        return WHITE if name == _WHITE else 0
    if name == _TRANSPARENT:
        return TRANSPARENT
    color = digits = 0
    if name in _RGB:
        for _ in range(3):
            channel, after = _number(html, skip_spaces(html, after + 1, end), end)
            if not 0 <= channel <= 255:
                return UNKNOWN
            color = color << 8 | int(channel)
        opacity, _after = _number(html, skip_spaces(html, after + 1, end), end)
        return TRANSPARENT if opacity <= 0.05 else color
    start += start < end and html[start] == ord("#")
    while start + digits < end and digits < 6 and digit_value(html[start + digits], 16) >= 0:
        color = color << 4 | digit_value(html[start + digits], 16)
        digits += 1
    if digits == 3:
        return ((color & 0xF00) << 8 | (color & 0xF0) << 4 | color & 0xF) * 0x11
    return color if digits == 6 else UNKNOWN


@inner
def _resize(html: Array, start: int, end: int, hidden: int) -> int:
    size, after = _number(html, start, end)
    unit, _ = _word(html, after, end)
    if after < end and html[after] == ord("%"):
        return hidden | (TINY if size <= 15 else 0)
    if unit in _RELATIVE_UNITS:
        return hidden | (TINY if size <= 0.15 else 0)
    return hidden | TINY if size <= (0.15 if unit == _REM else 2) else hidden & ~TINY


@inner
def skip_spaces(html: Array, start: int, end: int) -> int:
    while start < end and html[start] <= ord(" "):
        start += 1
    return start


@inner
def _word(html: Array, start: int, end: int) -> tuple[int, int]:
    """Return the code of the next word, and where it ends."""
    start = stop = skip_spaces(html, start, end)
    while stop < end and (is_letter(html[stop]) or html[stop] == ord("-")):
        stop += 1
    return code_at(html, start, stop, IGNORE_CASE), stop


@inner
def _number(html: Array, at: int, end: int) -> tuple[float, int]:
    """Return the number at a place, and where it ends. With none there, it is huge."""
    negative = at < end and html[at] == ord("-")
    start = at = at + negative
    value, scale = 0.0, 0.0
    while at < end and (is_digit(html[at]) or html[at] == ord(".")):
        if html[at] == ord("."):
            scale = 1.0
        else:
            value, scale = value * 10 + (html[at] - ord("0")), scale * 10
        at += 1
    if at == start:
        return 1e300, at
    return (-value if negative else value) / max(scale, 1.0), at

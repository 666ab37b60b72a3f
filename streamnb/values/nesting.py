"""How deep JSON may be nested, through any interface.

Python's own limit is the size of the stack, so what one thread decodes could overflow another's.
"""

from itertools import accumulate

import msgspec

MAX_DEPTH = 100
_BYTES_AT_A_TIME = 2**16
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")  # As signed bytes, 1 and -1.
_OTHERS = bytes(set(range(256)) - set(b'[{]}"'))


class TooDeep(msgspec.DecodeError):
    def __str__(self) -> str:
        return f"it is nested over {MAX_DEPTH} levels, which is too deep"


def shallow[T: bytes | str](json: T) -> T:
    """Return some JSON, or raise TooDeep. It need not be valid, and is not decoded."""
    data = json.encode(errors="replace") if isinstance(json, str) else json
    if len(data) <= MAX_DEPTH or data.count(b"[") + data.count(b"{") <= MAX_DEPTH:
        return json
    if b"\\" in data:
        data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks, depth, quotes = data.translate(_STEPS, _OTHERS).replace(b'""', b""), 0, 0
    for at in range(0, len(marks), _BYTES_AT_A_TIME):
        pieces = marks[at : at + _BYTES_AT_A_TIME].split(b'"')
        outside_strings = memoryview(b"".join(pieces[quotes % 2 :: 2])).cast("b")
        depths = list(accumulate(outside_strings, initial=depth))
        if max(depths) > MAX_DEPTH:
            raise TooDeep
        depth, quotes = depths[-1], quotes + len(pieces) - 1
    return json

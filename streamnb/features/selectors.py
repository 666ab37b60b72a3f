"""CSS selectors: stored as they are read, and matched as elements open, from the top down.

A selector is a chain of compounds, such as `div.a`. Each is filed under one of its names, and
remembers the deepest open element that matched it, so no element ever looks at its ancestors.
A match in doubt may show text, but never hides any.
"""

import numpy as np

from streamnb.arrays.jit import Array, inlined, inner
from streamnb.arrays.machine import PADDING, find, folded_product, unsigned
from streamnb.arrays.records import Record
from streamnb.arrays.strings import SEEDS
from streamnb.features import css
from streamnb.features.css_text import COMMENT, QUOTED, skip_spaces, word
from streamnb.features.entities import decode_value
from streamnb.features.names import IGNORE_CASE, code_at, codes, is_digit, is_letter

CAPACITY = 1 << 16
_SLOTS = 4 * CAPACITY

# The sheet's state. With no STEPS left, because it is full or too slow to match, we give up.
_SEED, _PAGE, _ELEMENT, STEPS, TEXT, RULES, ORDER, COMPOUNDS, _TESTS, _MATCHES = range(10)
# A name: its hash, the page that uses it, its last compound, and the last element that had it.
_HASH, _USED_ON, _LAST, _SEEN_ON, _SEEN_START, _SEEN_END = range(6)
# A compound. MATCHED is twice a level, plus one if in doubt.
_NEXT, _FIRST_TEST, _END_TEST, _COMBINATOR, RULE, RANK, DOUBT, _MATCHED = range(8)
_TYPE, _CLASS, _ID, _ATTRIBUTE, _ANY = range(5)
_DESCENDANT, _CHILD = 1, 2
_NO, _MAYBE, _YES = range(3)

_CLASS_NAME, _ID_NAME, _HREF, _HTML, _ROOT, _LINK = codes("class id href html root link")
# These do not apply to an element's own text as a mail is opened.
_NEVER = codes("hover active focus visited target before after selection placeholder marker")


class Sheet(Record):
    """A page's style rules, and which of their selectors the open elements match."""

    state: Array
    text: Array
    values: Array
    names: Array
    tests: Array
    compounds: Array
    rules: Array
    matches: Array
    inline_styles: Array
    seeds: Array


def new_sheet(size: int) -> Sheet:
    state = np.zeros(10, np.int64)
    state[_SEED] = SEEDS[0] >> 2
    return Sheet(
        state,
        np.empty(4 * size + PADDING, np.uint8),
        np.empty(2 * size + PADDING, np.uint8),
        np.zeros((_SLOTS, 6), np.int64),
        np.empty((CAPACITY, 4), np.int64),
        np.empty((CAPACITY, 8), np.int64),
        np.empty((CAPACITY, css.PROPERTIES), np.int64),
        np.empty((CAPACITY, 3), np.int64),
        np.zeros((512, css.PROPERTIES + 2), np.int64),
        SEEDS,
    )


@inlined
def clear(state: Array, steps: int) -> None:
    state[_PAGE] += 1
    state[STEPS], state[ORDER] = steps, 1
    state[TEXT] = state[RULES] = state[COMPOUNDS] = state[_TESTS] = state[_MATCHES] = 0


@inner
def _slot(state: Array, names: Array, kind: int, name: int, text: Array, at: int, end: int) -> int:
    """Return the slot of a code or of some text, in any case. It may be one that is unused."""
    mixed = folded_product(unsigned(state[_SEED] ^ name * 8 + kind), unsigned(0x5851F42D4C957F2D))
    for place in range(at, end):
        byte = text[place] | (IGNORE_CASE if is_letter(text[place]) else 0)
        mixed = folded_product(mixed ^ unsigned(byte), unsigned(0x5851F42D4C957F2D))
    hashed = np.int64(mixed >> unsigned(1))
    slot = hashed & _SLOTS - 1
    while names[slot, _USED_ON] == state[_PAGE] and names[slot, _HASH] != hashed:
        slot = slot + 1 & _SLOTS - 1
    if state[_ELEMENT] < 0 and names[slot, _USED_ON] != state[_PAGE]:
        names[slot, _HASH], names[slot, _USED_ON], names[slot, _LAST] = hashed, state[_PAGE], -1
    return int(slot)


@inner
def _unquote(text: Array, at: int, end: int, is_string: bool) -> tuple[int, int]:
    """Restore a name or string in place. Return where it now ends, and where it ended."""
    written = at
    while at < end:
        byte = int(text[at])
        if byte == QUOTED and at + 1 < end:
            at += 1
            byte = text[at] & 0x7F
        elif not (is_letter(byte) or byte >= 0x80) and (
            is_string or not (is_digit(byte) or byte in (ord("-"), ord("_")))
        ):
            break
        text[written] = byte
        written, at = written + 1, at + 1
    return written, at


@inner
def add_selector(sheet: Sheet, at: int, end: int, in_doubt: bool) -> tuple[int, bool]:
    """File a selector for the next rule. Return where it ends, and whether it is understood."""
    state, text, compounds, tests = sheet.state, sheet.text, sheet.compounds, sheet.tests
    element, state[_ELEMENT] = state[_ELEMENT], -1  # Names that are looked up now are added.
    first = count = state[COMPOUNDS]
    test = state[_TESTS]
    specificity = combinator = 0
    understood = applies = True
    at = skip_spaces(text, at, end)
    while True:
        if count == CAPACITY or test == CAPACITY:
            state[STEPS], at, applies = -1, end, False
            break
        start, begin, key, key_kind = at, test, -1, -1
        while at < end and text[at] not in (32, 43, 44, 62, 126) and test < CAPACITY:  # + , > ~
            byte, kind, name, operator = text[at], -1, 0, 0
            low = high = at + 1
            if byte == COMMENT or (byte == ord("*") and at == start):
                at += 1
            elif byte in (ord("."), ord("#")):
                kind, operator = (_CLASS if byte == ord(".") else _ID), ord("=")
                understood &= not is_digit(text[low + (text[low] == ord("-"))])
                high, at = _unquote(text, low, end, False)
                understood &= high > low
            elif byte == ord("["):
                kind, stop = _ATTRIBUTE, find(text, at, end, ord("]"))
                name, operator, low, high = _attribute_test(text, at + 1, stop)
                if operator < 0:
                    kind, understood = -1, False
                at = min(stop + 1, end)
            elif byte == ord(":"):
                name, at = word(text, low + (low < end and text[low] == ord(":")), end)
                if name in (_ROOT, _LINK):
                    kind, name = (_TYPE, _HTML) if name == _ROOT else (_ATTRIBUTE, _HREF)
                    specificity += 63 if kind == _TYPE else 0
                elif name in _NEVER:
                    applies = False
                else:
                    understood, at = False, _after_arguments(text, at, end)
            elif at == start and is_letter(byte):
                high, at = _unquote(text, start, end, False)
                kind, name = _TYPE, code_at(text, start, high, IGNORE_CASE)
            else:
                # What came before may have been a namespace.
                understood, at, begin, key, key_kind = False, at + 1, test, -1, -1
            if kind >= 0:
                is_text = kind in (_CLASS, _ID)
                slot = _slot(state, sheet.names, kind, name, text, low, high if is_text else low)
                tests[test, 0], tests[test, 1] = slot, operator
                tests[test, 2], tests[test, 3] = low, high
                test += 1
                specificity += 1 if kind == _TYPE else 4096 if kind == _ID else 64
                if key_kind not in (_CLASS, _ID):
                    key, key_kind = slot, kind
        understood &= at > start
        row = compounds[count]
        row[_NEXT] = key if key >= 0 else _slot(state, sheet.names, _ANY, 0, text, at, at)
        row[_FIRST_TEST], row[_END_TEST], row[_COMBINATOR] = begin, test, combinator
        row[RULE] = row[_MATCHED] = -1
        count += 1
        at = skip_spaces(text, at, end)
        if at == end or text[at] == ord(","):
            break
        combinator = _CHILD if text[at] == ord(">") else _DESCENDANT
        if text[at] in (ord("+"), ord("~")):
            understood, count, combinator = False, first, 0
        at = skip_spaces(text, at + (text[at] in (43, 62, 126)), end)
    if applies:
        row = compounds[count - 1]
        row[RULE], row[DOUBT] = state[RULES], in_doubt
        specificity = min(specificity + 1, css.MOST_SPECIFIC) if understood else css.MOST_SPECIFIC
        row[RANK] = specificity * css.SPECIFICITY
        for each in range(first, count):
            slot = compounds[each, _NEXT]
            compounds[each, _NEXT], sheet.names[slot, _LAST] = sheet.names[slot, _LAST], each
        state[COMPOUNDS] = count
    # Tests are never taken back, so they also bound the names in use.
    state[_TESTS], state[_ELEMENT] = test, element
    return at, understood


@inner
def _after_arguments(text: Array, at: int, end: int) -> int:
    depth = 0
    while at < end and (depth or text[at] == ord("(")):
        depth += int(text[at] == ord("(")) - int(text[at] == ord(")"))
        at += 1
    return at


@inner
def _attribute_test(text: Array, at: int, end: int) -> tuple[int, int, int, int]:
    """Return the name, operator and value's range. The operator is -1 if not understood."""
    start = skip_spaces(text, at, end)
    stop, at = _unquote(text, start, end, False)
    name, at = code_at(text, start, stop, IGNORE_CASE), skip_spaces(text, at, end)
    if at == end:
        return name, 0, at, at
    operator = int(text[at])
    at += operator in (36, 42, 94, 124, 126)  # $ * ^ | ~
    if at == end or text[at] != ord("="):
        return name, -1, at, at
    start = skip_spaces(text, at + 1, end)
    is_string = start < end and text[start] in (ord('"'), ord("'"))
    is_valid = is_string or is_letter(text[start])
    stop, at = _unquote(text, start + is_string, end, is_string)
    is_valid &= skip_spaces(text, at + is_string, end) == end
    return name, (operator if is_valid else -1), start + is_string, stop


@inner
def match(
    sheet: Sheet, html: Array, name: int, attributes: Array, level: int, moved: bool, row: Array
) -> bool:
    """Add to a row what the rules declare for an element. Return whether any applied."""
    state, names, values, compounds = sheet.state, sheet.names, sheet.values, sheet.compounds
    matches, count = sheet.matches, sheet.state[_MATCHES]
    while count and matches[count - 1, 2] >> 1 >= level:
        count -= 1
        compounds[matches[count, 0], _MATCHED] = matches[count, 1]
    state[_MATCHES] = found = count
    state[_ELEMENT] += 1

    # First mark the element's names, and list the compounds that are filed under them.
    written = 0
    for index in range(-2, len(attributes)):
        kind = _ANY if index == -2 else _TYPE if index == -1 else _ATTRIBUTE
        key = 0 if index == -2 else name if index == -1 else attributes[index, 0]
        slot = _slot(state, names, kind, key, values, written, written)
        is_list = index >= 0 and key == _CLASS_NAME
        has_names = is_list or (index >= 0 and key == _ID_NAME)
        if names[slot, _USED_ON] != state[_PAGE] and not has_names:
            continue
        if names[slot, _SEEN_ON] == state[_ELEMENT]:
            continue
        at = start = written
        if index >= 0:
            written = decode_value(html, attributes[index, 1], attributes[index, 2], values, at)
        stop = written
        while True:
            if names[slot, _USED_ON] == state[_PAGE] and names[slot, _SEEN_ON] != state[_ELEMENT]:
                names[slot, _SEEN_ON] = state[_ELEMENT]
                names[slot, _SEEN_START], names[slot, _SEEN_END] = start, stop
                compound = names[slot, _LAST]
                while compound >= 0 and found < CAPACITY:
                    matches[found, 0], found = compound, found + 1
                    compound = compounds[compound, _NEXT]
            if not has_names or at >= written:
                break
            start = stop = at
            while stop < written and not (is_list and values[stop] in (9, 10, 12, 13, 32)):
                stop += 1
            slot = _slot(state, names, _CLASS if is_list else _ID, 0, values, start, stop)
            at = stop + 1

    steps = state[STEPS] - (found - count) if found < CAPACITY else -1
    applied, kept = False, count
    for index in range(count, found):
        compound, result = matches[index, 0], _YES
        combinator = compounds[compound, _COMBINATOR]
        if combinator:
            above = compounds[compound - 1, _MATCHED]
            if above < 0 or (combinator == _CHILD and above >> 1 != level - 1 and not moved):
                continue
            result = _MAYBE if moved or above & 1 else _YES
        for test in range(compounds[compound, _FIRST_TEST], compounds[compound, _END_TEST]):
            slot, operator = sheet.tests[test, 0], sheet.tests[test, 1]
            steps -= 1
            if steps < 0 or names[slot, _SEEN_ON] != state[_ELEMENT]:
                result = _NO
                break
            if operator:
                own = values[names[slot, _SEEN_START] : names[slot, _SEEN_END]]
                wanted = sheet.text[sheet.tests[test, 2] : sheet.tests[test, 3]]
                steps -= 1 + len(wanted) * (len(own) if operator in (42, 126) else 1) // 4
                result = min(result, _compare(own, operator, wanted)) if steps >= 0 else _NO
        if result == _NO:
            continue
        rule = compounds[compound, RULE]
        if rule < 0:
            matches[kept, 0], matches[kept, 2] = compound, 2 * level + (result == _MAYBE)
            kept += 1
            continue
        applied, steps = True, steps - 8
        for kind in range(css.PROPERTIES):
            declared = sheet.rules[rule, kind]
            if declared:
                declared |= compounds[compound, RANK]
                if result == _MAYBE or compounds[compound, DOUBT]:
                    declared = css.only_showing(kind, declared)
                row[kind] = max(row[kind], declared)
    # Only now, or an element could pass for its own ancestor.
    for index in range(count, kept):
        matches[index, 1] = compounds[matches[index, 0], _MATCHED]
        compounds[matches[index, 0], _MATCHED] = matches[index, 2]
    state[_MATCHES], state[STEPS] = kept, steps
    return applied


@inner
def _compare(own: Array, operator: int, wanted: Array) -> int:
    """Whether case matters depends on the mail client, so a match in another case is in doubt."""
    spare = len(own) - len(wanted)
    if spare < 0 or (operator == ord("=") and spare) or (operator != ord("=") and not len(wanted)):
        return _NO
    best = _NO
    first = spare if operator == ord("$") else 0
    for start in range(first, (spare if operator in (ord("*"), ord("~")) else first) + 1):
        stop, result = start + len(wanted), _YES
        if operator == ord("~") and start and own[start - 1] > 32:
            continue
        if start < spare and operator in (ord("~"), ord("|")):
            result = _YES if (own[stop] <= 32 if operator == ord("~") else own[stop] == 45) else _NO
        for place in range(len(wanted)):
            difference = own[start + place] ^ wanted[place]
            if difference:
                result = min(result, _MAYBE if difference == IGNORE_CASE else _NO)
        best = max(best, result)
    return best

"""Documents split into pieces, and the kernel that writes each piece's features."""

from streamnb.arrays.jit import Array, inner, kernel_of_fixed_types
from streamnb.arrays.segments import BLOCK, COMMON
from streamnb.features.buffer import (
    OVERFLOWED,
    SEGMENTS,
    WEIGHT,
    WRITTEN,
    FeatureBuffer,
    constant,
    end_segment,
    put_constant,
    write,
    write_constant,
)
from streamnb.features.domains import Hosts
from streamnb.features.headers import write_headers
from streamnb.features.html import MAX_HTML_BYTES, Page, read_html
from streamnb.features.recipe import Recipe
from streamnb.features.senders import write_posing
from streamnb.features.text import blank_encoded_lines, write_text, write_words
from streamnb.features.tokenizer import LOWER_CASE, UNKNOWN_CHARSET, Line, split
from streamnb.features.urls import write_page_links, write_text_links
from streamnb.features.workspace import Workspace

# Kinds of piece. MARKUP is HTML whose text comes separately. A FEATURE is written as it is.
# A SENDER is a decoded From field. After a RESTART, words count from zero again.
TEXT, TITLE, HEADERS, HTML, MARKUP, FEATURE, SENDER, RESTART = range(8)
_KINDS = 8

Piece = tuple[int, bytes]

_MARKUP_WORDS = 80
# Honest mail hides a preview line or two.
_MUCH_HIDDEN_TEXT = 500

_HTML = constant("html:")
_HIDDEN_TEXT = constant("trick:hidden-text")
_MARKUP_ALPHABET = LOWER_CASE | UNKNOWN_CHARSET


def weighted(kind: int, weight: int) -> int:
    """Return the kind of a piece whose features each count `weight` times."""
    return kind + _KINDS * (weight - 1)


@kernel_of_fixed_types
def write_pieces(work: Workspace, recipe: Recipe, documents: int) -> bool:
    """Write the features of the documents that are loaded. Return whether they fit."""
    data, buffer, line, hosts, page = work.source, work.buffer, work.line, work.hosts, work.page
    buffer.state[WRITTEN] = buffer.state[OVERFLOWED] = buffer.state[SEGMENTS] = 0
    for document in range(documents):
        read = pages = 0
        for piece in range(work.first_pieces[document], work.first_pieces[document + 1]):
            kind = work.kinds[piece] % _KINDS
            start, end = work.piece_bounds[piece], work.piece_bounds[piece + 1]
            buffer.state[WEIGHT] = work.kinds[piece] // _KINDS + 1
            text = data
            if kind == FEATURE:
                write(buffer, data, 0, start, end)
            elif kind == RESTART:
                read = 0
            elif kind == HEADERS:
                write_headers(data, start, end, recipe.provenance, line, hosts, buffer)
            elif kind == SENDER and recipe.provenance:
                write_posing(data, start, end, hosts, buffer)
            elif kind in (HTML, MARKUP) and (recipe.mail or read < recipe.words):
                length = _read_page(
                    data, start, end, pages, read, recipe, line, page, hosts, buffer
                )
                text, start, end = page.visible, 0, length if kind == HTML else 0
                kind, pages = TEXT, pages + 1
            if kind == TEXT and recipe.mail:
                blank_encoded_lines(text, start, end, buffer)
                if recipe.provenance:
                    write_text_links(text, start, end, hosts, buffer, True)
                end_segment(buffer, BLOCK)
            if kind in (TEXT, TITLE):
                read = write_text(
                    text, start, end, kind == TITLE, read, recipe, line, work.folding, buffer
                )
            end_segment(buffer, COMMON)
        work.first_segments[document + 1] = buffer.state[SEGMENTS]
    return not buffer.state[OVERFLOWED]


@inner
def _read_page(
    html: Array,
    start: int,
    end: int,
    pages: int,
    read: int,
    recipe: Recipe,
    line: Line,
    page: Page,
    hosts: Hosts,
    buffer: FeatureBuffer,
) -> int:
    """Write the features of HTML's markup and links, after that many pages and words.

    Return the length of its text in `page.visible`.
    """
    visible, markup, hidden, links = read_html(html, start, min(end, start + MAX_HTML_BYTES), page)
    if recipe.mail and read < recipe.words:
        if recipe.provenance:
            write_text_links(page.markup, 0, markup, hosts, buffer, False)
        words = split(page.markup, 0, markup, _MARKUP_ALPHABET, line, 0)
        write_words(
            line, min(words, _MARKUP_WORDS), put_constant(line.text, 0, _HTML), True, buffer
        )
        if hidden > _MUCH_HIDDEN_TEXT:
            write_constant(buffer, _HIDDEN_TEXT)
        end_segment(buffer, BLOCK if pages else COMMON)
    if recipe.provenance:
        write_page_links(page, links, hosts, buffer)
        end_segment(buffer, BLOCK)
    return visible

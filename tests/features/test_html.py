import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from tests.models import features_of


def mail(html):
    return b"Content-Type: text/html; charset=utf-8\n\n" + html.encode()


def visible(html):
    return " ".join(features_of(mail(html), "textbook"))


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("V<b>ia</b>g<!-- a > b -->ra<br>now", "viagra now"),
        ("<title>no</title><style>p{a:b}</style><script>if(a<b)no()</SCRIPT>yes", "yes"),
        ("<a href='x>y' title=\"no\">link</a>", "link"),
        ("1 < 2 &amp; AT&T&nbsp;caf&eacute; &#72;&#x69 &bogus;", "1 2 at t café hi bogus"),
        ("fr&#8203;ee mo&shy;ney c&zwnj;ash", "free money cash"),
        ("<template><p>no</p></template><p style='font:bold 9pt a;transform:scale(1)'>yes", "yes"),
        ("<td>a<td>b</table>c<p x", "a b c"),
        ("<!DOCTYPE html><?xml x?>text<!-- never closed", "text"),
    ],
)
def test_only_what_a_reader_sees_is_text(html, expected):
    assert visible(html) == expected


@pytest.mark.parametrize(
    "attribute",
    [
        'style="display:none"',
        "STYLE='color:red; DISPLAY : NONE !important'",
        'style="visibility:hidden"',
        'style="opacity:0.0"',
        'style="font-size:0"',
        'style="font-size: 1px"',
        'style="font:0/0 a"',
        'style="transform: scale(0)"',
        'style="max-height:0;overflow:hidden"',
        'style="position:absolute;left:-9999px"',
        'style="color:#fff"',
        'style="color:rgb(254, 255, 255)"',
        'style="color:rgba(0,0,0,0)"',
        'style="background:#123456;color:#123457"',
        "hidden",
    ],
)
def test_hidden_words_are_left_out_and_use_none_of_the_budget(attribute):
    innocent = " ".join(f"<b>innocent{number}</b>" for number in range(2000))
    html = f"<div {attribute}><div>{innocent}</div>{innocent}</div><p>the pitch"
    assert visible(html) == "the pitch"
    assert {"pitch", "trick:hidden-text"} <= set(features_of(mail(html)))


@pytest.mark.parametrize(
    "html",
    [
        '<td style="font-size:0"><div style="font-size:14px">seen</div></td>',
        '<p style="visibility:hidden"><b style="visibility:visible">seen</b>',
        '<td bgcolor="#003366"><font color=white>seen</font></td>',
        '<a style="background-image:url(x.png);color:#fff">seen</a>',
        '<style>.dark{background:#000}</style><p class=dark style="color:#fff">seen',
        "<div><span hidden></div>seen",
        "<p hidden>no<p>seen",
        '<img style="display:none">seen',
        '<div style="opacity:0.9;height:0;font-size:1.2em">seen</div>',
    ],
)
def test_text_that_only_looks_hidden_is_kept(html):
    assert visible(html) == "seen"


def inline(children):
    tags = st.sampled_from(["b", "span class='a>b'", "I", 'font face="x"'])
    return st.builds(
        lambda tag, inside: f"<{tag}>{''.join(inside)}</{tag.split()[0]}>", tags, st.lists(children)
    )


LEAVES = st.sampled_from(
    ["a", "Bé", " ", "&lt;", "&Ouml;", "&#x416; ", "& ", "<!--<b>-->", "< ", "&#150;"]
)


@given(st.recursive(LEAVES, inline))
def test_inline_markup_reads_as_a_full_html_parser_reads_it(html):
    assert visible(html).split() == re.findall(r"\w+", LexborHTMLParser(html).text().lower())


def test_deep_nesting_is_read_to_its_end():
    assert visible("<div>" * 100_000 + "deep" + "</x>" * 100_000 + " end") == "deep end"

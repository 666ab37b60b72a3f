import pytest

from streamnb.features.html import MAX_HTML_BYTES, new_page, text_and_links

PAGE = new_page()


def links(html):
    found = text_and_links(html.encode(), PAGE)[1]
    assert (PAGE.urls[PAGE.links[: len(found), 1]] == ord(" ")).all()
    return [(url.decode(), text.decode().strip()) for text, url in found]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (
            "x<a href=' h&#116;tp://a\n.b/?c&amp;d&copy=1 '>y</a>z",
            [("http://a.b/?c&d&copy=1", "y")],
        ),
        ("<a href=a href=no>1<a href=b>2<img src=c>", [("a", "1"), ("b", "2"), ("c", "")]),
        ("<a href=a style=font-size:0><img src=b></a>", [("a", ""), ("b", "")]),
        ("<a href=no>no</a><a id=a href=a>1</a><style>a{opacity:0}#a{opacity:1}", [("a", "1")]),
        ("<base href=a><area href=b><form action=c><iframe src=d>", [(u, "") for u in "abcd"]),
        ("<meta content=\"0; URL='a'\" http-equiv=Refresh><meta content=no>", [("a", "")]),
        ("<img src='DATA:x'><img src=cid:1><a hidden href=no>no</a><a href=''>", []),
    ],
)
def test_links_are_read_as_a_browser_follows_them(html, expected):
    assert links(html) == expected


def test_a_page_of_nothing_but_links_loses_none():
    assert len(links("<a href=x>" * (MAX_HTML_BYTES // 10))) == MAX_HTML_BYTES // 10

"""Which parts of a mail are read, and how they are decoded."""

import base64
import binascii
import re
from encodings.aliases import aliases

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb import InvalidDocument
from streamnb.features.charsets import codec_of, to_utf8
from streamnb.features.featurizer import Featurizer
from streamnb.features.forwarded import attached_mails
from streamnb.features.transfer import decode_body, with_plain_line_ends
from streamnb.values.settings import PRESETS
from tests.models import features_of

ATTACHED = b"Content-Disposition: attachment\n"
BASE64 = b"Content-Transfer-Encoding: base64\n\n"
HTML = b"Content-Type: text/html\n\n"


def multipart(*parts, kind=b"mixed"):
    head = b"Content-Type: multipart/%b; boundary=%b\n" % (kind, kind)
    return (b"\n--%b\n" % kind).join([head, *parts]) + b"\n--%b--\n" % kind


def words(mail, **settings):
    return [name for name in features_of(mail, **settings) if name.isalpha()]


@pytest.mark.parametrize(
    "broken",
    [
        b" 1",
        b"",
        b"Content-Type: ;;;=\n\n",
        b"Content-Type: multipart/mixed\n\n",
        b'Content-Type: text/plain; charset="\n\n1',
        b"Content-Type: message/rfc822\n",
        BASE64 + b"?=?",
    ],
)
def test_a_broken_part_costs_no_other(broken):
    mail = multipart(BASE64 + b"dHVsaXA=", broken, HTML + b"<p>bulbs")
    assert words(mail) == ["tulip", "bulbs"]
    assert not any("boundary=" in name for name in features_of(mail))


@pytest.mark.parametrize(
    ("mail", "is_unread"),
    [(b"\x1f\x8b\0\1", True), (multipart(b" x"), False), (b"To: a\n\n\0", False), (b"hi", False)],
)
def test_only_binary_with_no_header_counts_as_unread(mail, is_unread):
    assert Featurizer(PRESETS["mail"]).parse([mail]).undecodable == [0] * is_unread


@pytest.mark.parametrize("declared", [b"", b"; boundary=other", b'; boundary=""', b"; boundary=re"])
@pytest.mark.parametrize(
    "body", [b"--real \n" + BASE64 + b"dHVsaXA=\n--real--\n", b"--real\n\ntulip\n", b"tulip"]
)
def test_parts_are_read_though_the_boundary_is_wrong(declared, body):
    assert words(b"Content-Type: multipart/mixed%b\n\n%b" % (declared, body)) == ["tulip"]


@pytest.mark.parametrize(
    "part",
    [
        ATTACHED + HTML + b"<p>tulip",
        b"Content-Type: application/octet-stream; name=a.HTM\n" + BASE64 + b"PHA+dHVsaXA=",
        b"Content-Type: image/svg+xml; name=a.svg\n\n<svg><text>tulip</text></svg>",
        ATTACHED + b"Content-Type: text/calendar\n\nBEGIN:VEVENT\nSUMMARY;LANGUAGE=en:tu\n lip\n",
        b'Content-Type: application/ics\n\nUID:no\nDESCRIPTION;ALTREP="cid:a":\\n<b>tulip</b>\n',
    ],
)
def test_attached_pages_and_invitations_are_read(part):
    assert words(multipart(b"\nhello", part)) == ["hello", "tulip"]


@pytest.mark.parametrize("part", [b"\ntulip", b"Content-Type: message/rfc822\n\nTo: a\n\ntulip"])
def test_attached_text_is_read_only_if_it_is_the_whole_body(part):
    assert words(ATTACHED + part) == words(multipart(b"\n ", ATTACHED + part)) == ["tulip"]
    assert words(multipart(b"\nhello", ATTACHED + part)) == ["hello"]


def test_an_alternative_that_clients_do_not_show_is_left_out():
    assert words(multipart(b"\nagenda", HTML + b"tulip", kind=b"alternative")) == ["tulip"]


@pytest.mark.parametrize(
    "encode",
    [binascii.b2a_base64, binascii.b2a_uu, lambda line: binascii.b2a_uu(line, backtick=True)],
)
@pytest.mark.parametrize("head", [b"To: a\n\n", HTML])
def test_encoded_blocks_do_not_use_up_the_budget(encode, head):
    lines = (bytes((37 * line + 11 * n) % 256 for n in range(45)) for line in range(200))
    block = b"".join(map(encode, lines))
    block = block.replace(b"<", b"!").replace(b"&", b"!") if head == HTML else block
    assert "tulip" in words(head + block + b"\ntulip", max_words=300)


@pytest.mark.parametrize(
    ("charset", "codec", "text"),
    [
        ("KOI8-R", "koi8_r", "тюльпан"),
        ('"windows-1251"', "cp1251", "тюльпан"),
        ("x-mac-cyrillic", "mac_cyrillic", "тюльпан"),
        ("utf-7", "utf_7", "тюльпан"),
        ("utf-16", "utf_16", "тюльпан"),
        ("us-ascii", "utf_8", "тюльпан"),
        ("no-such-charset", "utf_8", "тюльпан"),
        ("zlib", "utf_8", "тюльпан"),
        ("iso-8859-1", "cp1252", "cœur"),
        ("shift_jis", "cp932", "髙橋"),
        ("gb2312", "gbk", "鬱金"),
        ("ks_c_5601-1987", "cp949", "튤립"),
        ("iso-2022-kr", "iso2022_kr", "튤립"),
    ],
)
@pytest.mark.parametrize("kind", ["plain", "html"])
def test_text_is_decoded_as_declared(charset, codec, text, kind):
    head = f"Content-Type: text/{kind}; charset={charset}\n\n".encode()
    assert features_of(head + text.encode(codec), "textbook") == features_of(text, "textbook")


@pytest.mark.parametrize(
    ("declared", "meta", "codec"),
    [
        ("", "<meta charset=koi8-r>", "koi8_r"),
        ("", '<META http-equiv="Content-Type" content="text/html; charset=cp1251">', "cp1251"),
        ("; charset=unknown", "<meta charset='koi8-r'>", "koi8_r"),
        ("; charset=utf-8", "<meta charset=koi8-r>", "utf_8"),
        ("", "<meta charset=utf-16>", "utf_8"),
    ],
)
def test_html_names_its_charset_unless_its_part_does(declared, meta, codec):
    mail = f"Content-Type: text/html{declared}\n\n{meta}тюльпан".encode(codec)
    assert words(mail) == ["тюльпан"]


@pytest.mark.parametrize(
    "encoded",
    [
        b"=?utf-8?q?k=C3?= =?UTF-8?Q?=A4se?=",
        b"=?utf-8?b?a8M=?=\n =?utf-8?b?pHNl?=",
        b"=?utf-8?b?a8O?= =?utf-8?b?kc2U=?=",
        b"=?utf-8?b?a8M=?==?utf-8?q?=A4se?=",
        b"k=?latin1?q?=E4?=se",
        b"=?latin1?q?k=E4?= =?utf-8*de?q?se?=",
        b"=?unknown?b?a8Okc2U?=",
    ],
)
def test_encoded_words_may_be_split_or_glued(encoded):
    assert "subject:käse" in features_of(b"Subject: %b\n\n" % encoded)
    assert "attachment:name:käse" in features_of(b'Content-Type: a/b; name="%b"\n\n' % encoded)


@pytest.mark.parametrize(
    "name",
    [
        b"filename*=iso-8859-1'de'k%E4se.exe",
        b"filename*0*=utf-8''k%C3;\n filename*1*=%A4se; filename*2=.exe",
        b"filename*1=\"se.exe\"; FILENAME*0*=utf-8''k%C3%A4",
    ],
)
def test_file_names_in_sections_are_joined(name):
    mail = b"Content-Type: a/b\nContent-Disposition: attachment; %b\n\n" % name
    assert {"attachment:name:käse", "attachment:name:.exe"} <= set(features_of(mail))


@pytest.mark.parametrize(
    ("delsp", "body", "expected"),
    [
        (b"yes", b"tu \nlip  \nbulbs\nnow", ["tulip", "bulbs", "now"]),
        (b'"Yes"', b"> tu \r\n> lip", ["tulip"]),
        (b"no", b"tulip \nbulbs", ["tulip", "bulbs"]),
    ],
)
def test_flowed_lines_are_joined(delsp, body, expected):
    head = b"Content-Type: text/plain; format=flowed; delsp=%b\n\n" % delsp
    assert words(head + body) == expected


def test_every_charset_that_python_names_reads_any_bytes():
    for charset in {*aliases, *aliases.values()}:
        assert to_utf8(bytes(range(256)), codec_of(charset.encode())), charset


def test_a_report_gives_its_attached_mails_whole():
    inner = multipart(b"Content-Type: message/rfc822\n\nTo: a\n\nx", kind=b"related")
    saved = b"Content-Type: a/b; name=a.EML\n" + BASE64 + base64.b64encode(b"To: b\n\ny")
    report = multipart(b"\nSee these", b"Content-Type: message/rfc822\n\n" + inner, b" x", saved)
    assert attached_mails(report) == [inner, b"To: b\n\ny"]


@pytest.mark.parametrize(
    ("report", "message"),
    [(multipart(b"\nhi"), "No mail"), (b"Content-Type: multipart/mixed\n\nhi", "damaged")],
)
def test_a_report_with_no_mail_to_learn_is_refused(report, message):
    with pytest.raises(InvalidDocument, match=message):
        attached_mails(report)


@pytest.mark.parametrize(
    "kind", [b"garbage", b"?=a =?", b"text/plain,x", b"text/html,x", b"text\\plain"]
)
def test_a_part_of_a_malformed_type_is_text(kind):
    part = b"Content-Type: %b\n" % kind
    assert words(part + b"\ntulip\n") == ["tulip"]
    assert words(multipart(b"\nhello", part + BASE64 + b"dHVsaXA=")) == ["hello", "tulip"]
    assert words(part + BASE64 + base64.encodebytes(b"\0\1 tulip " * 99)) == []


def test_text_of_an_unknown_kind_is_read_if_there_is_no_other():
    part = b"Content-Type: text/x-new\n\ntulip"
    assert words(part) == ["tulip"]
    assert words(multipart(b"\nhello", part)) == ["hello"]


@pytest.mark.parametrize("encoding", [b"x-uuencode", b"UUENCODE", b"x-uue"])
@pytest.mark.parametrize("backtick", [False, True])
def test_a_uuencoded_body_is_decoded(encoding, backtick):
    text = b"tulip " * 9 + b"bulbs"
    lines = b"".join(binascii.b2a_uu(each, backtick=backtick) for each in (text[:45], text[45:]))
    header = b"Content-Transfer-Encoding: %b\n\n" % encoding
    assert words(header + b"begin 644 note\n" + lines + b"`\nend\n") == text.decode().split()
    assert words(header + b"not encoded\n") == ["not", "encoded"]


def joined(*pieces):
    return st.lists(st.sampled_from([*pieces, b"x" * 31, b"\xe9"]), max_size=30).map(b"".join)


@given(joined(b"\r", b"\n", b"\r\n"))
def test_line_ends_become_line_feeds(text):
    assert with_plain_line_ends(text) == text.replace(b"\r\n", b"\n")


@given(joined(b"=", b"=3D", b"=c3", b"A", b"\n", b"=\n", b" ", b"\t"))
def test_quoted_printable_is_decoded_as_the_standard_library_does_it(text):
    if b"== " not in text.replace(b"\t", b" "):
        expected = binascii.a2b_qp(re.sub(rb"=[ \t]+\n", b"=\n", text))
        assert decode_body(text, b"quoted-printable") == expected


def test_a_stray_return_in_quoted_printable_hides_nothing():
    assert words(b"Content-Transfer-Encoding: quoted-printable\n\none =\r two\n") == ["one", "two"]

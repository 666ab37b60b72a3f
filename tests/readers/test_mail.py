import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnb.readers import Reader
from streamnb.readers.mail import read_mbox
from tests.readers.samples import FROM, contents, mail, mbox, origins


@pytest.mark.parametrize("name", ["a.eml", "A.EML", "a.txt", "a"])
def test_a_mail_is_its_bytes_whatever_its_name(read, name):
    data = mail(1, "text,label\nb,c") + b"\xe9\xff"
    [document] = read({name: data})
    assert (document.content, document.origin, document.key) == (data, name, None)


@pytest.mark.parametrize(
    "text", ["Note: buy milk", "From here to there\nis far.", "[1] and {2}", "Hi, text, me\n"]
)
def test_prose_is_one_text(read, text):
    assert contents(read({"note": text})) == [text.strip()]


@pytest.mark.parametrize(
    "separator",
    [
        FROM,
        b"From - Tue Mar 05 09:12:44 2024\n",
        b"From \n",
        b"From 1792384756102938475@xxx Tue Mar 05 09:12:44 +0000 2024\n",
        b"From MAILER-DAEMON Tue Mar  5 09:12 2024\n",
        b"From ann@example.com\n",
    ],
)
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_an_mbox_gives_back_the_mails_put_in_it(read, separator, line_end):
    mails = [mail(number) for number in range(3)]
    documents = read({"Inbox": mbox(*mails, separator=separator).replace(b"\n", line_end)})
    assert contents(documents) == [data.replace(b"\n", line_end) for data in mails]
    assert origins(documents) == ["Inbox#1", "Inbox#2", "Inbox#3"]


@pytest.mark.parametrize(
    "body",
    [
        "From now on\nSubject: none",
        "From 10:30 to 11:00 on 5 May 2024\nAgenda: lunch",
        FROM.decode() + "is how an mbox starts.",
    ],
)
def test_a_body_line_that_starts_with_from_is_no_separator(read, body):
    mails = [mail(1, "Hi.\n\n" + body), mail(2)]
    assert contents(read({"Inbox": mbox(*mails)})) == mails


def test_one_mail_with_a_from_line_is_one_mail(read):
    [document] = read({"saved": FROM + mail(1)})
    assert (document.content, document.origin) == (mail(1), "saved")


@pytest.mark.parametrize("name", ["a.eml", "Maildir/cur/1700000000.M1.host:2,S"])
def test_a_sender_cannot_split_a_mail_file_in_two(read, name):
    data = mbox(mail(1), mail(2))
    assert contents(read({name: data})) == [data]


def test_what_editors_and_apple_mail_add_is_dropped(read):
    assert contents(read({"a.eml": b"\xef\xbb\xbf" + mail(1)})) == [mail(1)]
    assert contents(read({"Inbox": b"\xef\xbb\xbf\n" + mbox(mail(1), mail(2))})) == [
        mail(1),
        mail(2),
    ]
    assert contents(read({"1.emlx": b"%d  \n%b<?xml?>" % (len(mail(1)), mail(1))})) == [mail(1)]
    assert "UTF-16" in str(*read({"b.eml": mail(1).decode().encode("utf-16")}))


@pytest.mark.parametrize("name", ["a.eml", "saved", "Maildir/cur/1700000000.M1.host:2,S"])
@pytest.mark.parametrize("lead", ["\n", "\r\n\r\n", " \t\n", "\ufeff", "\ufeff\r\n", "\n\ufeff"])
def test_blank_lines_and_byte_order_marks_before_a_mail_change_nothing(read, name, lead):
    assert contents(read({name: lead.encode() + mail(1)})) == [mail(1)]
    assert contents(read({"Inbox": lead.encode() + mbox(mail(1), mail(2))})) == [mail(1), mail(2)]


@pytest.mark.parametrize("body", ["Hello.", "Hello.\n" * 20_000], ids=["short", "long"])
def test_mail_whose_lines_end_in_a_return_alone_reads_like_any_other(read, body):
    mails = [mail(1, body), mail(2)]
    assert contents(read({"box/a.eml": mails[0].replace(b"\n", b"\r")}, "box")) == mails[:1]
    assert contents(read({"Inbox": mbox(*mails).replace(b"\n", b"\r")})) == mails


def test_a_mail_with_no_header_keeps_the_blank_line_that_starts_its_body(read):
    assert contents(read({"a.eml": b"\nNote: buy milk\n"})) == [b"\nNote: buy milk\n"]


def test_mail_that_thunderbird_has_moved_away_is_counted_and_passed_over(tmp_path):
    kept, moved = (b"X-Mozilla-Status: %b\n" % bits + mail(1) for bits in (b"0001", b"0009"))
    path = tmp_path / "Inbox"
    # In any other mbox the header is the sender's, who must not be able to hide a mail.
    path.write_bytes(
        mbox(moved, kept, separator=b"From - Tue Mar 05 09:12:44 2024\n") + mbox(moved)
    )
    reader = Reader([str(path)])
    assert contents(reader) == [kept, moved]
    assert reader.deleted == 1


def test_an_oversized_mail_costs_only_itself(read, small_limit):
    first, error, last = read({"Inbox": mbox(mail(1), mail(2, "x" * 300_000), mail(3))})
    assert str(error).startswith("Inbox#2: Larger than the limit")
    assert contents([first, last]) == [mail(1), mail(3)]
    assert "Larger than the limit" in str(*read({"a.eml": mail(2, "x" * 300_000)}))


LINES = st.sampled_from(["", "x" * 400, "From me", ">From me", "To: you", FROM.decode().strip()])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(LINES, max_size=8), min_size=1, max_size=5), st.integers(1, 900))
def test_quoting_is_undone_however_the_mbox_is_cut_into_blocks(bodies, size):
    mails = [mail(number, "\n".join(body)) for number, body in enumerate(bodies)]
    data = mbox(*(re.sub(rb"(?m)^(>*From )", rb">\1", data) for data in mails))
    blocks = (data[start : start + size] for start in range(0, len(data), size))
    assert contents(read_mbox(blocks, "Inbox", pytest.fail)) == mails

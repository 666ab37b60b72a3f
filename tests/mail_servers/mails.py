"""Made-up mail, and the verdicts written on it."""

import email
import itertools
import random
import re
import textwrap
from email.utils import formatdate

_numbers = itertools.count()

FORGED = "X-Spam-Flag: NO\nx-spam-flag: forged\nX-SPAM-STATUS: No,\n forged\n"
FORGED += "X-Streamnb-Verdict: forged\nX-Spam-Flag: forged\n"
FORGED += "X-Spam-Checker-Version: forged\nx-streamnb-Other : x\n forged\n"


def mail(topic, headers=""):
    """Return a new mail. Each topic, such as ham or spam, has words of its own."""
    number = next(_numbers)
    words = [topic + first + second for first in "abcdefg" for second in "abcdefg"]
    text = textwrap.fill(" ".join(random.Random(number).sample(words, 40)))
    return (
        f"From: sender@example.net\nTo: someone@example.org\n{headers}"
        f"Date: Mon, 1 Jan 2024 10:00:00 +0000\nMessage-ID: <mail-{number}-@example.net>\n"
        f"Subject: {' '.join(text.split()[:3])}\n\n{text}\n"
    )


def delivered(topic, user):
    """Return a new mail as it lies in a mailbox."""
    address = f"{user}@example.org"
    return (
        f"Return-Path: <sender@example.net>\nX-Original-To: {address}\nDelivered-To: {address}\n"
        "Received: from client.example.net (unknown [127.0.0.1])\n"
        f"\tby mail.example.org (Postfix) with ESMTP id 4F2A81C\n"
        f"\tfor <{address}>; {formatdate()} (UTC)\n{mail(topic)}"
    )


def id_of(mail):
    return re.search(r"mail-\d+-", mail)[0]


def fields(mail, name):
    return email.message_from_string(mail).get_all(name, [])


def verdict(mail):
    """Return the kind and the score, which a mail must have just once."""
    (field,) = fields(mail, "X-Streamnb-Verdict")
    kind, score = re.match(r"([\w-]+); score=(-?[\d.]+)", field).groups()
    return kind, float(score)


def assert_tagged(mail, kind):
    found, score = verdict(mail)
    is_spam = kind == "spam"
    assert found == kind
    assert fields(mail, "X-Spam-Flag") == ["YES"] * is_spam
    assert fields(mail, "X-Spam-Level") == ["*" * min(int(score), 50)]
    assert [" ".join(field.split()) for field in fields(mail, "X-Spam-Status")] == [
        f"{'Yes' if is_spam else 'No'}, score={score} required=5.0 tests=STREAMNB_{kind.upper()}"
    ]
    assert "forged" not in mail

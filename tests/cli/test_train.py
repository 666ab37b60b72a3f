"""`train`, from disk. tests/mail_servers has IMAP."""

import re

import pytest

from streamnb import Classifier
from streamnb.cli.passwords import password_from
from streamnb.values.errors import StreamnbError
from tests.mail_servers.mails import mail


def mbox(*mails):
    return "".join(f"From a@example.net Mon Jan  1 10:00:00 2024\n{each}\n" for each in mails)


def maildir(path, topic, count=1):
    return {f"{path}/cur/{number}:2,S": mail(topic) for number in range(count)}


@pytest.mark.parametrize(
    ("folder", "kind"),
    [
        (".Archive.2024", "ham"),
        (".Spammers I know", "ham"),
        (".R&D", "ham"),
        (".INBOX.Junk.Old", "spam"),
        (".&BCEEPwQwBDw-", "spam"),  # Спам
        ("Junk/Old", "spam"),
        (".Unwanted", "spam"),
        (".Sent Items", "skipped"),
        (".Entw&APw-rfe", "skipped"),
        (".Trash.Junk", "skipped"),
        (".Lists", "skipped"),
    ],
)
def test_a_folder_s_name_decides_its_label(streamnb, folder, kind):
    line = ["train", "--dry-run", "--junk", "unwanted", "--skip", ".Lists", "ann"]
    result = streamnb(line, maildir(f"ann/{folder}", "ham"))
    assert result.out.split("\t")[:2] == [f"ann/{folder}", kind]


@pytest.mark.parametrize("path", [".Junk", ".Junk/", ".Junk/cur", ".Junk/cur/0:2,S"])
def test_junk_is_spam_however_it_is_named(streamnb, path):
    assert "\tspam\t1" in streamnb(f"train --dry-run {path}", maildir(".Junk", "spam")).out


def test_mboxes_are_sorted_by_name_or_by_gmail_s_labels(streamnb):
    labels = ("Inbox", "Spam", "Spam", "Sent", "Trash,Spam")
    files = {"all.mbox": mbox(*(f"X-Gmail-Labels: {each}\n{mail('ham')}" for each in labels))}
    files |= {name: mbox(mail("ham")) for name in ("Sent", "mail/Spam", "mail/Drafts", "mail/Work")}
    result = streamnb("train all.mbox Sent mail", files | {"mail/notes.txt": "Buy milk."})
    assert (result.status, result.out.splitlines()[0]) == (0, "Found 2 ham and 3 spam.")
    assert "Drafts (1), Sent (2), Trash (1)" in result.err
    assert "not mail: 1 document" in result.err


@pytest.fixture
def taught(monkeypatch):
    """The first letter of each lesson's label."""
    taught, teach = [], Classifier.teach

    def watch(self, lessons):
        taught.extend(label[0] for each in lessons for label in each.document.labels or ())
        return teach(self, lessons)

    monkeypatch.setattr(Classifier, "teach", watch)
    return taught


def received(topic, day):
    return mail(topic, f"Received: from a (b; c)\n\tby mx;\n\t{day} Feb 2025 10:00:00 +0000\n")


def test_mail_is_learned_in_its_order_of_arrival(streamnb, taught):
    files = {f"ann/cur/{day}": received("ham", day) for day in (1, 4, 5, 12)}
    files |= {f"bob/.Junk/cur/{day}": received("spam", day) for day in (2, 3, 11)}
    streamnb("train bob ann", files)
    assert "".join(taught) == "hsshhsh"


def test_spam_that_is_newer_than_all_the_ham_does_not_come_last(streamnb, taught):
    files = {f"ann/cur/{n}": received("ham", 1 + n % 20) for n in range(40)}
    files |= {f"Junk/cur/{n}": received("spam", 28) for n in range(40)}
    streamnb("train ann Junk", files)
    assert len(taught) == 80
    assert not re.search("h{25}|s{25}", "".join(taught))


def test_each_mail_is_taught_once_and_a_disputed_one_never(streamnb, taught):
    files = maildir("ann", "ham", 40) | maildir("bob/.Junk", "spam", 40)
    files["ann/cur/disputed"] = files["bob/.Junk/cur/disputed"] = mail("spam")
    files["bob/cur/copy"] = files["ann/cur/0:2,S"]
    result = streamnb("train ann bob", files)
    assert result.out == "Found 40 ham and 40 spam.\n80 documents: 80 learned.\n"
    assert "1 mail filed as ham and as spam" in result.err
    assert not re.search("h{25}|s{25}", "".join(taught))

    assert "80 unchanged" in streamnb("train bob ann").out
    assert len(taught) == 80
    assert streamnb("undo --source train").status == 0
    assert "80 learned" in streamnb("train ann bob").out


@pytest.mark.parametrize("text", ["p ä ", "p ä \n", "\ufeffp ä \r\n\r\n"])
def test_a_password_file_loses_only_its_line_end(tmp_path, text):
    (file := tmp_path / "password").write_bytes(text.encode())
    assert password_from(str(file))() == "p ä "


@pytest.mark.parametrize("data", [b"", b"ann\nsecret\n", "secret".encode("utf-16")])
def test_any_other_password_file_is_refused(tmp_path, data):
    (file := tmp_path / "password").write_bytes(data)
    with pytest.raises(StreamnbError, match="one line of UTF-8"):
        password_from(str(file))()

import pytest

from tests.readers.samples import contents, mail, mbox, origins

JUNK = ["M/.Junk/cur/1", "M/.INBOX.Spam.Old/new/1", "M/.[Gmail].Spam/cur/1", "M/Junk E-mail/1.eml"]
JUNK += ["M/Junk", "M/Junk.sbd/2020", "M/[Gmail].sbd/Spam", "M/Spam.mbox", "M/Spam-002.mbox"]
TRASH = ["M/.Trash/cur/1", "M/.Deleted Items/cur/1", "M/Trash", "M/.Gel&APY-schte Elemente/cur/1"]
OTHERS = ["M/cur/1", "M/.Lists.spamassassin/cur/1", "M/Inbox", "M/spam.eml"]
FILES = dict.fromkeys(JUNK + TRASH + OTHERS, mail(1))


@pytest.mark.parametrize(
    ("labels", "wanted"), [(("ham",), OTHERS), (("Spam",), JUNK), ((), list(FILES))]
)
def test_junk_and_trash_never_get_the_label_of_the_tree_around_them(read, labels, wanted):
    assert sorted(origins(read(FILES, "M", labels=labels))) == sorted(wanted)


@pytest.mark.parametrize("path", ["M/.Junk", "M/.Trash/cur", "M/Junk"])
def test_a_mailbox_that_is_named_itself_is_read(read, path):
    assert len(read(FILES, path, labels=("ham",))) == 1


@pytest.mark.parametrize(
    ("names", "path", "wanted"),
    [
        ("Maildir/cur/1", "Maildir", ""),
        ("m/cur/1 m/.Sent/cur/2", "m", ""),
        ("m/Inbox m/Work", "m", ""),
        ("Maildir/cur/1 Maildir/.Junk/cur/2", "Maildir/cur", "Maildir/cur/1"),
        ("Maildir/cur/1 Maildir/.Phish/cur/2", "Maildir/.Phish", "Maildir/.Phish/cur/2"),
        ("trap/cur/1 trap/2020/2", "trap", "trap/cur/1 trap/2020/2"),
        ("Junk/1 Junk/Spam/2", "Junk", "Junk/1 Junk/Spam/2"),
    ],
)
def test_a_junk_label_spares_a_whole_mailbox_but_no_chosen_folder(read, names, path, wanted):
    found = origins(read(dict.fromkeys(names.split(), mail(1)), path, labels=("spam",)))
    assert sorted(found) == sorted(wanted.split())


def test_an_index_does_not_bring_junk_back(read):
    files = {"c/index": "spam spam/1\nham ham/1\n", "c/spam/1": mail(1), "c/ham/1": mail(2)}
    assert origins(read(files, "c", labels=("ham",))) == ["c/ham/1"]
    assert origins(read(files, "c", labels=("spam",))) == ["c/spam/1"]


def test_a_gmail_export_is_sorted_by_each_mails_labels(read):
    inbox, spam, trash = (
        b"X-GM-THRID: 1\r\nX-Gmail-Labels: %s\r\n" % labels + mail(1)
        for labels in (b"Inbox,Opened", b"Unread,\r\n Spam", b"Trash,Opened")
    )
    files = {"All mail Including Spam and Trash.mbox": mbox(inbox, spam, trash)}
    assert contents(read(files, labels=("ham",))) == [inbox]
    assert contents(read({"Spam.mbox": mbox(spam)}, labels=("bad",))) == [spam]


def test_a_junk_label_takes_from_gmail_only_its_spam_or_a_label_exported_alone(read):
    inbox, spam, phishing = (
        b"X-GM-THRID: 1\r\nX-Gmail-Labels: %s\r\n" % labels + mail(1)
        for labels in (b"Inbox,Opened", b"Spam,Unread", b"Archived,Bad/Phishing")
    )
    assert contents(read({"all.mbox": mbox(inbox, spam, phishing)}, labels=("spam",))) == [spam]
    assert contents(read({"Bad-Phishing.mbox": mbox(phishing)}, labels=("spam",))) == [phishing]
    assert contents(read({"Spam.mbox": mbox(inbox)}, labels=("spam",))) == [inbox]


def test_only_the_mail_of_a_google_takeout_is_read(read):
    files = {
        "Takeout/archive_browser.html": "<html>Your archive</html>",
        "Takeout/Mail/User Settings/Filters.json": '{"filter": []}',
        "Takeout/Mail/Inbox.mbox": mbox(mail(1)),
    }
    assert contents(read(files, "Takeout")) == [mail(1)]

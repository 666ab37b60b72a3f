"""Training from a site's mailboxes, on disk and in Dovecot over IMAP."""

import re

import pytest

from tests.mail_servers.machine import snippets
from tests.mail_servers.mails import delivered, mail
from tests.servers import wait_for

TRUSTING = "export SSL_CERT_FILE=/run/tls/ca.pem STREAMNB_MODEL=moved\n"
PASSWORD = "--imap-password-file /etc/streamnb/imap-password"
CAROL = "imaps://'carol*admin'@mail.example.org"
LOG = "/var/log/dovecot-errors.log"


@pytest.fixture(scope="module")
def site(site):
    site.write("/etc/streamnb/imap-password", "mäster\n", mode="600")
    for user in ("carol", "dave"):
        site.store(f"~{user}/Maildir", *(delivered("ham", user) for _ in range(5)))
        for folder in ("Junk", "Trash", "Sent", "Drafts"):
            site.store(f"~{user}/Maildir/.{folder}", delivered("spam", user))
    # Only the server's mark says that this is junk.
    site.run("runuser -u carol -- mkdir -p ~carol/Maildir/'.Quarant&AOQ-ne'/{cur,new,tmp}")
    site.store("~carol/Maildir/'.Quarant&AOQ-ne'", delivered("spam", "carol"))
    site.run("cat >~carol/Maildir/cur/deleted:2,T", mail("spam").encode())
    site.run("cat >~carol/Maildir/cur/unread:2,", mail("ham").encode())
    site.run("echo 'auth_master_user_separator = *' >/etc/dovecot/conf.d/master.conf")
    site.run("doveadm reload")
    yield site
    site.run("rm /etc/dovecot/conf.d/master.conf; doveadm reload")


def downloads(site, command, logins):
    """Run a command, and return its output and how many mails Dovecot says that it sent."""

    def counts():
        return re.findall(r"imap\((?:carol|dave)\).* body_count=(\d+)", site.output(f"cat {LOG}"))

    before = len(counts())
    output = site.output(TRUSTING + command)
    wait_for(lambda: len(counts()) >= before + logins)
    return output, sum(map(int, counts()[before:]))


def test_a_site_is_trained_over_imap_and_from_disk_and_a_repeat_fetches_only_changes(site):
    # Other tests deliver to Ann.
    site.run("cp -a ~dave/Maildir /run/Maildir")
    site.store("/run/Maildir", *(delivered("ham", "ann") for _ in range(3)))
    train = snippets("Train")[1].replace("~ann/Maildir", "/run/Maildir")
    rescued = delivered("ham", "carol")
    site.store("~carol/Maildir/.Junk", rescued)

    output, fetched = downloads(site, train, logins=2)
    assert output == "Found 14 ham and 4 spam.\n18 documents: 18 learned.\n"
    assert (site.learned("moved"), fetched) == ((14, 4), 15)
    assert site.output("ls ~carol/Maildir/cur | grep unread") == "unread:2,\n"

    site.run(
        f"mv $(grep -lF '{rescued.splitlines()[-1]}' ~carol/Maildir/.Junk/cur/*) ~carol/Maildir/cur"
    )
    output, fetched = downloads(site, train, logins=2)
    assert "17 unchanged, 1 relabelled" in output
    assert (site.learned("moved"), fetched) == ((15, 3), 1)

    learn = f"streamnb learn --label spam {PASSWORD} {CAROL}/Junk"
    assert downloads(site, learn, logins=1) == ("1 document: 1 unchanged.\n", 0)
    site.run(f"{TRUSTING}streamnb delete --yes moved")
    assert downloads(site, learn, logins=1) == ("1 document: 1 learned.\n", 1)


def test_starttls_reads_one_named_folder(site):
    url = "imap://dave@mail.example.org:143/inbox"
    listed = site.output(f"{TRUSTING}STREAMNB_IMAP_PASSWORD=secret streamnb train --dry-run {url}")
    assert listed == "imap://dave@mail.example.org:143/INBOX\tham\t5\n"


def test_a_spam_label_takes_only_an_accounts_junk(site):
    learn = "streamnb learn --model junk --label spam imaps://dave@mail.example.org"
    learned = site.output(f"{TRUSTING}STREAMNB_IMAP_PASSWORD=secret {learn}")
    assert learned == "1 document: 1 learned.\n"


@pytest.mark.parametrize(
    ("prefix", "url", "cause", "logins"),
    [
        ("", "imaps://dave@mail.example.org", "certificate is not trusted", 0),
        ("", "imap://dave@mail.example.org", "certificate is not trusted", 0),
        (TRUSTING, "imaps://dave@127.0.0.1", "IP address mismatch", 0),
        (TRUSTING, "imaps://dave:secret@mail.example.org", "with no password", 0),
        (TRUSTING, "imaps://dave@mail.example.org:143", "write imap://", 0),
        (TRUSTING, "imaps://dave@mail.example.org/Spam", "There are: Drafts, INBOX, Junk", 1),
    ],
)
def test_a_failure_names_its_cause_and_never_the_password(site, prefix, url, cause, logins):
    def count_logins():
        return site.output(f"cat {LOG}").count("Login: user=<dave>")

    before = count_logins()
    command = f"{prefix}STREAMNB_IMAP_PASSWORD=secret streamnb train --dry-run {url}"
    result = site.run(command, check=False)
    assert result.returncode == 1
    assert cause in result.stderr.decode()
    assert b"secret" not in result.stderr + result.stdout
    assert count_logins() == before + logins


def test_a_wrong_password_is_tried_only_once(site):
    urls = "imaps://{carol,dave}@mail.example.org"
    command = f"{TRUSTING}STREAMNB_IMAP_PASSWORD=wrong streamnb train --dry-run {urls}"
    (error,) = site.run(command, check=False).stderr.decode().splitlines()
    assert "carol@mail.example.org: The login was refused" in error

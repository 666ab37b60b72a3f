"""What users teach. Ann's reports teach the shared model, and Bob's do not."""

from email import message_from_string
from email.message import EmailMessage

import pytest

from tests.mail_servers.machine import snippets
from tests.mail_servers.mails import mail, verdict


def test_moving_to_junk_teaches_the_model_and_moving_back_corrects_it(site):
    check_moves(site, "timeshare")


def check_moves(site, topic):
    ham, spam = site.learned()
    first = mail(topic)
    folder, text = site.deliver(first)
    assert folder == "INBOX"

    site.move(first, "INBOX", "Junk")
    assert site.learned() == (ham, spam + 1)
    assert verdict(site.deliver(mail(topic), "bob")[1])[1] > verdict(text)[1]

    site.move(first, "Junk", "INBOX")
    assert site.learned() == (ham + 1, spam)
    assert verdict(site.deliver(mail(topic), "bob")[1])[1] < verdict(text)[1]


@pytest.mark.parametrize("trash", ["Trash", "Deleted Messages", "Papierkorb"])
def test_deleting_from_junk_teaches_nothing(site, trash):
    before, sent = site.learned(), mail("spam")
    assert site.deliver(sent)[0] == "Junk"
    site.move(sent, "Junk", trash)
    assert site.learned() == before


def test_other_users_reports_change_only_their_own_verdicts(site):
    def scores(to):
        routes = (site.deliver, site.deliver_by_exim)
        return [verdict(deliver(mail("webinar"), to)[1])[1] for deliver in routes]

    before, first = site.learned(), mail("webinar")
    site.deliver(first, "bob")
    unmoved = {user: scores(user) for user in ("ann", "bob")}
    site.move(first, "INBOX", "Junk", "bob")
    assert site.learned() == before
    assert min(scores("bob")) > max(unmoved["bob"]) + 1
    assert max(scores("ann") + scores("ann bob")) < min(unmoved["ann"]) + 1
    assert scores("bob ann")[0] > max(unmoved["bob"]) + 1  # Our Exim delivers without Sieve.


@pytest.mark.parametrize(
    ("login", "is_heard"),
    [("o'neil$(id)`id`;*@example.org", True), ("-x", True), ("default", False), ("a b", False)],
)
def test_a_login_is_only_ever_a_name(site, login, is_heard):
    before, sent = site.learned(), mail("raffle")
    unmoved = site.score("raffle", login)
    site.deliver(sent, "bob")  # Logins without an account share Bob's mailbox.
    site.move(sent, "INBOX", "Junk", login)
    assert (site.score("raffle", login) > unmoved + 1) == is_heard
    assert site.learned() == before


def test_mail_users_cannot_reach_redis(site):
    ping = "redis-cli -s /run/streamnb-redis/redis.sock ping"
    assert site.output(f"runuser -u streamnb -- {ping}") == "PONG\n"
    assert b"Permission denied" in site.run(f"runuser -u ann -- {ping}", check=False).stderr


def test_each_forwarded_spam_is_learned_once(site):
    ham, spam = site.learned()
    report = EmailMessage()
    report["Message-ID"] = message_from_string(mail("ham"))["Message-ID"]
    report.set_content("These got through.")
    for _ in range(3):
        report.add_attachment(message_from_string(mail("spam"), EmailMessage))
    site.deliver(report.as_string(), "reports")
    for _ in range(2):
        site.run(snippets("Spam forwarded as attachments")[0])
        assert site.learned() == (ham, spam + 3)

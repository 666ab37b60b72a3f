"""An administrator's day: why a mail was junked, correcting it, and allowing its sender."""

import re

import pytest

from tests.mail_servers.machine import snippets
from tests.mail_servers.mails import FORGED, id_of, mail, verdict
from tests.programs import require
from tests.servers import wait_for

# The key comes from a file, since there is no DNS.
_OPENDKIM = """
Mode v
Socket inet:8891@127.0.0.1
PidFile /run/opendkim.pid
TestPublicKeys /run/dkim.keys
"""
_SASL = """
service auth {
  unix_listener /var/spool/postfix/private/auth {
    user = postfix
  }
}
"""


@pytest.fixture(scope="module", autouse=True)
def _more_of_a_site(site):
    """Add OpenDKIM, SMTP logins, an alias, and Frank, whose corrections touch no other test."""
    require("/usr/sbin/opendkim")
    site.write("/etc/opendkim.conf", _OPENDKIM + snippets("Allow and block", "text")[0])
    site.write("/etc/dovecot/conf.d/50-sasl.conf", _SASL)
    # After a reload, a process with the old settings may still take a connection.
    restart = "postfix stop; postfix start"
    site.run(rf"""
        useradd --no-log-init -m -d /var/spool/homes/frank frank
        openssl genrsa -traditional -out /run/site.key 2048
        key=$(openssl rsa -in /run/site.key -pubout | grep -v ^- | tr -d '\n')
        printf "s._domainkey.%s v=DKIM1; p=$key\n" shop.example evil.example >/run/dkim.keys
        opendkim
        doveadm reload
        cp /etc/postfix/main.cf /run/main.cf
        postconf -e "smtpd_milters = inet:127.0.0.1:8891 $(postconf -h smtpd_milters)" \
            'alias_maps = inline:{{ {{team = ann@example.org, frank@example.org}} }}' \
            smtpd_sasl_auth_enable=yes smtpd_sasl_type=dovecot smtpd_sasl_path=private/auth
        {restart}
    """)
    yield
    site.run(f"cp /run/main.cf /etc/postfix/main.cf; {restart}")
    site.signal("opendkim", "KILL")


def sent_by(address, topic="spam"):
    return mail(topic).replace("sender@example.net", address)


def signed(site, text, domain):
    command = f"dkimproxy-sign --method relaxed --domain {domain} --selector s --key /run/site.key"
    return site.output(command, text.encode()).replace("\r", "") + text


def test_a_junked_mail_is_explained_and_corrected_and_its_sender_allowed(site):
    def folders(sent, to):
        assert site.send(sent, to).returncode == 0
        return [site.received(sent, user)[0] for user in ("ann", "frank")]

    def logged(line):
        return site.output("cat /var/log/streamnb-serve.log").count(line)

    remember, history, correct = snippets("Why was it junked")
    site.run(remember)
    first = sent_by("news@shop.example")
    folder, text = site.deliver(first, "frank")
    assert folder == "Junk"

    queue_id = re.search(r"with ESMTP id (\w+)", text)[1]
    line = f"queue_id={queue_id} message_id=<{id_of(first)}@example.net> user=frank verdict=spam"
    wait_for(lambda: logged(line) == 2)  # From Postfix, and at delivery.
    found = site.output(history.replace("4F2A81C0D3", queue_id))
    assert f"\t{verdict(text)[1]}\tfrank\t" in found
    assert "spam against ham" in found

    site.run(correct.replace("bob", "frank").replace("mail:6f1c", found.split("\t")[1]))
    site.run(snippets("Allow and block")[1].replace("bob", "frank"))
    for to in ("team", "ann frank"):
        assert folders(first.replace(id_of(first), id_of(mail("ham"))), to) == ["Junk", "INBOX"]
        assert folders(sent_by("a@casino.example", "ham"), to) == ["INBOX", "Junk"]

    folder, text = site.deliver(signed(site, sent_by("news@shop.example"), "shop.example"))
    assert (folder, verdict(text)) == ("INBOX", ("ham", -99.9))
    assert "on the site's allow list" in text
    claim = "Authentication-Results: mail.example.org; dkim=pass header.d=shop.example\n"
    plain, other = sent_by("news@shop.example"), sent_by("news@shop.example")
    for forged in (claim + plain, claim + signed(site, other, "evil.example")):
        folder, text = site.deliver(forged)
        assert (folder, "does not vouch" in text) == ("Junk", True)


@pytest.mark.parametrize(
    "login",
    [
        ("--auth", "PLAIN", "--auth-user", "bob", "--auth-password", "secret"),
        ("--pipe", "exim4 -odi -oMa 127.0.0.1 -oMaa plain -oMai bob -bs"),
    ],
    ids=["postfix", "exim"],
)
def test_authenticated_mail_is_not_tagged(site, login):
    folder, text = site.deliver(mail("spam", FORGED), "ann", *login)
    assert (folder, re.search("(?i)X-Spam|X-Streamnb", text)) == ("INBOX", None)

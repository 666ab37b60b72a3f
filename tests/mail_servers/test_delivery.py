"""Mail through each mail server, set up by the guide's own commands."""

import re

import pytest

from tests.mail_servers.machine import snippets
from tests.mail_servers.mails import FORGED, assert_tagged, fields, mail, verdict

SETTINGS = "/etc/streamnb/streamnb.toml"
DELIVERY = "/etc/dovecot/conf.d/96-streamnb-delivery.conf"
KINDS = pytest.mark.parametrize(("kind", "folder"), [("ham", "INBOX"), ("spam", "Junk")])

# Mail::DKIM would ask the DNS for the key.
VERIFY = r"""
use Mail::DKIM::Verifier;
my $key = `grep -v ^- /run/dkim.pub | tr -d '\n'`;
*Mail::DKIM::Signature::fetch_public_key = sub {};
*Mail::DKIM::Signature::get_public_key = sub { Mail::DKIM::PublicKey->parse("p=$key") };
my $dkim = Mail::DKIM::Verifier->new;
while (<STDIN>) { s/\r?\n/\r\n/; $dkim->PRINT($_) }
$dkim->CLOSE;
print $dkim->result;
"""


def by_procmail(site, sent):
    recipe = snippets("spamc and procmail", "procmail")[0]
    site.write("/etc/procmailrc", f"{recipe}DEFAULT=$HOME/Maildir/\n")
    site.run("procmail -d ann", sent.encode())
    assert site.output("find ~ann/Maildir ! -user ann") == ""
    return site.received(sent)


def by_filter(site, sent):
    recipe, line = snippets("spamc and procmail", "procmail")
    recipe = re.sub(r"^\|.*\n", line, recipe, flags=re.MULTILINE).replace("$HOME", "$ANN")
    site.write("/run/procmailrc", f"{recipe}DEFAULT=$ANN/Maildir/\n")
    # As root, because this Python may be in a private home.
    deliver = "procmail -m ANN=$(echo ~ann) LOGNAME=ann /run/procmailrc"
    site.run(f"{deliver}; chown -R ann: ~ann", sent.encode())
    return site.received(sent)


def by_sieve(site, sent):
    site.run(f"cp {DELIVERY} /run/delivery.conf")
    site.run(snippets("Scan from Sieve")[0])
    deliver = "runuser -u ann -- /usr/lib/dovecot/dovecot-lda"
    site.run(f"trap 'cp /run/delivery.conf {DELIVERY}' EXIT; {deliver}", sent.encode())
    return site.received(sent)


def by_postfix(site, sent):
    return site.deliver(sent)


def by_exim(site, sent):
    return site.deliver_by_exim(sent)


ROUTES = [by_postfix, by_exim, by_procmail, by_filter, by_sieve]


def test_first_training_reads_maildirs_and_mboxes_but_not_trash(site):
    assert site.first_training == (40, 40)
    assert re.match(r"-?\d+\.\d/5\.0\n", site.output(snippets("Train")[2]))


@KINDS
@pytest.mark.parametrize("route", ROUTES)
def test_mail_arrives_tagged_and_without_forged_verdicts(site, route, kind, folder):
    sent = mail(kind, FORGED)
    found, text = route(site, sent)
    assert_tagged(text, kind)
    assert text.partition("\n\n")[2].strip() == sent.partition("\n\n")[2].strip()
    assert found == folder or route is by_exim  # Our Exim delivers without Sieve.


@pytest.mark.parametrize("helo", ["büro.test", "xn--a.test", "[127.0.0.1]", "a" * 300, "_%s%n"])
def test_an_odd_helo_name_does_not_get_mail_past_the_filter(site, helo):
    assert_tagged(site.deliver(mail("spam", FORGED), "ann", "--helo", helo)[1], "spam")


def test_a_sender_beyond_ascii_does_not_get_mail_past_the_filter(site):
    sent = mail("spam", FORGED)
    envelope = "'jörg@büro.test', 'ann@example.org', sys.stdin.read(), ['SMTPUTF8']"
    client = f"import smtplib, sys; smtplib.SMTP('127.0.0.1', 25, 'a.test').sendmail({envelope})"
    site.run(f'/usr/bin/python3 -c "{client}"', sent.encode())
    assert_tagged(site.received(sent)[1], "spam")


@pytest.mark.parametrize("route", ROUTES)
def test_a_dkim_signature_survives_tagging(site, route):
    def check(text):
        return site.output("perl /run/verify.pl", text.encode())

    site.write("/run/verify.pl", VERIFY)
    site.run("""
        [ -e /run/dkim.key ] || openssl genrsa -traditional -out /run/dkim.key 2048
        openssl rsa -in /run/dkim.key -pubout -out /run/dkim.pub
    """)
    # The simple method tolerates no change, even of white space.
    plain = mail("spam", "Cc:  one@example.org,\n\t two@example.org \n") + "last  line \n"
    sign = "dkimproxy-sign --method simple/simple --domain example.net --selector s"
    signature = site.output(f"{sign} --key /run/dkim.key", plain.encode()).replace("\r", "")
    _, text = route(site, FORGED + signature + plain)
    assert_tagged(text, "spam")
    assert check(text) == "pass"
    assert check(text.replace("Cc:  one", "Cc: one")) == "fail"


def test_an_existing_spamc_needs_only_the_port_and_a_larger_size_limit(site):
    site.run(snippets("spamc and procmail")[0])
    large = mail("spam") + "spamaa spamab spamac spamad\n" * 20_000
    assert_tagged(site.output("spamc -x", large.encode()), "spam")


def test_mail_flows_and_moves_while_streamnb_is_down(site):
    site.stop("streamnb-serve")
    try:
        for route in ROUTES:
            sent = mail("spam")
            folder, text = route(site, sent)
            assert folder == "INBOX"
            assert not re.search("X-Spam|X-Streamnb", text)
            assert sent.partition("\n\n")[2] in text
        site.move(sent, "INBOX", "Junk")
        assert site.received(sent)[0] == "Junk"
    finally:
        site.start("streamnb-serve")


def test_mail_is_tagged_while_redis_is_down(site):
    site.stop("streamnb-redis")
    try:
        for route in ROUTES:
            assert_tagged(route(site, mail("spam"))[1], "spam")
    finally:
        site.start("streamnb-redis")
        site.stop("streamnb-serve")
        site.start("streamnb-serve")


def test_shadow_mode_leaves_the_old_filters_verdict(site, restoring):
    restoring(SETTINGS, "streamnb-serve")
    restoring("/etc/exim4/exim4.conf.localmacros")
    site.follow(snippets("Shadow mode")[0])
    site.run("echo 'STREAMNB_SHADOW = yes' >>/etc/exim4/exim4.conf.localmacros")
    for route in ROUTES:
        folder, text = route(site, mail("spam", "X-Spam-Status: No\nX-Streamnb-Verdict: ham\n"))
        assert (folder, verdict(text)[0]) == ("INBOX", "spam")
        assert (fields(text, "X-Spam-Status"), fields(text, "X-Spam-Flag")) == (["No"], [])


def test_postfix_refuses_sure_spam_once_asked_to(site, restoring):
    restoring(SETTINGS, "streamnb-serve")
    # A model this small is never as sure as the guide asks.
    site.follow(snippets("Postfix")[1].replace("= 10", "= 5"))
    assert b"550 5.7.1" in site.send(mail("spam")).stdout
    assert_tagged(site.deliver(mail("ham"))[1], "ham")


def test_exim_removes_forged_verdicts_from_a_large_header_and_nothing_else(site):
    padding = "".join(f"X-Pad-{n}: X-Spam-Not: {'x' * 900}\n" for n in range(80))
    late = "X-Spam-Flag: forged\nX-Streamnb-Verdict: forged\n"
    text = site.deliver_by_exim(mail("spam", FORGED + "X-Spam-${x}\\: odd\n" + padding + late))[1]
    assert_tagged(text, verdict(text)[0])
    assert padding in text

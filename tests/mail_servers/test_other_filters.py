"""streamnb's score as one rule of rspamd's or SpamAssassin's. Their network tests are off."""

import json
import re

import pytest

from tests.mail_servers.machine import snippets
from tests.mail_servers.mails import FORGED, mail
from tests.programs import require

_RSPAMD = r"""
sed -i 's|path = .*PLUGINSDIR.*|path = "/run/no-modules";|' /etc/rspamd/common.conf
mkdir -p /run/no-modules /run/rspamd /var/log/rspamd
echo org >/run/tlds # It takes a minute to compile the real list.
echo 'filters = ""; disable_hyperscan = true; disable_monitoring = true;
url_tld = "/run/tlds"; dns { nameserver = ["127.0.0.1"]; }' >/etc/rspamd/override.d/options.inc
echo 'enabled = false;' | tee /etc/rspamd/override.d/worker-{proxy,controller}.inc
echo 'count = 1;' >/etc/rspamd/override.d/worker-normal.inc
"""
# Its stock rules take seconds to load.
_SPAMASSASSIN = """
echo 'loadplugin Mail::SpamAssassin::Plugin::Check' >/etc/spamassassin/init.pre
mount -t tmpfs none /usr/share/spamassassin
echo 'add_header all Scores _TESTSSCORES_' >/usr/share/spamassassin/10.cf
"""


@pytest.fixture(scope="module")
def site(site):
    require("rspamd", "spamassassin")
    site.run(_RSPAMD + _SPAMASSASSIN)
    for_rspamd, for_spamassassin = snippets("rspamd and SpamAssassin")
    site.follow(for_rspamd)
    site.run(f"export HOME=/run\n{for_spamassassin}")
    yield site
    site.stop("rspamd")


def by_rspamd(site, sent):
    reply = site.output("rspamc -h 127.0.0.1:11333 --json --rcpt bob@example.org", sent.encode())
    return json.loads(reply)["symbols"].get("STREAMNB", {}).get("score")


def by_spamassassin(site, sent):
    tagged = site.output("HOME=/run spamassassin --local --nocreate-prefs", sent.encode())
    found = re.search(r"^X-Spam-Scores: (?:none|STREAMNB=(\S+))", tagged, re.MULTILINE)
    return found[1] and float(found[1])


@pytest.mark.parametrize("points_of", [by_rspamd, by_spamassassin])
@pytest.mark.parametrize(("kind", "sign"), [("ham", -1), ("spam", 1)])
def test_the_rule_follows_the_score(site, points_of, kind, sign):
    sent = mail(kind, FORGED)
    score = float(site.output("spamc -p 7830 -x --full", sent.encode()).partition("/")[0])
    points = points_of(site, sent)
    assert points == pytest.approx(max(-2, min(4, 0.4 * score)), abs=0.01)
    assert points * sign > 0


def test_mail_gets_no_points_while_streamnb_is_down(site):
    site.stop("streamnb-serve")
    try:
        assert by_rspamd(site, mail("spam")) is None
        assert by_spamassassin(site, mail("spam")) is None
    finally:
        site.start("streamnb-serve")

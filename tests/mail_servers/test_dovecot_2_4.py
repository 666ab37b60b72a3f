"""The guide's Dovecot steps, on a site that has moved to Debian 13's Dovecot."""

import shlex

import pytest

from tests.mail_servers import test_delivery, test_reports
from tests.mail_servers.machine import ROOT, snippets
from tests.mail_servers.mails import FORGED, assert_tagged, mail
from tests.programs import require

UNPACKED = ROOT / "build" / "dovecot-2.4" / "usr"  # .ci/run unpacks it.

_QUOTED = shlex.quote(str(UNPACKED))
_LAYERS = "/usr/{bin,sbin,lib,share}"
# Debian's own files, and then the site's.
_UPGRADE = f"""
for folder in {_LAYERS}; do
    mount -t overlay none $folder -o lowerdir={_QUOTED}${{folder#/usr}}:$folder
done
mount --bind {_QUOTED}/lib/dovecot /usr/lib/dovecot # Without the old modules.
cp -a /etc/dovecot /run/dovecot-2.3
mount -t tmpfs -o mode=755 none /etc/dovecot
cp -r {_QUOTED}/share/dovecot/{{dovecot.conf,conf.d}} /etc/dovecot
cp -a /run/dovecot-2.3/streamnb /etc/dovecot # An upgrade leaves our files as they were.
cp /run/dovecot-2.3/conf.d/9?-streamnb*.conf /etc/dovecot/conf.d
: >/etc/dovecot/conf.d/auth-system.conf.ext
echo 'ssl = no' >/etc/dovecot/conf.d/10-ssl.conf
"""
_SETTINGS = """
protocols = imap
listen = 127.0.0.1
log_path = /var/log/dovecot-errors.log
mail_home = /var/spool/homes/%{user}
mail_driver = maildir
mail_path = ~/Maildir
mail_inbox_path =
passdb static {
  password = secret
}
userdb passwd {
}
protocol lda {
  mail_plugins {
    sieve = yes
  }
}
"""


@pytest.fixture(scope="module")
def site(site):
    require(str(UNPACKED / "sbin" / "dovecot"))
    site.stop("dovecot")
    try:
        site.run(_UPGRADE)
        site.write("/etc/dovecot/local.conf", _SETTINGS)
        assert site.output("dovecot --version").startswith("2.4")
        assert site.run("doveconf -n", check=False).returncode
        site.run("config/dovecot/install")
        site.start("dovecot")
        yield site
    finally:
        site.stop("dovecot")
        site.run(f"umount --lazy /etc/dovecot {_LAYERS}")
        site.start("dovecot")


def test_moves_teach(site):
    test_reports.check_moves(site, "lottery")
    test_reports.test_deleting_from_junk_teaches_nothing(site, "Trash")


def test_sieve_scans_and_files(site):
    folder, text = test_delivery.by_sieve(site, mail("spam", FORGED))
    assert_tagged(text, "spam")
    assert folder == "Junk"


def test_settings_that_dovecot_refuses_are_taken_out_and_nothing_is_restarted(site):
    before = site.output("doveconf -n")
    site.run("""
        mkdir -p /run/edited/config; cp -r config/dovecot /run/edited/config
        cp config/dovecot/2.3/* /run/edited/config/dovecot/2.4
    """)
    step = snippets("Scan from Sieve")[0]
    result = site.run(f"cd /run/edited; systemctl() {{ echo restarted; }}\n{step}", check=False)
    assert (result.returncode, result.stdout) == (1, b"")
    assert site.output("doveconf -n") == before


def test_any_step_replaces_the_settings_of_2_3_with_the_same_steps(site):
    site.run(f"cp config/dovecot/2.3/scan.conf {test_delivery.DELIVERY}")
    site.run(snippets("Learn from the Junk folder")[1])
    site.run(f"cmp config/dovecot/2.4/scan.conf {test_delivery.DELIVERY}")
    site.run(snippets("File spam in Junk")[0])

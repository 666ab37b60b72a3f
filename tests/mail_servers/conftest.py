import os
import subprocess
from contextlib import closing

import pytest

from tests.mail_servers.machine import AS_ROOT, NAMESPACES, snippets
from tests.mail_servers.mails import delivered
from tests.mail_servers.site import EXIM, Site
from tests.programs import require

_SBIN = ("postfix", "dovecot")
_BIN = ("swaks", "spamc", "procmail", "sievec", "redis-server", "dkimproxy-sign", "openssl")


@pytest.fixture(scope="session")
def site():
    """A site that has followed the guide, for Postfix, Exim and Dovecot."""
    require(*(f"/usr/sbin/{name}" for name in _SBIN), *(f"/usr/bin/{name}" for name in _BIN))
    require("/usr/lib/dovecot/imap", str(EXIM), "unshare", "ip")
    in_ci = os.environ.get("CI") == "true"
    if not in_ci and (AS_ROOT or subprocess.run([*NAMESPACES, "true"]).returncode):
        pytest.skip("needs root, to start mail servers in namespaces of their own")
    with closing(Site()) as site:
        site.set_up()
        site.store("~ann/Maildir", *(delivered("ham", "ann") for _ in range(30)))
        site.store("~ann/Maildir/.Junk", *(delivered("spam", "ann") for _ in range(40)))
        for folder in ("Trash", "Sent", "Drafts"):
            site.store(f"~ann/Maildir/.{folder}", delivered("spam", "ann"))
        separator = "From sender@example.net Mon Jan  1 10:00:00 2024\n"
        mbox = (f"{separator}{delivered('ham', 'bob')}\n" for _ in range(10))
        site.write("/var/mail/bob", "".join(mbox))

        # The first block is apt-get and pip. Each restart loads the model, so we save them up.
        site.run(snippets("Install")[1])
        site.start("streamnb-redis")
        site.run(snippets("Train")[0])
        site.first_training = site.learned()
        site.run(snippets("Postfix")[0])
        for heading in ("Exim", "Learn from the Junk folder", "File spam in Junk"):
            site.run("\n".join(snippets(heading)))
        site.run("echo 'ignore_user_domains = true' >>/etc/streamnb/streamnb.toml")
        site.run(snippets("Allow and block")[0])
        site.follow(snippets("Whose reports count")[0])
        site.start("dovecot")
        yield site


@pytest.fixture
def restoring(site):
    """Put back a file when the test ends, and restart the services that read it."""
    saved = []

    def restore(path, *services):
        saved.append((path, site.output(f"cat {path}"), services))

    yield restore
    for path, text, services in saved:
        site.write(path, text)
        for name in services:
            site.stop(name)
            site.start(name)

"""The guide's Haraka plugin, in Haraka."""

import shlex
import shutil

import pytest

from tests.mail_servers.machine import ROOT, snippets
from tests.mail_servers.mails import FORGED, assert_tagged, fields, id_of, mail, verdict
from tests.programs import require

HARAKA = ROOT / "build" / "haraka" / "node_modules" / "Haraka" / "bin" / "haraka"  # From .ci/run.
PLUGIN = "/etc/haraka/plugins/streamnb.js"

# The plugin queue/test leaves each mail in TMPDIR.
_SET_UP = """
mkdir -p /etc/haraka/{config,plugins} /run/haraka; cd /etc/haraka/config
cp $package/config/connection.ini .
printf '%s\\n' rcpt_to.in_host_list queue/test >plugins
echo example.org >host_list
printf '%s\\n' listen=127.0.0.1:2525 nodes=0 >smtp.ini
"""


@pytest.fixture
def deliver(site):
    require("node", str(HARAKA))
    site.run(f"package={shlex.quote(str(HARAKA.parents[1]))}{_SET_UP}")
    site.run(snippets("Haraka")[0])
    command = shlex.join([shutil.which("node"), str(HARAKA), "-c", "/etc/haraka"])

    def deliver(sent):
        site.stop("haraka")
        site.launch("haraka", f"env TMPDIR=/run/haraka {command}", ": </dev/tcp/127.0.0.1/2525")
        assert site.send(sent, "ann", "--server", "127.0.0.1:2525").returncode == 0, site.logs()
        return site.output(f"grep -rlF {id_of(sent)} /run/haraka | xargs cat").replace("\r", "")

    yield deliver
    site.stop("haraka")


@pytest.mark.parametrize("kind", ["ham", "spam"])
def test_mail_arrives_tagged_and_without_forged_verdicts(deliver, kind):
    sent = mail(kind, FORGED)
    text = deliver(sent)
    assert_tagged(text, kind)
    assert text.partition("\n\n")[2].strip() == sent.partition("\n\n")[2].strip()


def test_mail_passes_without_forged_verdicts_if_streamnb_is_down(site, deliver):
    site.run(f"sed -i s/7830/7829/ {PLUGIN}")
    text = deliver(mail("spam", FORGED))
    assert "forged" not in text
    assert fields(text, "X-Streamnb-Verdict") == []


def test_shadow_mode_leaves_the_old_filters_verdict(site, deliver):
    site.run(f"sed -i 's/SHADOW = false/SHADOW = true/' {PLUGIN}")
    text = deliver(mail("spam", "X-Spam-Status: No\nX-Streamnb-Verdict: ham\n"))
    assert verdict(text)[0] == "spam"
    assert (fields(text, "X-Spam-Status"), fields(text, "X-Spam-Flag")) == (["No"], [])

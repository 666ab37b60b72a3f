"""A small mail site, as it is before the guide's first step, and what its users do."""

import json
import shlex
import sys
from pathlib import Path

from tests.mail_servers.machine import ROOT, Machine
from tests.mail_servers.mails import id_of, mail
from tests.servers import wait_for

EXIM = ROOT / "build" / "exim" / "usr" / "sbin" / "exim4"  # .ci/run unpacks it.
USERS = ("ann", "bob", "carol", "dave", "reports")

_FOLDERS = ".Junk,.Trash,.Sent,.Drafts"
_POSTFIX = """
compatibility_level = 3.6
myhostname = mail.example.org
mydestination = example.org
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
default_transport = error
relay_transport = error
smtpd_peername_lookup = no
alias_maps =
maillog_file = /var/log/postfix.log
mailbox_command = /usr/lib/dovecot/dovecot-lda
"""
_DOVECOT = """
protocols = imap
listen = 127.0.0.1
ssl_cert = </run/tls/server.pem
ssl_key = </run/tls/server.key
log_path = /var/log/dovecot-errors.log
mail_location = maildir:~/Maildir
auth_username_chars =
auth_failure_delay = 0
login_trusted_networks = 127.0.0.1
namespace inbox {
  inbox = yes
  mailbox Quarantäne {
    special_use = \\Junk
  }
}
passdb {
  driver = static
  args = password=mäster
  master = yes
}
passdb {
  driver = static
  args = password=secret
}
userdb {
  driver = passwd
}
userdb {
  driver = static
  args = uid=bob gid=bob home=/var/spool/homes/bob
}
protocol lda {
  mail_plugins = sieve
}
!include_try conf.d/*.conf
"""
_CERTIFICATES = """
mkdir /run/tls; cd /run/tls
new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
$new -subj /CN=CA -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign
$new -subj /CN=mail -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \\
    -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:mail.example.org
chmod a+r *
echo '127.0.0.1 mail.example.org' >>/etc/hosts
"""
# As in Debian's own: the local macros come first, and the DATA ACL has a hook.
_EXIM = """
.include /etc/exim4/exim4.conf.localmacros
primary_hostname = mail.example.org
keep_environment =
acl_smtp_rcpt = accept
acl_smtp_data = check_data
begin acl
check_data:
  .include CHECK_DATA_LOCAL_ACL_FILE
  accept
begin routers
local:
  driver = accept
  check_local_user
  transport = maildir
begin transports
maildir:
  driver = appendfile
  directory = $home/Maildir
  maildir_format
"""


class Site(Machine):
    def set_up(self):
        self.run("mkdir /var/spool/homes /etc/dovecot/conf.d")
        for user in USERS:
            self.run(f"""
                sed -i '/^{user}:/d' /etc/{{passwd,shadow,group,gshadow}}
                useradd --no-log-init -m -d /var/spool/homes/{user} {user}
                runuser -u {user} -- mkdir -p ~{user}/Maildir/{{,{_FOLDERS}}}/{{cur,new,tmp}}
            """)
        self.run(_CERTIFICATES)
        self.write("/etc/dovecot/dovecot.conf", _DOVECOT)
        self.write("/var/log/dovecot-errors.log", "", mode="666")
        self.write("/etc/exim4/exim4.conf", _EXIM)
        self.write("/etc/postfix/main.cf", _POSTFIX)
        self.run("""
            getent passwd Debian-exim || useradd --system --user-group Debian-exim
            install -d -o Debian-exim /var/spool/exim4 /var/log/exim4
            cp /usr/share/postfix/master.cf.dist /etc/postfix/master.cf
            mkdir /var/spool/postfix
            chown postfix /var/lib/postfix
            postconf -F '*/*/chroot=n'
            postfix start
        """)
        # Exim runs itself again to deliver, as a user who may be unable to reach the checkout.
        self.run(f"install -m 4755 {shlex.quote(str(EXIM))} /run/bin/exim4")
        self.run("sed -i '1i exim_path = /run/bin/exim4' /etc/exim4/exim4.conf")

    def store(self, folder, *mails):
        """Put mails in a Maildir folder, such as ~ann/Maildir."""
        files = (f"printf %s {shlex.quote(each)} >{folder}/cur/{id_of(each)}:2,S" for each in mails)
        self.run("\n".join([*files, f"chown -R --reference {folder} {folder}"]))

    def send(self, mail, to="ann", *options):
        """Send a mail by SMTP, to Postfix unless the options say otherwise."""
        recipients = ",".join(f"{user}@example.org" for user in to.split())
        server = [] if "--pipe" in options else ["--server", "127.0.0.1:25"]
        command = ["swaks", *server, "--from", "sender@example.net", "--helo", "client.example.net"]
        command += ["--to", recipients, "--data", "-", *options]
        return self.run(shlex.join(command), mail.removesuffix("\n").encode(), check=False)

    def deliver(self, mail, to="ann", *options):
        """Send a mail, and return its folder and its text once the first recipient has it."""
        sent = self.send(mail, to, *options)
        assert sent.returncode == 0, (sent, self.logs())
        return self.received(mail, to.split()[0])

    def deliver_by_exim(self, mail, to="ann"):
        return self.deliver(mail, to, "--pipe", "exim4 -odi -bs")

    def received(self, mail, user="ann"):
        search = f"grep -rlF --exclude-dir=tmp --exclude='dovecot*' {id_of(mail)} ~{user}/Maildir"
        try:
            path = wait_for(lambda: self.run(search, check=False).stdout.decode().strip())
        except AssertionError:
            raise AssertionError(f"no mail came\n{self.logs()}") from None
        return "Junk" if "/.Junk/" in path else "INBOX", self.output(f"cat {shlex.quote(path)}")

    def move(self, mail, source, target, user="ann"):
        client = Path(__file__).with_name("imap.py")
        arguments = [user, id_of(mail), source, target]
        self.run(shlex.join([sys.executable, "-I", str(client), *arguments]))

    def score(self, topic, user):
        """Return the score that a new mail would get."""
        command = shlex.join(["spamc", "-p", "7830", "-x", "--full", f"--username={user}"])
        return float(self.output(command, mail(topic).encode()).partition("/")[0])

    def learned(self, model="default"):
        """Return how many mails of ham and of spam the shared model has."""
        head = f"'streamnb:{{{model}}}:model' documents:ham documents:spam"
        reply = self.output(f"redis-cli -s /run/streamnb-redis/redis.sock --json hmget {head}")
        return tuple(map(int, json.loads(reply)))

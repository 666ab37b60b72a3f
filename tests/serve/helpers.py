"""A running `streamnb serve`, small clients for it, and mail."""

import os
import re
import socket
import subprocess
import sys
from email import message_from_bytes

from tests.models import topical_texts
from tests.protocols import wire
from tests.servers import wait_for

STREAMNB = [sys.executable, "-m", "streamnb"]


def mails(count, label, seed):
    return [
        f"From: a@example.org\nTo: b@example.org,\n\tc@example.org\nSubject:{text[:20]}\n"
        f"Message-ID: <{seed}.{number}@example.org>\n\n{text}\n".encode()
        for number, (text, _) in enumerate(topical_texts(count, (label,), seed, 80, signal=0.6))
    ]


[SPAM], [HAM] = mails(1, "spam", 100), mails(1, "ham", 101)


def environment(redis_url, **settings):
    settings["redis_url"] = redis_url
    return os.environ | {f"STREAMNB_{name.upper()}": str(v) for name, v in settings.items()}


def verdict_of(mail):
    [verdict] = message_from_bytes(mail).get_all("X-Streamnb-Verdict")
    return verdict


def read_all(client):
    with client, client.makefile("rb") as stream:
        return stream.read()


class Server:
    def __init__(self, folder, redis_url, *flags, processes=1, **settings):
        self._log = folder / "serve.log"
        fronts = ["--spamd", "127.0.0.1:0", "--milter", "127.0.0.1:0"]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [*STREAMNB, "serve", *fronts, "--processes", str(processes), *flags],
                env=environment(redis_url, **settings),
                stderr=log,
            )
        wait_for(lambda: "milter on" in self.log or self.process.poll() is not None)
        self.addresses = dict(re.findall(r'Listening for (\w+) on ([^\s"]+)', self.log))
        assert self.addresses, self.log

    @property
    def log(self):
        return self._log.read_text()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0
        assert "Traceback" not in self.log, self.log

    def connect(self, front="spamd", data=b""):
        host, colon, port = self.addresses[front].rpartition(":")
        client = socket.socket(socket.AF_INET if colon else socket.AF_UNIX)
        client.settimeout(120)  # The first start compiles the kernels.
        client.connect((host, int(port)) if colon else port)
        client.sendall(data)
        return client

    def spamd(self, verb, mail, *headers):
        return read_all(self.connect(data=wire.spamd_request(verb, mail, *headers)))

    def process_mail(self, mail, *headers):
        head, _, tagged = self.spamd("PROCESS", mail, *headers).partition(b"\r\n\r\n")
        assert b"Content-length: %d\r\n" % len(tagged) in head
        return tagged

    def tell(self, mail, label, *headers):
        return self.spamd("TELL", mail, f"Message-class: {label}", "Set: local", *headers)

    def milter(self, mail, *recipients):
        talk = wire.options() + wire.milter_mail(mail, recipients) + wire.frame(b"Q")
        return wire.frames(read_all(self.connect("milter", talk)))[1:]

    def milter_mail(self, mail, *recipients):
        replies = self.milter(mail, *recipients)
        assert replies[-1] == (b"c", b"")
        return wire.edited(mail, replies)

"""A running `streamnb serve --http`, and a client for it."""

import json
import os
import re
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple

from tests.serve.helpers import Server, mails
from tests.servers import wait_for

TOKEN = "a-token-for-these-tests"
DISGUISED = """From: a@example.net
Subject: שלום עולם!
Reply-To: thief@example.com
Content-Type: multipart/mixed; boundary=b

--b
Content-Type: text/html

<a href="https://evil.example/x?a=1&amp;b=2">bank.example</a>
--b
Content-Type: application/zip; name="bill\u202efdp.exe"

UEsDBA==
--b--
""".encode()


def unsure_mail(number=0, subject="Hello", body="Nothing familiar."):
    """Return a mail of words that the model has never seen."""
    return f"From: Zoë <z@example.net>\nSubject: {subject}\n\n{body} n{number}\n".encode()


def train(classifier):
    both = zip(mails(30, "spam", 1), mails(30, "ham", 2), strict=True)
    classifier.learn_many([mail for pair in both for mail in pair], ["spam", "ham"] * 30)


class Reply(NamedTuple):
    status: int
    body: Any
    headers: Any


class Site(Server):
    def __init__(self, folder, redis_url, *flags, **settings):
        super().__init__(folder, redis_url, "--http", "127.0.0.1:0", *flags, **settings)
        self.address = wait_for(lambda: re.search(r"http://(\S+)/", self.log))[1]
        self.addresses["http"], self.url = self.address, f"http://{self.address}/"
        data_dir = settings.get("data_dir") or os.environ["STREAMNB_DATA_DIR"]
        self.token = settings.get("http_token") or Path(data_dir, "http-token").read_text().strip()
        self.link = f"{self.url}#token={self.token}"

    def ask(self, path, body=None, method=None, **headers):
        """Bytes go as raw mail, and anything else as JSON."""
        sent = {"authorization": f"Bearer {self.token}"}
        if body is not None:
            sent["content-type"] = "message/rfc822" if type(body) is bytes else "application/json"
            body = json.dumps(body) if isinstance(body, dict | list) else body
        sent |= {name.replace("_", "-"): value for name, value in headers.items()}
        with closing(HTTPConnection(self.address, timeout=120)) as connection:
            connection.request(
                method or ("GET" if body is None else "POST"),
                path,
                body,
                {name: value for name, value in sent.items() if value is not None},
            )
            response = connection.getresponse()
            data = response.read()
        is_json = response.headers["content-type"] == "application/json"
        return Reply(response.status, json.loads(data) if is_json else data, response.headers)

    def ok(self, path, *arguments, **headers):
        reply = self.ask(path, *arguments, **headers)
        assert reply.status == 200, reply.body
        return reply.body

    def wait_for_documents(self, count):
        wait_for(lambda: self.ask("/v1/stats").body.get("documents") == count)

    def wait_for_review(self, count):
        wait_for(lambda: self.ok("/v1/review")["waiting"] == count)
        return self.ok("/v1/review")["messages"]

import os
import pty
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from streamnb.serve.addresses import is_public
from streamnb.serve.owner_token import owner_token, way_in
from streamnb.serve.supervisor import _check
from streamnb.values.config import Config
from streamnb.values.errors import InvalidSettings
from tests.serve.helpers import SPAM
from tests.web.helpers import TOKEN

LEARN = "/v1/learn?label=spam"


@pytest.mark.parametrize(
    "headers",
    [
        {"host": "rebound.example"},
        {"host": "localhost.rebound.example"},
        {"host": "127.0.0.1.rebound.example:80"},
        {"host": "[broken"},
        {"origin": "https://other.example"},
        {"origin": "http://127.0.0.1:1"},
        {"origin": "null"},
        {"sec_fetch_site": "cross-site", "sec_fetch_dest": "document"},
        {"sec_fetch_site": "same-site"},
        {"x_forwarded_for": "192.0.2.1"},
    ],
    ids=str,
)
def test_another_site_can_neither_read_nor_teach(site, headers):
    assert site.ask("/v1/review", **headers).status == 403
    assert site.ask(LEARN, SPAM, **headers).status == 403
    assert site.ok("/v1/stats")["documents"] == 0


def test_no_body_that_a_form_can_send_is_taken(site):
    for kind in (None, "text/plain", "application/x-www-form-urlencoded", "multipart/form-data"):
        assert site.ask(LEARN, {"text": "a"}, content_type=kind).status == 415


def test_loopback_has_many_names_and_any_link_may_open_the_page(site):
    for host in ("localhost", "LOCALHOST:80", "127.0.0.1:7", "[::1]:7"):
        site.ok("/v1/stats", host=host, origin=f"http://{host}")
    site.ok("/", sec_fetch_site="cross-site", sec_fetch_dest="document")


def test_every_reply_forbids_framing_sniffing_and_outside_code(site):
    for reply in (site.ask("/"), site.ask("/none"), site.ask("/", host="other.example")):
        policy = reply.headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert reply.headers["x-content-type-options"] == "nosniff"


def test_only_loopback_and_socket_files_go_without_a_token():
    assert not any(map(is_public, ["7832", "127.0.0.1:1", "[::1]:1", "./http.sock"]))
    for address in ("0.0.0.0:1", "[::]:1", "192.0.2.1:1"):
        with pytest.raises(InvalidSettings, match="needs a token"):
            _check(Config(), {"http": address})
        _check(Config(http_token=TOKEN), {"http": address})
    with pytest.raises(InvalidSettings, match="16 to") as raised:
        _check(Config(http_token="hunter2"), {"http": "7832"})
    assert "hunter2" not in str(raised.value)


def test_with_no_token_set_only_paths_that_show_no_ones_messages_are_open(site):
    opened = set()
    for path, methods in site.ok("/openapi.json", authorization=None)["paths"].items():
        for method in methods:
            for wrong in (None, "Bearer", f"Bearer {TOKEN}"):
                if site.ask(path, method=method.upper(), authorization=wrong).status != 401:
                    opened.add(path.removeprefix("/v1/"))
    assert " ".join(sorted(opened)) == (
        "/healthz /metrics /readyz classify explain fleet learn preview queues stats trends unlearn"
    )
    assert "http-token" in site.ask("/v1/new", authorization=None).body["error"]


def test_servers_share_one_token_that_only_its_owner_can_read(tmp_path, caplog):
    folder = tmp_path / "new"
    with ThreadPoolExecutor(8) as threads:
        [token] = set(threads.map(owner_token, [folder] * 8))
    assert (folder / "http-token").stat().st_mode & 0o777 == 0o600
    (folder / "http-token").chmod(0o644)
    assert owner_token(folder) != token
    assert "others can read it" in caplog.text
    assert owner_token(folder / "http-token" / "no folder")


def test_only_a_terminal_is_shown_the_token(tmp_path, monkeypatch):
    with way_in("http://127.0.0.1:7/", TOKEN, tmp_path) as way:
        assert TOKEN not in way
        assert [each.stat().st_mode & 0o777 for each in tmp_path.iterdir()] == [0o600]
    assert list(tmp_path.iterdir()) == []
    screen, terminal = pty.openpty()
    with os.fdopen(screen), os.fdopen(terminal, "w") as stderr, monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", stderr)
        with way_in("http://127.0.0.1:7/", TOKEN, tmp_path) as way:
            assert way == f"http://127.0.0.1:7/#token={TOKEN}"

import pytest

from streamnb.serve.addresses import is_public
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

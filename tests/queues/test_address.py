"""The queue URL. No broker is needed: each of these is refused before any connection."""

import socket
import sys
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.queues import open_queues
from streamnb.queues.brokers.address import parse_address
from streamnb.values.config import Config
from streamnb.values.errors import InvalidSettings, Unavailable


@pytest.fixture
def nowhere():
    """An address of ours where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("HOST", "must start with amqp://"),
        ("redis://ann:s3cret@HOST", "must start with amqp://"),
        ("amqp://", "must look like"),
        ("amqp://ann:s3cret/1@HOST", "Percent-encode"),
        ("amqp://ann:1?s3cret@HOST", "Percent-encode"),
        ("kafka://ann:s3cret#@HOST", "Percent-encode"),
        ("amqp://HOST,HOST", "one host"),
        ("amqp://HOST?classify=a&verdicts=a", "its own name"),
        ("amqp://HOST?classify=", "its own name"),
        ("amqp://HOST?classify=a&classify=b", "twice"),
        ("amqp://ann:s3cret@HOST?clasify=a", "clasify"),
        ("amqps://HOST?ssl_options={'password':'s3cret'", "bad parameter"),
        ("kafka://ann:s3cret@HOST?clasify=a", "clasify"),
        ("kafka://HOST/topic", "no path"),
        ("kafka://HOST?classify=a+b", "no topic name"),
        ("kafka://HOST?enable.auto.commit=true", "Leave enable.auto.commit out"),
    ],
)
def test_a_bad_url_is_refused_without_showing_its_password(nowhere, url, cause):
    with pytest.raises(InvalidSettings, match=cause) as refusal:
        open_queues(Config(queue_url=url.replace("HOST", nowhere)))
    assert "s3cret" not in str(refusal.value)


@given(st.text("ab1:/@?&=#[],.%é \n"))
def test_any_url_is_taken_apart_or_refused(text):
    with suppress(InvalidSettings):
        assert len(set(parse_address(f"kafka://{text}", "default").all_names)) == 4


@pytest.mark.parametrize("scheme", ["amqp", "kafka"])
def test_a_broker_that_is_away_is_named(nowhere, scheme, monkeypatch):
    monkeypatch.setattr("streamnb.queues.kafka.broker.REQUEST_SECONDS", 0)
    with pytest.raises(Unavailable, match=f"at {nowhere}.*Check that it is running") as refusal:
        open_queues(Config(queue_url=f"{scheme}://ann:s3cret@{nowhere}"))
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("scheme", "extra", "package"),
    [("amqp", "rabbitmq", "pika"), ("kafka", "kafka", "confluent_kafka")],
)
def test_a_missing_extra_is_named(nowhere, monkeypatch, scheme, extra, package):
    for name in [name for name in sys.modules if name.startswith(f"streamnb.queues.{extra}.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(InvalidSettings, match=rf"needs the package {package}.*\[{extra}\]"):
        open_queues(Config(queue_url=f"{scheme}://{nowhere}"))

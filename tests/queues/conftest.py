import subprocess
from secrets import token_hex

import pytest
from msgspec.structs import replace

from benchmarks.brokers import RABBITMQ, MockKafka, RabbitServer
from streamnb.queues import open_queues
from streamnb.values.config import Config
from tests.programs import require
from tests.queues.brokers import REAL_KAFKA
from tests.web.browser import browser, page  # noqa: F401


@pytest.fixture
def open_with(config):
    """Open the queues with some settings changed."""
    opened = []

    def open_changed(**changes):
        opened.append(open_queues(replace(config, **changes)))
        return opened[-1]

    yield open_changed
    for queues in opened:
        queues.close()


@pytest.fixture
def queues(open_with):
    return open_with()


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A self-signed certificate for `localhost` alone, and its key."""
    require("openssl")
    folder = tmp_path_factory.mktemp("certificate")
    command = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out crt -subj /CN=localhost"
    command += " -addext subjectAltName=DNS:localhost"
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    return folder / "crt", folder / "key"


@pytest.fixture(scope="session")
def rabbitmq(certificate):
    require(RABBITMQ, "epmd")
    with RabbitServer(["max_message_size = 3000000"], certificate) as server:
        yield server


@pytest.fixture(scope="session")
def rabbitmq_4(pytestconfig):
    prefix = pytestconfig.rootpath / "build" / "rabbitmq-4"
    require(str(prefix / "bin" / "rabbitmq-server"))
    with RabbitServer(prefix=prefix) as server:
        yield server


@pytest.fixture(scope="session")
def mock_kafka():
    with MockKafka() as cluster:
        cluster.control("set_group_consumer_heartbeat_interval_ms", 50)
        cluster.control("set_group_consumer_session_timeout_ms", 2000)
        yield cluster


@pytest.fixture
def on_broker(request, redis_url, tmp_path):
    """Return settings with queues that no other test has used, on `streams` or a broker."""

    def settings(kind):
        config = Config(redis_url=redis_url, data_dir=tmp_path, model=f"test-{token_hex(6)}")
        if kind in ("rabbitmq", "rabbitmq_4"):
            return replace(config, queue_url=request.getfixturevalue(kind).url)
        if kind == "kafka":
            # In the classic protocol, the mock takes seconds over each rebalance.
            mock = f"{request.getfixturevalue('mock_kafka').url}?group.protocol=consumer"
            return replace(config, queue_url=REAL_KAFKA or mock)
        return config

    return settings

from contextlib import ExitStack

import pytest

from streamnb import Classifier
from streamnb.values.config import Config
from tests.servers import RedisServer, wait_for
from tests.web.browser import browser, page  # noqa: F401
from tests.web.helpers import Site, train


@pytest.fixture(scope="package")
def running(redis_program, tmp_path_factory):
    """One server for most tests, since each takes seconds to start."""
    with RedisServer(redis_program, durable=False) as redis:
        folder = tmp_path_factory.mktemp("site")
        site = Site(folder, redis.url, "--review", max_mail_bytes=2_000_000)
        yield site, redis
        site.stop()


@pytest.fixture
def site(running):
    """That server, with no model."""
    site, redis = running
    yield site
    empty(site, redis)
    await_background_writes(site, redis)
    empty(site, redis)


def empty(site, redis):
    redis.client.flushall()
    site.wait_for_documents(0)


def await_background_writes(site, redis):
    """Unsure messages and tallies reach Redis late but in order, so wait for one last verdict's."""
    with Classifier(redis_url=redis.url, preset="text", min_documents=1, threshold=1) as model:
        model.learn_many(["end", "other"], ["end", "other"])
    site.wait_for_documents(2)
    site.ok("/v1/classify", {"text": "end", "id": "end"})
    wait_for(lambda: "end" in [it["verdict"]["id"] for it in site.ok("/v1/review")["messages"]])
    wait_for(lambda: "end" in site.ok("/v1/trends")["recent"]["classes"])


@pytest.fixture
def site_config(site, running):
    return Config(redis_url=running[1].url)


@pytest.fixture
def model(site, site_config):
    """The server's model, trained on 60 mails."""
    with Classifier(config=site_config) as classifier:
        train(classifier)
        site.wait_for_documents(60)
        yield classifier


@pytest.fixture
def start(tmp_path):
    with ExitStack() as cleanup:

        def start(url, *flags, **settings):
            site = Site(tmp_path, url, *flags, **settings)
            cleanup.callback(site.stop)
            return site

        yield start

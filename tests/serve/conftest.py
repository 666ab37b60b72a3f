import subprocess
from contextlib import ExitStack

import pytest

from streamnb import Classifier
from tests.serve.helpers import STREAMNB, Server, environment, mails


@pytest.fixture
def train():
    def train(url):
        with Classifier(redis_url=url) as classifier:
            both = zip(mails(60, "spam", 1), mails(60, "ham", 2), strict=True)
            classifier.learn_many([mail for pair in both for mail in pair], ["spam", "ham"] * 60)

    return train


@pytest.fixture
def model(redis_url, train):
    """A trained model, to look into."""
    train(redis_url)
    with Classifier(redis_url=redis_url) as classifier:
        yield classifier


@pytest.fixture
def serve(redis_url, tmp_path):
    with ExitStack() as cleanup:

        def serve(*flags, url=redis_url, **settings):
            server = Server(tmp_path, url, *flags, **settings)
            cleanup.callback(server.stop)
            return server

        yield serve


@pytest.fixture
def run(redis_url):
    """Run a command line on some input."""

    def run(line, data=b"", **settings):
        env = environment(redis_url, **settings)
        command = [*STREAMNB, *line.split()]
        return subprocess.run(command, input=data, env=env, capture_output=True, timeout=180)

    return run

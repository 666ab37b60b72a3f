import pytest

from streamnb.client import Client


@pytest.fixture
def client(config):
    with Client(config=config) as client:
        yield client

import pytest
from msgspec.structs import replace

from streamnb.queues import open_queues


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

import pytest

from tests.monitoring.helpers import Command


@pytest.fixture
def start(redis_url, tmp_path):
    started = []

    def start(*words, url=redis_url):
        started.append(Command(tmp_path / f"{len(started)}.log", url, *words))
        return started[-1]

    yield start
    for command in started:
        command.process.terminate()
    assert [command.process.wait(60) for command in started] == [0] * len(started)

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from streamnb.connection import connect, embedded, find_server, retry, socket_path, stop
from streamnb.connection import translated_errors as translated
from streamnb.connection.deadline import time_limit
from streamnb.connection.program import install
from streamnb.values.config import Config
from streamnb.values.errors import StreamnbError, Unavailable
from tests.servers import wait_for

USER = """
import sys
from streamnb.connection import connect
from streamnb.values.config import Config
client = connect(Config(data_dir=sys.argv[1], redis_server=sys.argv[2]))
client.incr("visits")
print(client.info()["process_id"], flush=True)
sys.stdin.read()
"""


def start_user(config):
    command = [sys.executable, "-c", USER, config.data_dir, config.redis_server]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(command, start_new_session=True, **pipes)


def has_ended(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return True
    return False


def test_data_is_private_and_outlives_the_server(embedded_config):
    with connect(embedded_config) as client:
        client.set("kept", 1)
        assert client.config_get("port") == {"port": "0"}
        pid = client.info()["process_id"]
    assert socket_path(embedded_config.data_dir).parent.stat().st_mode & 0o777 == 0o700
    stop(embedded_config.data_dir)
    assert has_ended(pid)
    with connect(embedded_config) as client:
        assert client.get("kept") == b"1"


def test_processes_that_start_at_once_share_one_server(embedded_config):
    users = [start_user(embedded_config) for _ in range(6)]
    assert len({int(user.communicate()[0]) for user in users}) == 1
    with connect(embedded_config) as client:
        assert client.get("visits") == b"6"


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_the_server_outlives_the_process_group_that_started_it(embedded_config, signal_number):
    user = start_user(embedded_config)
    pid = int(user.stdout.readline())
    os.killpg(user.pid, signal_number)
    user.communicate()
    with connect(embedded_config) as client:
        assert client.info()["process_id"] == pid


def test_a_frozen_server_is_not_waited_for_as_if_it_were_starting(embedded_config, monkeypatch):
    with connect(embedded_config) as client:
        pid = client.info()["process_id"]
    os.kill(pid, signal.SIGSTOP)
    monkeypatch.setattr("streamnb.connection.deadline._LEAST_PATIENCE_SECONDS", 0.05)
    try:
        with time_limit(0), pytest.raises(Unavailable, match="Timeout"):
            connect(embedded_config)
    finally:
        os.kill(pid, signal.SIGCONT)


def test_an_open_client_restarts_a_server_that_died(embedded_config):
    def read():
        with translated(client):
            return client.get("kept")

    with connect(embedded_config) as client:
        client.set("kept", 1)
        os.kill(client.info()["process_id"], signal.SIGKILL)
        assert retry(read, 30) == b"1"


def test_the_server_stops_after_its_last_user_and_not_before(embedded_config, monkeypatch):
    monkeypatch.setattr(embedded, "LINGER_SECONDS", 0)
    with connect(embedded_config) as client:
        pid = client.info()["process_id"]
        assert client.blpop("nothing", 1) is None  # Spans several of the keeper's polls.
        assert client.info()["process_id"] == pid
    wait_for(lambda: has_ended(pid))


def test_the_server_stops_when_its_folder_is_deleted(embedded_config):
    with connect(embedded_config) as client:
        pid = client.info()["process_id"]
        shutil.rmtree(embedded_config.data_dir)
        wait_for(lambda: has_ended(pid))


def test_a_folder_too_long_for_a_socket_works(embedded_config):
    config = replace(embedded_config, data_dir=embedded_config.data_dir / ("long é " * 25))
    path = socket_path(config.data_dir)
    try:
        connect(config).close()
        assert path.resolve().is_relative_to(config.data_dir)
        with connect(Config(redis_url=f"unix://{path}")) as client:
            assert client.ping()
    finally:
        stop(config.data_dir)
        path.parent.unlink()


def test_a_server_that_cannot_start_gives_its_reason(embedded_config):
    connect(embedded_config).close()
    stop(embedded_config.data_dir)
    next(embedded_config.data_dir.glob("redis/appendonlydir/*.incr.aof")).write_text("damaged\n")
    with pytest.raises(Unavailable, match=r"did not start: .*redis\.log"):
        connect(embedded_config)


def test_an_unusable_data_folder_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StreamnbError, match="Set STREAMNB_DATA_DIR"):
        connect(Config(data_dir=tmp_path / "file"))


def test_an_old_server_on_the_path_is_passed_over(tmp_path, monkeypatch):
    def add_program(name, version):
        Path(tmp_path / name).write_text(f"#!/bin/sh\necho server v={version} sha=0\n")
        Path(tmp_path / name).chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path))
    config = Config(data_dir=tmp_path / "data", install_redis=False)
    add_program("redis-server", "6.2.14")
    with pytest.raises(StreamnbError, match="install_redis is off"):
        find_server(config)
    add_program("valkey-server", "8.1.0")
    assert find_server(config) == tmp_path / "valkey-server"


def test_a_locale_that_is_missing_does_not_stop_redis_8(embedded_config, pytestconfig, monkeypatch):
    prefix = pytestconfig.rootpath / ".pytest_cache" / "streamnb" / "redis-8"
    install(prefix, "redis-server 8.*")
    for name in ("LANG", "LC_ALL", "LC_COLLATE"):
        monkeypatch.setenv(name, "xx_XX.UTF-8")
    with connect(replace(embedded_config, redis_server=prefix / "bin" / "redis-server")) as client:
        assert client.ping()

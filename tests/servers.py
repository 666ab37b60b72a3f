"""Real servers for tests, and waiting without fixed sleeps."""

import random
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import redis


def wait_for(condition, timeout_seconds=30):
    """Return the condition's first true result, or fail."""
    deadline = time.monotonic() + timeout_seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout_seconds} s: {condition}"
        time.sleep(0.01)
    return result


def free_port():
    """Return a loopback port below those that clients get, so that a restart finds it free."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", random.SystemRandom().randrange(10_000, 30_000)))
            return probe.getsockname()[1]


class RedisServer:
    """A private Redis on a Unix socket. What it acknowledged survives `kill` and `start`.

    With `tcp`, it also listens on loopback at `address`. `file` is the text of its settings file.
    """

    def __init__(self, program, *options, durable=True, tcp=False, file=""):
        # pytest's own temporary folders can be too long for a socket.
        self.folder = Path(tempfile.mkdtemp(prefix="streamnb-test-", dir="/tmp"))
        self.socket = self.folder / "redis.sock"
        self.url = f"unix://{self.socket}"
        self.client = redis.Redis.from_url(self.url, protocol=2)
        self.port = free_port() if tcp else 0
        self.address = f"127.0.0.1:{self.port}"
        (self.folder / "redis.conf").write_text(file)
        self._command = [program, self.folder / "redis.conf", "--bind", "127.0.0.1"]
        self._command += ["--port", str(self.port), "--unixsocket", self.socket, "--save", ""]
        if durable:
            self._command += ["--appendonly", "yes", "--appendfsync", "always"]
        self._command += options
        self.start()

    def start(self, *options):
        command = [*self._command, *options]
        with open(self.folder / "redis.log", "ab") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        wait_for(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "redis.log").read_text()
        try:
            return self.client.ping()
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False

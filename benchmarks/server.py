"""An embedded Redis to measure, and streamnb's commands aimed at it."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

from benchmarks.programs import BenchmarkError, output_of, wait_until
from streamnb import Client
from streamnb.connection import connect, socket_path
from streamnb.values.config import Config


class Server:
    """It is the embedded server itself, so it has the settings that users get."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.redis: Any = connect(config)
        self.client = Client(config=config)
        self.url = f"unix://{quote(str(socket_path(config.data_dir)))}"
        self.flag = f"--data-dir={config.data_dir}"
        self.command = [sys.executable, "-P", "-m", "streamnb", self.flag]

    def run(self, *arguments: str | Path) -> bytes:
        """Run a verb to its end, and return its standard output."""
        return output_of(*self.command, *arguments)

    @contextmanager
    def running(
        self, *arguments: str | Path, log: IO[bytes] | None = None
    ) -> Iterator[subprocess.Popen[bytes]]:
        """Keep a verb running in the background."""
        with subprocess.Popen(
            [*self.command, *arguments], stdout=subprocess.DEVNULL, stderr=log
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def python_start_up(self) -> float:
        """Return the seconds that a new process takes to have a Classifier fully loaded."""
        code = f"import streamnb; streamnb.Classifier(redis_url={self.url!r}).warm_up()"
        started = time.perf_counter()
        output_of(sys.executable, "-P", "-c", code)
        return time.perf_counter() - started

    def unfinished(self) -> int:
        """Return how many messages are unread, or held by a worker."""
        stats = self.client.queues.stats()
        if stats.dead:
            reason = next(self.client.queues.dead_letters()).reason
            raise BenchmarkError(f"A message became a dead letter: {reason}")
        return stats.unfinished

    def counters(self, model: str | None = None) -> dict[tuple[bytes, bytes], int]:
        """Read N, N_c, count(c), |V|, count(w,c) and each word's total straight from the hashes."""
        prefix = f"streamnb:{{{model or self.config.model}}}"
        counters = {
            (b"model", name): int(value)
            for name, value in self.redis.hgetall(f"{prefix}:model").items()
            if name.startswith((b"documents", b"tokens", b"vocabulary"))
        }
        for key in self.redis.scan_iter(f"{prefix}:*:counts:*"):
            label, counts = key.partition(b":counts:")[2], self.redis.hgetall(key)
            counters |= {(b"counts:" + label, word): int(count) for word, count in counts.items()}
        return counters

    def cpu_seconds(self) -> float:
        """Return the CPU time of Redis and of the children that rewrite its append-only file."""
        # A child's time shows only once it has ended.
        wait_until("Redis", lambda: not self.redis.info("persistence")["aof_rewrite_in_progress"])
        info = self.redis.info("cpu")
        kinds = ("sys", "user", "sys_children", "user_children")
        return float(sum(info[f"used_cpu_{kind}"] for kind in kinds))

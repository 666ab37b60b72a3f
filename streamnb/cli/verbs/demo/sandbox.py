"""A temporary Redis with workers on it, which leaves nothing behind."""

import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from streamnb.client import Client
from streamnb.connection import find_server, stop
from streamnb.processes.child import encode_orders, start_module
from streamnb.processes.kernels import prepare_kernels
from streamnb.processes.signals import handling_signals
from streamnb.values.config import Config
from streamnb.values.document import Document
from streamnb.values.errors import StreamnbError
from streamnb.values.lesson import Lesson
from streamnb.values.verdict import Verdict
from streamnb.worker.process import Orders

WORKERS = 2

_POLL_SECONDS = 0.005


class Sandbox:
    """Sends documents to the workers, and waits until they are done."""

    def __init__(self, client: Client, workers: list[subprocess.Popen[bytes]]) -> None:
        self.client = client
        self._workers = workers
        self._numbers = count()

    def learn(self, documents: list[Document]) -> None:
        """Learn documents, with their number so far as their id."""
        self.client.teach(Lesson(replace(d, id=str(next(self._numbers)))) for d in documents)
        self.wait_until_drained()

    def classify(self, documents: list[Document]) -> list[Verdict]:
        tickets = self.client.send_many(documents)
        self.wait_until_drained()
        return self.client.wait_many(tickets)

    def wait_until_drained(self) -> None:
        while self.client.queues.stats().unfinished:
            if any(worker.poll() is not None for worker in self._workers):
                raise StreamnbError("One of the demo's workers has stopped.")
            time.sleep(_POLL_SECONDS)


@contextmanager
def temporary_sandbox(users_config: Config) -> Iterator[Sandbox]:
    """Take the Redis program from the user's settings, and nothing else."""
    program = find_server(users_config)
    if not prepare_kernels():  # Once, or each worker would compile them.
        raise KeyboardInterrupt
    with handling_signals(_exit, signal.SIGTERM, signal.SIGHUP), ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="streamnb-demo-")))
        stack.callback(stop, folder)
        config = Config(data_dir=folder, redis_server=program)
        client = stack.enter_context(Client(config=config))
        sandbox = Sandbox(client, [stack.enter_context(_worker(config)) for _ in range(WORKERS)])
        # Wait for a first verdict, so that the rates do not include the workers' start-up.
        sandbox.classify([Document("")])
        yield sandbox


@contextmanager
def sandbox_beside(other: Sandbox, model: str, settings: Mapping[str, Any]) -> Iterator[Sandbox]:
    """On the same Redis, a text model that remembers verdicts, with one worker."""
    from streamnb.classifier import Classifier

    config = replace(other.client.config, model=model, **settings)
    Classifier(config=config, preset="text", remember="1h").close()
    quiet = replace(config, log_level="error")  # It would warn that its streams do not exist yet.
    with Client(config=config) as client, _worker(quiet) as worker:
        yield Sandbox(client, [worker])


@contextmanager
def _worker(config: Config) -> Iterator[subprocess.Popen[bytes]]:
    # It exits by itself if we are killed, since that closes its standard input.
    with start_module(
        "streamnb.worker", bufsize=0, stdin=subprocess.PIPE, stdout=sys.__stderr__
    ) as process:
        try:
            assert process.stdin
            process.stdin.write(encode_orders(Orders(config)))
            yield process
        finally:
            process.kill()


def _exit(number: int, _: object) -> None:
    sys.exit(128 + number)

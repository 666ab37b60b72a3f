"""What every part is given."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.corpora import Corpora, Mail
from benchmarks.peers import MailPeer
from benchmarks.peers.text.interface import TextPeer
from benchmarks.server import Server
from streamnb import Classifier
from streamnb.connection import find_server, stop
from streamnb.values.config import load_config


@dataclass(frozen=True)
class Bench:
    """One run. `scratch` is deleted when it ends. `small` shrinks the generated loads.

    `earlier` is the command of another release of streamnb, to compare with.
    """

    corpora: Corpora
    scratch: Path
    peers: Sequence[type[MailPeer]]
    repeats: int
    text_peers: Sequence[type[TextPeer]]
    small: bool
    earlier: Path | None = None

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def index_of(self, mails: Sequence[Mail]) -> Path:
        """Return a corpus index of these mails, to give a verb as its PATH."""
        index = self.new_folder() / "index"
        index.write_text("".join(f"{mail.label} {mail.path}\n" for mail in mails))
        return index

    def load_kernels(self) -> None:
        """Load the kernels here, and leave them cached for other processes. Nobody times this."""
        with self.server() as server, Classifier(config=server.config) as classifier:
            classifier.learn_many([b"Subject: a\n\na", b"Subject: b\n\nb"], ["a", "b"])
            classifier.classify(b"Subject: c\n\nc")
            classifier.warm_up()

    @contextmanager
    def server(self) -> Iterator[Server]:
        """Run an empty embedded Redis."""
        # Named outright, so that a Redis that has to be installed is installed only once.
        program = find_server(load_config())
        with tempfile.TemporaryDirectory(dir=self.scratch) as data_dir:
            try:
                server = Server(load_config(data_dir=data_dir, redis_server=program))
                with server.redis, server.client:
                    yield server
            finally:
                stop(data_dir)

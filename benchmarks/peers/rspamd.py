"""rspamd's Bayes classifier and nothing else of it, as a server with a Redis."""

import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.corpora import Mail
from benchmarks.daemons import socket_folder, wait_for_sockets
from benchmarks.mail_clients import exchange, http_request
from benchmarks.programs import output_of
from benchmarks.server import Server
from streamnb.connection import socket_path

_SETTINGS = Path(__file__).with_suffix(".conf")
# Whatever its settings, it then has no network but its own loopback.
_ISOLATED = ["unshare", "--user", "--map-root-user", "--net"]
_WITH_LOOPBACK = ["sh", "-c", 'PATH=$PATH:/usr/sbin; ip link set lo up && exec "$@"', "sh"]


@dataclass(frozen=True)
class Rspamd:
    pid: int
    scanner: Path
    controller: Path

    def learn(self, mails: Sequence[Mail]) -> None:
        """It declines mail that is very short, or that it knows already."""
        for mail in mails:
            exchange(self.controller, http_request(f"/learn{mail.label}", mail.content))


def version() -> str:
    return output_of("rspamd", "--version").decode().split()[-1]


@contextmanager
def running(redis: Server, small: bool) -> Iterator[Rspamd]:
    """Run one scanning process, which keeps its model in this Redis."""
    with socket_folder() as folder:
        variables = {"RUNDIR": folder, "DBDIR": folder, "REDIS": socket_path(redis.config.data_dir)}
        settings = _SETTINGS.read_text()
        if small:  # It takes over ten seconds to compile the real list of domains.
            (folder / "domains").write_text("org\n")
            settings = settings.replace("$SHAREDIR/effective_tld_names.dat", "$RUNDIR/domains")
        (folder / _SETTINGS.name).write_text(settings)
        command = ["rspamd", "--no-fork", "--insecure", f"--config={folder / _SETTINGS.name}"]
        # These would point at the machine's own settings.
        variables |= {"CONFDIR": folder, "LOCAL_CONFDIR": folder}
        command += [f"--var={name}={value}" for name, value in variables.items()]
        with subprocess.Popen([*_ISOLATED, *_WITH_LOOPBACK, *command]) as process:
            try:
                rspamd = Rspamd(process.pid, folder / "scanner", folder / "controller")
                wait_for_sockets("rspamd", process, rspamd.scanner, rspamd.controller)
                yield rspamd
            finally:
                process.terminate()

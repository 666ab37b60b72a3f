"""Open the fronts' sockets, and keep some processes serving on them."""

import logging
import re
import socket
from collections.abc import Callable, Mapping
from contextlib import ExitStack

import msgspec

from streamnb.connection import connect
from streamnb.monitoring import SharedCounters
from streamnb.processes import encode_orders, supervise
from streamnb.processes.kernels import prepare_kernels
from streamnb.serve.addresses import is_public, listening, name_of
from streamnb.serve.owner_token import owner_token, way_in
from streamnb.values.config import Config
from streamnb.values.errors import InvalidSettings, Unavailable

log = logging.getLogger("streamnb.serve")

_TOKEN = re.compile("[!-~]{16,1000}")
_MAKE_A_TOKEN = "Set STREAMNB_HTTP_TOKEN, say to the output of `openssl rand -hex 24`."


class Orders(msgspec.Struct, frozen=True):
    """What a server process is told. `listeners` pairs a front's name with a file descriptor.

    `token` is `http_token`, or else the one that was made for want of it.
    """

    config: Config
    listeners: list[tuple[str, int]]
    counters: int
    token: str


def run_servers(
    config: Config,
    addresses: Mapping[str, str],
    processes: int,
    socket_mode: int,
    announce: Callable[[str], None],
    counters: SharedCounters,
) -> None:
    """Serve each front on its address, until SIGTERM or Ctrl-C."""
    _check(config, addresses)
    with ExitStack() as cleanup:
        listeners = [
            (front, listener)
            for front, address in addresses.items()
            for listener in cleanup.enter_context(listening(address, socket_mode))
        ]
        try:
            # This reports a wrong URL or password once, rather than from every child.
            cleanup.enter_context(connect(config))
        except Unavailable as error:
            log.warning("%s Until it answers, mail passes unjudged.", error)
        for front, listener in listeners:
            announce(f"Listening for {front} on {name_of(listener)}")
        page = dict(reversed(listeners)).get("http")
        token = config.http_token or (owner_token(config.data_dir) if page else "")
        if page and page.family != socket.AF_UNIX:
            url = f"http://{name_of(page)}/"
            if not config.http_token:
                url = cleanup.enter_context(way_in(url, token, config.data_dir))
            announce(f"The page is at {url}")
        if not prepare_kernels():
            return
        numbered = [(front, listener.fileno()) for front, listener in listeners]
        supervise(
            "streamnb.serve",
            encode_orders(Orders(config, numbered, counters.descriptor, token)),
            processes,
            role="server",
            inherited=[counters.descriptor, *(number for _, number in numbered)],
        )


def _check(config: Config, addresses: Mapping[str, str]) -> None:
    if config.reject_above is not None or config.quarantine_above is not None:
        if config.shadow:
            raise InvalidSettings("Shadow mode never rejects or quarantines. Choose one or other.")
        if "milter" not in addresses:
            raise InvalidSettings(
                "Only --milter rejects or quarantines. With spamd, the mail server decides."
            )
    if "http" in addresses and config.http_token is None and is_public(addresses["http"]):
        raise InvalidSettings(
            f"{addresses['http']} is not a loopback address, so HTTP needs a token. {_MAKE_A_TOKEN}"
        )
    if config.http_token is not None and not _TOKEN.fullmatch(config.http_token):
        raise InvalidSettings(
            f"http_token must have 16 to 1,000 ASCII characters, and no space. {_MAKE_A_TOKEN}"
        )
    if config.max_buffered_bytes < config.max_mail_bytes:
        raise InvalidSettings("max_buffered_bytes must be at least max_mail_bytes.")

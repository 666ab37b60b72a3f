"""What every member of a consumer group has in common, whichever stream it reads."""

import logging
import os
import secrets
import socket

import redis

from streamnb.connection import translated_errors
from streamnb.values.config import Config

log = logging.getLogger("streamnb.worker")

SETTLE_BYTES = 4 * 2**20
SHEDDING = "The {} have passed {}, so the oldest are being deleted."
_PAST_EVERY_ENTRY = f"{2**64 - 1}-0"


def new_member_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(4)}"


def time_of_entry(milliseconds: bytes, sequence: bytes) -> int:
    """Return the two parts of an entry's id as microseconds, which keep the entries' order."""
    return int(milliseconds) * 1000 + min(int(sequence), 999)


def claim_arguments(name: str, config: Config) -> list[str | int]:
    """Return those that group.lua takes."""
    silence = int(config.reclaim_after * 1000)
    return [name, config.batch_size, config.batch_bytes, silence, config.max_attempts]


def show_alive(client: redis.Redis, key: str, group: str, name: str) -> None:
    # Reading our own history, of which there is none this late, resets our idle time.
    with translated_errors(client):
        client.xreadgroup(group, name, {key: _PAST_EVERY_ENTRY})

"""What the figures were measured on."""

import os
import platform
import re
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.tables import Table


def describe(bench: Bench) -> Iterator[Table]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    with bench.server() as server:
        info = server.redis.info("server")
    is_valkey = "valkey_version" in info
    rows = [
        ["Processor", f"{processor}, {len(os.sched_getaffinity(0))} cores"],
        ["streamnb", version("streamnb")],
        ["Python", f"{platform.python_version()}, with Numba {version('numba')}"],
        ["Valkey", info["valkey_version"]] if is_valkey else ["Redis", info["redis_version"]],
        *([peer.name, peer.version()] for peer in bench.peers),
        *([peer.name, version(peer.package)] for peer in bench.text_peers),
        ["Repeats", str(bench.repeats)],
    ]
    yield Table("Machine", {"What": "", "Which": ""}, rows)

"""How long a command takes when it has next to nothing to do."""

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from unittest.mock import patch

from benchmarks.bench import Bench
from benchmarks.programs import output_of
from benchmarks.tables import Table, Value
from benchmarks.timing import cost_of


def measure(bench: Bench) -> Iterator[Table]:
    mails = bench.corpora.mail()
    learned, new = mails[:-1], mails[-1]
    with bench.server() as server:
        server.run("learn", bench.index_of(learned))
        commands: dict[str, Callable[[], object]] = {
            "Python, doing nothing": partial(output_of, sys.executable, "-P", "-c", ""),
            "`streamnb --help`": partial(output_of, sys.executable, "-P", "-m", "streamnb", "-h"),
            "`streamnb classify`, one mail": partial(server.run, "classify", new.path),
        }
        if bench.earlier:
            earlier = partial(
                output_of, bench.earlier, f"--redis-url={server.url}", "--model=earlier"
            )
            earlier("learn", bench.index_of(learned))
            commands["The same, earlier release"] = partial(earlier, "classify", new.path)
        for kind in bench.peers:
            peer = kind(bench.new_folder())
            peer.learn(learned)
            commands[f"{peer.name}, one mail"] = partial(peer.scores, [new])
        for command in commands.values():  # So that every file and kernel is cached.
            command()
        turns = [[cost_of(each).wall for each in commands.values()] for _ in range(bench.repeats)]
    rows: list[list[Value]] = [
        [name, median(walls), max(walls)] for name, *walls in zip(commands, *turns, strict=True)
    ]
    compilers: dict[str, list[str | Path]] = {
        "`streamnb compile`, the first time": [sys.executable, "-P", "-m", "streamnb"]
    }
    if bench.earlier:
        compilers["The same, earlier release"] = [bench.earlier]
    for name, program in () if bench.small else compilers.items():  # Once each, as it is slow.
        with patch.dict(os.environ, NUMBA_CACHE_DIR=str(bench.new_folder())):
            first = cost_of(partial(output_of, *program, "compile"))
        rows.append([name, first.wall, first.wall])
    columns = {"Command": "", "Median": ".3f", "Slowest": ".3f"}
    yield Table("From start to exit, s", columns, rows)

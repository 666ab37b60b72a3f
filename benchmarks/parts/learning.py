"""Bulk learning into an empty model, and how long it keeps Redis from its other clients."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

from benchmarks.bench import Bench
from benchmarks.corpora import Mail
from benchmarks.peers import MailPeer
from benchmarks.programs import expect
from benchmarks.server import Server
from benchmarks.tables import Table, Value
from benchmarks.timing import Cost, Timing, cost_of, race
from streamnb import Classifier

Way = Callable[[Bench, Server, list[Mail]], Cost]
Stalls = dict[str, int]
"""The longest of each kind of event that held Redis up, in milliseconds."""

_COMMAND_EVENTS = ("command", "fast-command")


def measure(bench: Bench) -> Iterator[Table]:
    mails = bench.corpora.mail()
    ways: dict[str, Way] = {
        "Python, `learn_many`": _learn_many,
        "`streamnb learn`": _learn,
        "Learn queue, one worker": _work,
    }
    stalls: dict[str, list[Stalls]] = {name: [] for name in ways}
    theirs = {
        f"{peer.name}, in bulk": partial(_time_peer, bench, peer, mails) for peer in bench.peers
    }
    ours = {name: partial(_time_way, bench, ways[name], mails, stalls[name]) for name in ways}
    yield race(f"Learning {len(mails):,} mails", len(mails), bench.repeats, theirs, ours)
    columns = {
        "Path": "",
        "Longest command, median run": ".0f",
        "Longest command, worst run": ".0f",
        "Longest other stall": ".0f",
        "Its cause": "",
    }
    rows = [[name, *_longest(runs)] for name, runs in stalls.items()]
    yield Table("Redis blocked while learning, ms", columns, rows)


def _time_peer(bench: Bench, kind: type[MailPeer], mails: list[Mail]) -> Timing:
    one, whole = (
        cost_of(partial(kind(bench.new_folder()).learn, some)) for some in (mails[:1], mails)
    )
    return Timing(whole.beyond(one), one.wall, whole.wall)


def _time_way(bench: Bench, way: Way, mails: list[Mail], stalls: list[Stalls]) -> Timing:
    with bench.server() as server:
        # The slow log would not do: it lists a transaction's commands singly, and skips EXEC.
        server.redis.config_set("latency-monitor-threshold", 1)
        whole = way(bench, server, mails)
        events = server.redis.execute_command("LATENCY", "LATEST")
        stalls.append({event[0].decode(): event[3] for event in events})
    with bench.server() as server:
        if way is _learn_many:  # It runs in this process, which has already started.
            start_up = server.python_start_up()
            return Timing(whole, start_up, start_up + whole.wall)
        one = way(bench, server, mails[:1])
    return Timing(whole.beyond(one), one.wall, whole.wall)


def _learn_many(bench: Bench, server: Server, mails: list[Mail]) -> Cost:
    documents = [mail.document for mail in mails]
    with Classifier(config=server.config) as classifier:
        return cost_of(lambda: classifier.learn_many(documents), server)


def _learn(bench: Bench, server: Server, mails: list[Mail]) -> Cost:
    return cost_of(partial(server.run, "learn", bench.index_of(mails)), server)


def _work(bench: Bench, server: Server, mails: list[Mail]) -> Cost:
    server.run("send", "--learn", bench.index_of(mails))
    cost = cost_of(partial(server.run, "work", "--drain"), server)
    expect("lessons left in the queue", server.unfinished(), 0)
    return cost


def _longest(runs: list[Stalls]) -> list[Value]:
    commands = [max(run.get(event, 0) for event in _COMMAND_EVENTS) for run in runs]
    others = [(ms, name) for run in runs for name, ms in run.items() if name not in _COMMAND_EVENTS]
    return [median(commands), max(commands), *(max(others) if others else (0, None))]

"""Raw mail to verdict, by each path.

A command is timed as five passes less one pass, over four, so loading the mirror shows only in the
whole run. A Python call has its kernels and mirror loaded.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from benchmarks.bench import Bench
from benchmarks.corpora import Mail
from benchmarks.modern_mail import modernized
from benchmarks.peers import MailPeer
from benchmarks.programs import expect
from benchmarks.server import Server
from benchmarks.tables import Table
from benchmarks.timing import Cost, Timing, cost_of, race
from streamnb import Classifier, Verdict

# Enough that the work outweighs the noise in a command's start-up.
_EXTRA_PASSES = 4
_MODERN_MAILS = 2000

Command = Callable[[list[Mail]], Cost]
Call = Callable[[Classifier, list[bytes]], list[Verdict]]


def measure(bench: Bench) -> Iterator[Table]:
    mails = bench.corpora.mail()
    yield _race(bench, "new mails", learned=mails[::2], mails=mails[1::2])
    if not bench.small:
        yield _race(bench, "mails that the model has learned", learned=mails, mails=mails)
    modern = modernized(mails[:: max(len(mails) // _MODERN_MAILS, 1)], bench.new_folder())
    yield _race(bench, "new mails of 40 KB, generated", learned=modern[::2], mails=modern[1::2])


def _race(bench: Bench, what: str, learned: Sequence[Mail], mails: list[Mail]) -> Table:
    def in_python(call: Call) -> Callable[[], Timing]:
        return partial(_time_call, server, call, mails)

    def as_command(command: Command) -> Callable[[], Timing]:
        return partial(_time_command, command, mails)

    peers = [kind(bench.new_folder()) for kind in bench.peers]
    for peer in peers:
        peer.learn(learned)
    with bench.server() as server:
        server.run("learn", bench.index_of(learned))
        theirs = {f"{peer.name}, in bulk": as_command(partial(_peer, peer)) for peer in peers}
        ours = {
            "Python, `classify_many`": in_python(Classifier.classify_many),
            "Python, one mail a call": in_python(_one_by_one),
            "`streamnb classify`": as_command(partial(_classify, bench, server)),
            "Queue to verdict, one worker": as_command(partial(_work, bench, server)),
        }
        return race(f"Classifying {len(mails):,} {what}", len(mails), bench.repeats, theirs, ours)


def _time_command(command: Command, mails: list[Mail]) -> Timing:
    one, whole, several = command(mails[:1]), command(mails), command(mails * (1 + _EXTRA_PASSES))
    return Timing(several.beyond(whole, _EXTRA_PASSES), one.wall, whole.wall)


def _time_call(server: Server, call: Call, mails: list[Mail]) -> Timing:
    start_up = server.python_start_up()
    contents = [mail.content for mail in mails]
    verdicts: list[Verdict] = []
    with Classifier(config=server.config) as classifier:
        classifier.warm_up()
        work = cost_of(lambda: verdicts.extend(call(classifier, contents)), server)
    expect("verdicts with a label", sum(v.label is not None for v in verdicts), len(mails))
    return Timing(work, start_up, start_up + work.wall)


def _one_by_one(classifier: Classifier, contents: list[bytes]) -> list[Verdict]:
    return [classifier.classify(content) for content in contents]


def _peer(peer: MailPeer, mails: list[Mail]) -> Cost:
    return cost_of(lambda: peer.scores(mails))


def _classify(bench: Bench, server: Server, mails: list[Mail]) -> Cost:
    index, output = bench.index_of(mails), bytearray()
    cost = cost_of(lambda: output.extend(server.run("classify", index)), server)
    expect("lines from `classify`", output.count(b"\n"), len(mails))
    return cost


def _work(bench: Bench, server: Server, mails: list[Mail]) -> Cost:
    earlier = server.client.queues.stats().verdicts
    server.run("send", bench.index_of(mails))
    cost = cost_of(lambda: server.run("work", "--drain"), server)
    expect("published verdicts", server.client.queues.stats().verdicts - earlier, len(mails))
    return cost

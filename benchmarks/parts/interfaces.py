"""Every feature through every interface: on one document, a usual load, and ten times that.

Each interface gets its own Redis, a model of 1,000 mails, and the same other mails. CPU time counts
Redis, the server or worker and `Client`, but no command's start-up. "Growth" is the cost of each
document at ten times the usual load, over that at the usual load. "× Python" compares with Python's
`_many` call for the interfaces that take batches, and with its single call for the rest.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median

import msgspec

from benchmarks import callers
from benchmarks.bench import Bench
from benchmarks.callers import Caller, Job, Verb
from benchmarks.corpora import where_present
from benchmarks.daemons import cpu_seconds_of_tree
from benchmarks.loads import Supply, mail_supply, topic_supply
from benchmarks.programs import BenchmarkError, expect, run_here
from benchmarks.server import Server
from benchmarks.tables import Table, Value
from benchmarks.timing import Cost, cost_of, old_objects_frozen
from streamnb import Classifier, Document, ListedSender

_REPORTER = "ann@example.org"
_REPORTS = 20
_WARM_UP = 2
_FIGURES = {
    "One, ms": ",.2f",
    "Usual, CPU µs each": ",.0f",
    "Ten times, CPU µs each": ",.0f",
    "Growth": ".2f",
}

_VERDICTS: dict[str, Verb] = {
    "Classify": "classify",
    "Explain": "explain",
    "Personal verdict": "classify",
}
# Each leaves what the next one needs.
_LESSONS: dict[str, Verb] = {
    "Learn": "learn",
    "Relabel": "learn",
    "Unlearn": "unlearn",
    "Personal report": "learn",
}
_ALL = (*_VERDICTS, *_LESSONS)
_BASIC = ("Classify", "Learn")


@dataclass(frozen=True)
class Interface:
    """`batches` says that it takes a load in batches; `starts` that it is a command."""

    name: str
    open: Callable[[Server], AbstractContextManager[Caller]]
    features: Sequence[str]
    batches: bool = False
    starts: bool = False

    def load(self, feature: str, usual: int) -> int:
        """Whatever takes a commit or a command for each document gets a tenth of the load."""
        is_slow = not self.batches and (self.starts or feature in _LESSONS)
        return usual // 10 if is_slow or feature == "Personal report" else usual


_BATCHES = Interface("Python, batches", callers.python, _ALL, batches=True)
_SINGLY = Interface("Python, singly", partial(callers.python, singly=True), _ALL)
_INTERFACES = (
    _BATCHES,
    Interface("Command line", callers.command_line, _ALL, batches=True, starts=True),
    Interface("Queues", callers.queues, _ALL, batches=True),
    Interface("HTTP, batches", callers.http, _ALL, batches=True),
    Interface("scikit-learn", callers.scikit_learn, _BASIC, batches=True),
    _SINGLY,
    Interface("asyncio", callers.in_asyncio, _BASIC),
    Interface("River", callers.river, _BASIC),
    Interface("spamd", callers.spamd, [name for name in _ALL if name != "Explain"]),
    Interface("Milter", callers.milter, ["Classify", "Personal verdict"]),
    Interface("`filter`", callers.pipe, ["Classify"], starts=True),
    Interface("`filter --spamd`", partial(callers.pipe, to_spamd=True), ["Classify"], starts=True),
)
_SERVING = [
    replace(each, features=["Classify"])
    for each in _INTERFACES
    if each.name.startswith(("Python", "Command", "Queues", "HTTP", "spamd", "Milter"))
]
_MULTI_LABEL = [replace(each, features=_BASIC) for each in _INTERFACES[:4]]


def measure(bench: Bench) -> Iterator[Table]:
    usual, mail = 10 if bench.small else 500, mail_supply(bench)
    rows = _compare(mail, _INTERFACES, usual, "")
    remembering = msgspec.structs.replace(mail.settings, remember=7 * 24 * 3600)
    blocked = [ListedSender(f"sender-{number}.example", "block") for number in range(20 * usual)]
    for kind, variant in {
        ", remembered": replace(mail, settings=remembering),
        ", sender lists": replace(mail, senders=blocked),
    }.items():
        rows += _compare(variant, _SERVING[:1] if bench.small else _SERVING, usual, kind)
    for topics in where_present(["reuters"], partial(topic_supply, bench)).values():
        rows += _compare(topics, _MULTI_LABEL, usual, ", multi-label")
    columns = {"Feature": "", "Interface": "", "Usual load": ",", **_FIGURES, "× Python": ",.2f"}
    yield Table("Each feature through each interface", columns, rows)

    _, *runs = (_time_upkeep(mail, size) for size in (_WARM_UP, 1, usual, 10 * usual))
    rows = [[f"`{verb}`", *_figures([run[verb] for run in runs], usual)] for verb in runs[0]]
    yield Table(f"Other verbs, where {usual:,} mails are usual", {"Verb": "", **_FIGURES}, rows)


def _compare(
    supply: Supply, interfaces: Sequence[Interface], usual: int, kind: str
) -> list[list[Value]]:
    costs = {each.name: _time_interface(supply, each, usual) for each in interfaces}
    rows: list[list[Value]] = []
    for feature in _ALL:
        for each in interfaces:
            if own := costs[each.name].get(feature):
                load = each.load(feature, usual)
                python = _BATCHES if each.batches else _SINGLY
                theirs = costs[python.name][feature][-1].cpu / python.load(feature, usual)
                gap = own[-1].cpu / load / theirs
                rows.append([feature + kind, each.name, load, *_figures(own, load), gap])
    return rows


def _figures(costs: Sequence[Cost], load: int) -> list[Value]:
    *singles, usual, large = costs
    cpu = [1e6 * usual.cpu / load, 1e6 * large.cpu / (10 * load)]
    return [1000 * median(each.wall for each in singles), *cpu, cpu[1] / cpu[0]]


def _time_interface(supply: Supply, interface: Interface, usual: int) -> dict[str, list[Cost]]:
    """Return each feature's costs: on single documents, at its usual load, and at ten times it."""
    costs: dict[str, list[Cost]] = defaultdict(list)
    singles = 1 if interface.starts else supply.bench.repeats
    with supply.bench.server() as server, Classifier(config=server.config) as model:
        model.create(supply.settings)
        model.learn_many(supply.learned)
        model.edit_senders(supply.senders)
        if "Personal verdict" in interface.features:
            model.learn_many(_for("Personal report", supply.learned[:_REPORTS], _REPORTER))
        trial = _Trial(supply, server, model)
        with interface.open(server) as caller, old_objects_frozen():
            # Verdicts come first, so that none pays for a mirror to catch up with lessons.
            for group in (_VERDICTS, _LESSONS):
                features = [name for name in group if name in interface.features]
                for turn in range(singles + 3):
                    for feature in features:
                        load = interface.load(feature, usual)
                        size = [_WARM_UP, *singles * [1], load, 10 * load][turn]
                        costs[feature].append(trial.time(caller, feature, size, turn))
    return {feature: own[1:] for feature, own in costs.items()}


class _Trial:
    """Times jobs on one model, and checks that each was all done."""

    def __init__(self, supply: Supply, server: Server, model: Classifier) -> None:
        self._supply, self._server, self._model = supply, server, model
        self._held = {_identity(each): each.labels or () for each in supply.learned}

    def time(self, caller: Caller, feature: str, size: int, turn: int) -> Cost:
        user = {"Personal verdict": _REPORTER, "Personal report": f"user{turn}"}.get(feature)
        documents = _for(feature, self._supply.take(size, turn), user)
        job = Job((_VERDICTS | _LESSONS)[feature], documents, self._supply.file_of(documents), user)
        judged: list[int] = []
        before = cpu_seconds_of_tree(caller.pid) if caller.pid else 0
        cost = cost_of(lambda: judged.append(caller.do(job)), self._server)
        cpu = cost.cpu if caller.is_product else cost.redis_cpu
        cpu += cpu_seconds_of_tree(caller.pid) - before if caller.pid else 0
        if job.teaches:
            self._check_lessons(job)
        else:
            expect(f"verdicts for {feature!r}", judged[0], size)
        return replace(cost, cpu=cpu)

    def _check_lessons(self, job: Job) -> None:
        if job.user is None:
            for each in job.documents:
                self._held[_identity(each)] = each.labels or () if job.verb == "learn" else ()
        elif not self._model.taught(user=job.user):
            raise BenchmarkError("A user's reports were not learned.")
        wanted = Counter(label for labels in self._held.values() for label in labels)
        for label, found in self._model.stats().classes.items():
            expect(f"documents in {label!r} after `{job.verb}`", found.documents, wanted[label])


def _identity(document: Document) -> object:
    return document.id or document.content


def _for(feature: str, documents: Sequence[Document], user: str | None) -> list[Document]:
    """A relabel or a report gives a mail the other label."""
    if feature in ("Relabel", "Personal report"):
        documents = [
            msgspec.structs.replace(each, labels=("ham" if each.labels == ("spam",) else "spam",))
            for each in documents
        ]
    return [msgspec.structs.replace(each, user=user) for each in documents]


def _time_upkeep(supply: Supply, size: int) -> dict[str, Cost]:
    """Time the verbs on that many mails, or on a model and a queue that hold them."""

    def time(verb: str, *arguments: str | Path) -> bytes:
        output = bytearray()
        run = partial(callers.run_verb, server, size, verb, *arguments)
        costs[verb] = cost_of(lambda: output.extend(run()), server)
        return bytes(output)

    costs: dict[str, Cost] = {}
    path = supply.file_of(supply.take(size, turn=0))
    with supply.bench.server() as server, old_objects_frozen():
        run_here(server.flag, "learn", path)
        time("send", path)
        run_here(server.flag, "work", "--drain")
        expect("results", time("results").count(b"\n"), size)
        stats = json.loads(time("stats", "--json"))
        expect("mails learned", stats["documents"], size)
        time("doctor")
        time("evaluate", path)
        time("export", path.with_name("export"))
        time("import", path.with_name("export"), "--model=imported")
        time("prune", f"--budget={max(stats['memory'] // 2_000_000, 4)}MB")
    return costs

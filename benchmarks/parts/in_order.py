"""Mail from an empty model: classify each, and then learn it or not, as feedback comes."""

import os
import random
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context

from benchmarks import mail_figures
from benchmarks.bench import Bench
from benchmarks.corpora import MAIL_SETS, Mail, where_present
from benchmarks.peers import MailPeer
from benchmarks.tables import Table, Value
from streamnb import Verdict
from streamnb.evaluation import evaluate
from streamnb.evaluation.report import Teach

_OURS = "streamnb"
# Scores hold until the next lesson, so a peer that is seldom taught can score several in one run.
_AHEAD = 6


@dataclass(frozen=True)
class Feedback:
    """Which mails are taught, and what share of the labels is wrong."""

    name: str
    teach: Teach = "all"
    flipped: float = 0


@dataclass(frozen=True)
class Replay:
    """A filter's scores. `flags` says whether it would act on each; None while it is untrained."""

    scores: list[float]
    threshold: float
    flags: list[bool | None]
    taught: int


Replays = dict[tuple[str, Feedback], dict[str, Replay]]


def accuracy(bench: Bench) -> Iterator[Table]:
    sets = where_present(MAIL_SETS, bench.corpora.mail)
    ranking: list[list[Value]] = []
    acting: list[list[Value]] = []
    for (name, _), replays in _replay_all(bench, sets, [Feedback("Every mail")]).items():
        mails = sets[name]
        for who, replay in replays.items():
            error = mail_figures.calibration_error(mails, replay.scores)
            ranking.append([name, len(mails), who, *_figures(mails, replays, who), error])
            acting.append([name, who, replay.threshold, *_at_threshold(mails, replay)])
    columns = {"Corpus": "", "Mails": ",", "Filter": "", **_columns(), "Calibration error": ".4f"}
    yield Table("Mail: classify, then learn", columns, ranking)
    columns = {
        "Corpus": "",
        "Filter": "",
        "Threshold": "g",
        "Ham flagged, by probability": ".2%",
        "Spam missed, by probability": ".1%",
        "Untrained": ",",
        "Ham flagged, once trained": ".2%",
        "Spam missed, once trained": ".1%",
    }
    yield Table("Mail: at each filter's default threshold", columns, acting)


def feedback(bench: Bench) -> Iterator[Table]:
    sets = where_present(MAIL_SETS, bench.corpora.mail)
    ways = [Feedback("5% of labels flipped", flipped=0.05), Feedback("Errors and unsure", "errors")]
    rows: list[list[Value]] = [
        [way.name, name, who, replay.taught, *_figures(sets[name], replays, who)]
        for (name, way), replays in _replay_all(bench, sets, ways).items()
        for who, replay in replays.items()
    ]
    columns = {"Feedback": "", "Corpus": "", "Filter": "", "Taught": ",", **_columns()}
    yield Table("Mail: wrong or sparse feedback", columns, rows)


def _columns() -> dict[str, str]:
    return {**mail_figures.COLUMNS, "1 − ROC area, × peer": ".2f"}


def _figures(mails: Sequence[Mail], replays: dict[str, Replay], who: str) -> list[Value]:
    scores, peers = replays[who].scores, [each for name, each in replays.items() if name != _OURS]
    theirs = mail_figures.roc_loss(mails, peers[0].scores) if peers else 0
    ratio = mail_figures.roc_loss(mails, scores) / theirs if theirs else None
    return [*mail_figures.figures(mails, scores), ratio]


def _at_threshold(mails: Sequence[Mail], replay: Replay) -> list[Value]:
    trained = [mail for mail, flag in zip(mails, replay.flags, strict=True) if flag is not None]
    return [
        *mail_figures.flagged_and_missed(mails, [x > replay.threshold for x in replay.scores]),
        len(mails) - len(trained),
        *mail_figures.flagged_and_missed(trained, [x for x in replay.flags if x is not None]),
    ]


def _replay_all(bench: Bench, sets: dict[str, list[Mail]], ways: Sequence[Feedback]) -> Replays:
    # Nothing here is timed. The spare process fills the time that a peer waits for its disk.
    processes = 1 if bench.small else len(os.sched_getaffinity(0)) + 1
    cases = [(name, way) for way in ways for name in sets]
    with ProcessPoolExecutor(processes, get_context("spawn")) as pool:
        theirs = {
            (name, way): {k.name: pool.submit(_peer, bench, k, name, way) for k in bench.peers}
            for name, way in cases
        }
        ours = {case: pool.submit(_ours, bench, *case) for case in cases}
        return {
            case: {who: job.result() for who, job in {_OURS: ours[case], **theirs[case]}.items()}
            for case in cases
        }


def _as_taught(bench: Bench, name: str, way: Feedback) -> list[Mail]:
    mails = bench.corpora.mail(name)
    wrong = set(random.Random(0).sample(range(len(mails)), round(way.flipped * len(mails))))
    return [mail.mislabelled() if at in wrong else mail for at, mail in enumerate(mails)]


def _ours(bench: Bench, name: str, way: Feedback) -> Replay:
    verdicts: list[Verdict] = []
    documents = (mail.document for mail in _as_taught(bench, name, way))
    report = evaluate(documents, on_verdict=verdicts.append, teach=way.teach)
    flags = [
        None if v.outcome == "untrained" else (v.outcome, v.label) == ("sure", "spam")
        for v in verdicts
    ]
    scores = mail_figures.scores_of(verdicts)
    return Replay(scores, report.settings.threshold, flags, report.learned)


def _peer(bench: Bench, kind: type[MailPeer], name: str, way: Feedback) -> Replay:
    mails, peer = _as_taught(bench, name, way), kind(bench.new_folder())
    ham_at, spam_at = peer.cut_offs()
    scores: list[float] = []
    taught = 0
    while ahead := mails[len(scores) : len(scores) + (1 if way.teach == "all" else _AHEAD)]:
        for mail, score in zip(ahead, peer.scores(ahead), strict=True):
            scores.append(score)
            is_sure_and_right = score >= spam_at if mail.label == "spam" else score <= ham_at
            if way.teach == "all" or not is_sure_and_right:
                peer.learn([mail])
                taught += 1
                break
    return Replay(scores, spam_at, [score >= spam_at for score in scores], taught)

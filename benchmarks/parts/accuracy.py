"""How well the default settings classify."""

import random
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from benchmarks.bench import Bench
from benchmarks.corpora import MAIL_SETS, TEXT_SETS, Mail, MissingCorpus
from benchmarks.peers import MailPeer
from benchmarks.tables import Table, Value
from streamnb import Classifier, Verdict
from streamnb.evaluation import evaluate
from streamnb.evaluation.metrics import roc_area

_WRONG_LABELS = 20
_MAIL_COLUMNS = {
    "100 × (1 − ROC area)": ".3f",
    "Errors": ",",
    "Ham as spam": ",",
    "Spam as ham": ",",
}

Rows = list[list[Value]]


def on_mail(bench: Bench) -> Iterator[Table]:
    def rows_for(name: str) -> Rows:
        mails = bench.corpora.mail(name)
        verdicts: list[Verdict] = []
        evaluate((mail.document for mail in mails), on_verdict=verdicts.append)
        scores = {"streamnb": _scores(verdicts)}
        scores |= {peer.name: _in_order(peer(bench.new_folder()), mails) for peer in bench.peers}
        return [[name, len(mails), who, *_figures(mails, each)] for who, each in scores.items()]

    columns = {"Corpus": "", "Mails": ",", "Filter": "", **_MAIL_COLUMNS}
    yield Table("Mail: classify, then learn", columns, _where_present(MAIL_SETS, rows_for))


def by_training_order(bench: Bench) -> Iterator[Table]:
    mails = bench.corpora.mail()
    train, test = mails[::2], mails[1::2]
    places = set(random.Random(0).sample(range(len(train)), min(_WRONG_LABELS, len(train))))
    poisoned = [_mislabelled(mail) if at in places else mail for at, mail in enumerate(train)]
    trainings = {
        "Mixed, in delivery order": (train, []),
        "All ham first": (sorted(train, key=lambda mail: mail.label != "ham"), []),
        "All spam first": (sorted(train, key=lambda mail: mail.label != "spam"), []),
        f"{len(places)} wrong labels, then unlearned": (poisoned, [poisoned[at] for at in places]),
    }
    rows: Rows = []
    for name, (learned, unlearned) in trainings.items():
        with bench.server() as server, Classifier(config=server.config) as classifier:
            classifier.learn_many(mail.document for mail in learned)
            classifier.unlearn_many(mail.content for mail in unlearned)
            verdicts = classifier.classify_many(mail.content for mail in test)
        rows.append([name, *_figures(test, _scores(verdicts))])
    for kind in bench.peers:
        peer = kind(bench.new_folder())
        peer.learn(train)
        rows.append([peer.name, *_figures(test, peer.scores(test))])
    title = f"Mail: learn {len(train):,}, then classify the other {len(test):,}"
    yield Table(title, {"Training": "", **_MAIL_COLUMNS}, rows)


def on_text(bench: Bench) -> Iterator[Table]:
    def rows_for(name: str) -> Rows:
        train, test = (list(bench.corpora.text(name, split)) for split in ("train", "test"))
        report = evaluate(train, test)
        return [[name, len(train), len(test), report.errors, report.accuracy]]

    columns = {"Set": "", "Learned": ",", "Classified": ",", "Errors": ",", "Accuracy": ".2%"}
    yield Table("Text: one pass, then a test split", columns, _where_present(TEXT_SETS, rows_for))


def _where_present(names: Iterable[str], rows_for: Callable[[str], Rows]) -> Rows:
    rows: Rows = []
    for name in names:
        try:
            rows += rows_for(name)
        except MissingCorpus as error:
            print(f"benchmarks: leaving out {name}: {error}", file=sys.stderr)
    return rows


def _in_order(peer: MailPeer, mails: Sequence[Mail]) -> list[float]:
    scores = []
    for mail in mails:
        scores += peer.scores([mail])
        peer.learn([mail])
    return scores


def _scores(verdicts: Iterable[Verdict]) -> list[float]:
    # As `evaluate` has it: an empty model is undecided, and one that knows only ham says ham.
    return [v.probabilities.get("spam", 0.0 if v.probabilities else 0.5) for v in verdicts]


def _figures(mails: Sequence[Mail], scores: Sequence[float]) -> list[Value]:
    is_spam, found = np.array([mail.label == "spam" for mail in mails]), np.array(scores)
    flagged, missed = int((found[~is_spam] > 0.5).sum()), int((found[is_spam] <= 0.5).sum())
    return [100 * (1 - roc_area(is_spam, found)), flagged + missed, flagged, missed]


def _mislabelled(mail: Mail) -> Mail:
    return replace(mail, label="ham" if mail.label == "spam" else "spam")

"""Each benchmark runs, once, on a tiny made-up corpus. Nothing here judges a time."""

import json
import lzma
import os
import shutil
import subprocess
import sys
from itertools import islice
from pathlib import Path

import pytest

from benchmarks.__main__ import PARTS
from benchmarks.bench import Bench
from benchmarks.brokers import RABBITMQ
from benchmarks.corpora import Corpora, Mail
from benchmarks.generated import varied
from benchmarks.parts import fronts, in_order, limits
from benchmarks.peers.bogofilter import Bogofilter
from benchmarks.timing import Cost, Timing, race
from streamnb import Classifier
from tests.models import topical_texts
from tests.programs import require, require_encoder

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read /proc")

MAILS = 120


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    """One set of each kind is packed, one is not, and two mail sets are missing."""
    folder = tmp_path_factory.mktemp("some corpora")
    texts = topical_texts(MAILS, signal=0.7)
    for name in ("spamassassin", "enron1"):
        (folder / name).mkdir()
        for number, (text, _) in enumerate(texts):
            (folder / name / f"{number}.eml").write_text(f"Subject: {text[:30]}\n\n{text}\n")
        lines = [f"{label} {number}.eml\n" for number, (_, label) in enumerate(texts)]
        (folder / name / "index").write_text("".join(lines))
    (folder / "mime").mkdir()
    (folder / "mime" / "odd.eml").write_bytes(b"X-Spam-Flag: NO\r\nTo: a\r\nno field\r\n\r\n\xff")
    (folder / "mime" / "parsed.eml").write_text("Subject: one\n\ntwo")
    subject = {"name": "subject", "value": {"Text": "one"}}
    parts = [{"headers": [subject], "body": {"Text": "two three"}}]
    parse = {"parts": parts, "text_body": [0], "html_body": []}
    (folder / "mime" / "parsed.json").write_text(json.dumps(parse))
    shutil.make_archive(folder / "enron", "xztar", folder, "enron1")
    shutil.rmtree(folder / "enron1")
    for split, some in (("train", texts[::2]), ("test", texts[1::2])):
        rows = "".join(json.dumps({"text": text, "label": label}) + "\n" for text, label in some)
        (folder / f"sms-{split}.jsonl").write_text(rows)
        (folder / f"banking77-{split}.jsonl").write_text(rows)
        (folder / f"20news-{split}.jsonl.xz").write_bytes(lzma.compress(rows.encode()))
        rows = "".join(json.dumps({"text": t, "labels": [x, f"{x}2"]}) + "\n" for t, x in some)
        (folder / f"reuters-{split}.jsonl").write_text(rows)
    return folder


@pytest.fixture(scope="module")
def benchmarks(redis_program, tmp_path_factory):
    # The benchmarks must ignore the user's Redis. Nothing listens here, so using it would fail.
    unused = f"unix://{tmp_path_factory.mktemp('unused')}/redis.sock"
    settings = {"STREAMNB_REDIS_SERVER": str(redis_program), "STREAMNB_REDIS_URL": unused}

    def run(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "benchmarks", *arguments],
            cwd=Path(__file__).parent.parent,
            env={**os.environ, **settings},
            capture_output=True,
            text=True,
        )

    return run


@pytest.fixture(scope="module")
def tables(benchmarks, corpora):
    """The rows of each table, by part."""
    require("bogofilter", "rspamd", RABBITMQ, "tar", "xz")
    require_encoder()
    result = benchmarks(corpora, "--repeats", "1", "--small", "--json")
    assert result.returncode == 0, result.stdout + result.stderr
    found = {}
    for table in map(json.loads, result.stdout.splitlines()):
        found.setdefault(table["part"], []).append(table["rows"])
    return found


def test_every_part_gives_figures(tables):
    assert list(tables) == ["machine", *PARTS]
    assert all(rows for part in tables.values() for rows in part)


def test_each_race_has_the_peer_in_it(tables):
    for rows in (*tables["speed"], tables["learning"][0]):
        assert rows[0]["Path"] == "bogofilter, in bulk"


def test_each_server_is_timed_beside_rspamd(tables):
    rows, _ = tables["servers"]
    assert rows[0]["Server"].startswith("rspamd")
    assert [row["Judged"] for row in rows[1:]] == [1] * (len(rows) - 1)


def test_every_front_gets_every_mail(tables):
    (rows,) = tables["fronts"]
    assert [row["Mails"] for row in rows] == 4 * [MAILS] + 4 * [2]


def test_a_front_that_changes_a_byte_or_a_score_is_caught(config):
    def route(mail):
        return mail, b"X-Streamnb-Verdict: ham; score=1.0\n" + mail.replace(b"a\n\n", b"a \n\n")

    with Classifier(config=config) as model:
        model.learn(b"Subject: a\n\na", "ham")
        assert fronts.count_faults(route, [b"To: a\n\nb", b"To: b\n\nb"], model) == (2, 1)


def test_a_batch_takes_at_least_a_claim_and_a_settle(tables):
    (rows,) = tables["round-trips"]
    assert rows[0]["Batches"] == 1
    assert rows[0]["Round trips"] >= 2


def test_every_filter_ranks_an_easy_corpus_well(tables):
    (in_order, _), (held_out, _) = tables["mail-accuracy"], tables["training-order"]
    assert [row["Corpus"] for row in in_order] == 2 * ["spamassassin"] + 2 * ["enron1"]
    assert all(row["100 × (1 − ROC area)"] < 20 for row in in_order + held_out)
    assert [row["Micro F1"] > 0.8 for row in tables["text-accuracy"][0]] == 16 * [True]


def test_every_timed_library_really_classifies(tables):
    for rows in tables["text-speed"]:
        assert [row["Accuracy"] > 0.7 for row in rows if "Classify" in row["Work"]] == 8 * [True]


def test_the_encoder_is_timed_and_compared_at_each_size_of_training(tables):
    speed, accuracy = tables["meaning"]
    assert all(row["Per CPU second"] > 0 for row in speed)
    assert [row["Learned"] for row in accuracy] == 3 * [10] + 3 * [20] + 3 * [MAILS // 2]


def test_each_change_of_labels_is_run_beside_vowpal_wabbit(tables):
    (rows,) = tables["drift"]
    assert [row["Vowpal Wabbit"] > 0 and row["Errors"] > 0 for row in rows] == [True, True]


def test_sparse_feedback_teaches_each_filter_only_some_mails(tables):
    (rows,) = tables["feedback"]
    assert [row["Taught"] < MAILS for row in rows] == 4 * [False] + 4 * [True]


def test_scoring_ahead_gives_the_scores_of_one_mail_at_a_time(corpora, tmp_path, monkeypatch):
    require("bogofilter")
    bench = Bench(Corpora(corpora, tmp_path), tmp_path, [], 1, [], small=True)
    case = (bench, Bogofilter, "spamassassin", in_order.Feedback("", "errors"))
    ahead = in_order._peer(*case)
    monkeypatch.setattr(in_order, "_AHEAD", 1)
    assert ahead == in_order._peer(*case)


def test_the_generated_words_reach_the_model(tables):
    usual, large = tables["scaling"][-1]
    assert large["Words"] >= usual["Words"] + 20_000
    assert tables["budget"][0][-1]["Highest on the way"] > 0.8


def test_killed_workers_lose_and_repeat_nothing(tables):
    found = {row["What"]: row["4 workers"] for row in tables["faults"][0]}
    assert found["Workers killed"] == 2
    assert found["Counters"] > MAILS
    assert found["Verdicts"] == MAILS
    assert found["Counters that differ"] == found["Mails without exactly one"] == 0


def test_every_feature_is_timed_beside_python(tables):
    features, verbs = tables["interfaces"]
    in_python = {row["Feature"] for row in features if row["Interface"] == "Python, batches"}
    assert in_python == {row["Feature"] for row in features} > {"Learn, multi-label"}
    assert all(row["One, ms"] > 0 and row["Growth"] > 0 for row in features + verbs)


@pytest.mark.parametrize("content", [b"subject: a\n\nb", b"To: a\r\n\r\nSubject: b", b"\nb"])
def test_a_varied_mail_is_never_the_same_mail(content):
    mails = islice(varied([Mail("ham", Path(), content)]), 50)
    receipts = Classifier.scratch().learn_many(mail.document for mail in mails)
    assert [receipt.status for receipt in receipts] == 50 * ["learned"]


def test_only_the_bomb_is_refused_and_both_processes_count(tables):
    (rows,) = tables["limits"]
    assert [row["Outcome"] for row in rows] == ["learned", "learned", "refused", "learned"]
    for row in rows:
        assert row["Together, MB"] > max(row["Command, MB"], row["Redis, MB"])


def test_a_crash_or_too_much_memory_fails_the_limits():
    assert not limits.Run("refused", 1, 600e6, 600e6, together=900e6).failed
    assert limits.Run("learned", 1, 600e6, 600e6, together=1100e6).failed
    assert limits.Run("crashed, with status -9", 1, 0, 0, together=0).failed


def test_a_missing_corpus_is_named_and_later_parts_still_run(benchmarks, tmp_path):
    result = benchmarks(tmp_path, "speed", "text-accuracy", "--no-peers")
    assert "### Text" in result.stdout
    assert result.returncode == 1
    assert "has no spamassassin/index" in result.stderr


def test_a_race_takes_turns_and_reports_medians():
    turns = []

    def contender(name, *seconds):
        def once():
            taken = seconds[turns.count(name)]
            turns.append(name)
            return Timing(Cost(taken, 2 * taken, taken / 4), start_up=1, whole=3)

        return {name: once}

    table = race("A race", 100, 3, contender("peer", 4, 5, 60), contender("ours", 2, 1, 0.5))
    assert turns == 3 * ["peer", "ours"]
    assert table.markdown().splitlines()[-1] == (
        "| ours | 100 | 5.00 | 2.00 | 120.00 | 50 | 5.00 | 25% | 1.00 | 3.00 |"
    )


def test_a_word_of_the_expected_parse_that_is_not_read_is_counted(tables):
    (rows,) = tables["mime-text"]
    assert rows[-1] == {"Message": "All 1", "Words expected": 3, "Missed": 1}

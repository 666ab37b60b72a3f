"""A model reads the columns that it was taught from, where flags name no others."""

import json

import msgpack
import pandas as pd
import pytest

FLAGS = "--text-column body --category-columns plan --label-column team --id-column key"
ROWS = [
    {"key": "1", "body": "refund", "text": "crash", "plan": "pro", "team": "billing"},
    {"key": "2", "body": "crash", "text": "refund", "plan": "free", "team": "support"},
]


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.fixture
def taught(streamnb):
    streamnb("init --preset textbook")
    assert streamnb(f"learn {FLAGS} a.jsonl", {"a.jsonl": lines(*ROWS)}).status == 0
    return streamnb


@pytest.mark.parametrize("name", ["b.jsonl", "b.csv", "b.parquet", "b"])
def test_flags_that_are_left_off_change_nothing(taught, tmp_path, name):
    frame = pd.DataFrame(ROWS).drop(columns="team")
    if name == "b.parquet":
        frame.to_parquet(name)
    else:
        (tmp_path / name).write_text(lines(*ROWS) if "json" in name else frame.to_csv(index=False))
    flagged = taught(f"classify --json {FLAGS.replace('--label-column team', '')} {name}")
    assert [each["label"] for each in flagged.objects] == ["billing", "support"]
    assert taught(f"classify --json {name}") == flagged
    assert taught(f"classify --json --text-column body {name}") == flagged


def test_learn_and_unlearn_find_the_same_documents(taught):
    assert taught("learn a.jsonl").out == "2 documents: 2 unchanged.\n"
    assert taught("unlearn a.jsonl").out == "2 documents: 2 unlearned.\n"


def test_a_flag_wins_and_other_shapes_are_read_as_usual(taught):
    def label(line, files=None):
        return taught(f"classify --json {line}", files).objects[0]["label"]

    assert (
        label("--text-column text c.jsonl", {"c.jsonl": lines(ROWS[0] | {"plan": ""})}) == "support"
    )
    assert label("c.jsonl", {"c.jsonl": lines({"text": "crash"})}) == "support"
    assert label("c.csv", {"c.csv": "id,text\n7,crash\n"}) == "support"
    assert label("c.txt", {"c.txt": "Body\nrefund\ncrash crash\n"}) == "support"


@pytest.mark.parametrize("file", [{"c.csv": "body\nx\n"}, {"c.jsonl": lines({"body": "x"})}])
def test_a_column_that_the_file_lacks_is_named(taught, file):
    result = taught(f"classify {''.join(file)}", file)
    assert (result.status, "has the column 'plan'" in result.err) == (0, True)


def test_the_columns_come_through_the_queue_and_an_export(streamnb):
    rows = lines(*({"ticket": row, "label": row["team"]} for row in ROWS))
    streamnb("send --learn --text-column ticket.body a.jsonl", {"a.jsonl": rows})
    for line in ("work --drain", "export m", "import m --model other"):
        assert streamnb(line).status == 0
    stats = streamnb("stats --json --model other").objects[0]
    assert (stats["columns"], stats["settings"]["preset"]) == ({"text": ["ticket.body"]}, "text")


def test_a_worker_reads_events_and_feedback_by_the_same_columns(streamnb, shared_server, caplog):
    redis = shared_server.client
    flags = "--text-column ticket.body --id-column ticket.key --category-columns plan"
    streamnb("init --preset textbook --set remember=1h")
    rows = lines(*({"ticket": row, "plan": row["plan"], "team": row["team"]} for row in ROWS))
    assert streamnb(f"learn {flags} --label-column team a.jsonl", {"a.jsonl": rows}).status == 0

    redis.xadd("in", {"ticket": json.dumps({"key": "a", "body": "refund"}), "text": "crash"})
    redis.xadd("in", {"ticket": msgpack.packb({"key": "b", "body": ""}), "plan": "free"})
    redis.xadd("in", {"ticket": "7", "id": "c", "text": "crash"})  # Of another shape.
    said = streamnb("work --drain --from in").err + caplog.text
    assert said.count("no 'plan'") == 1
    redis.xadd("in", {"ticket": json.dumps({"key": "d", "body": "refund"}), "note": "crash"})
    streamnb("work --drain --from in --text-column note")
    verdicts = {each["id"]: each["label"] for each in streamnb("results --json").objects}
    assert verdicts == {"a": "billing", "b": "support", "c": "support", "d": "support"}

    redis.xadd("closed", {"ticket": json.dumps({"key": "a"}), "team": "sales"})
    redis.xadd("closed", {"id": "c", "label": "sales"})
    redis.xadd("closed", {"team": "sales"})
    streamnb("work --drain --feedback-from closed")
    assert streamnb("stats --json").objects[0]["classes"]["sales"]["documents"] == 2
    (letter,) = streamnb("dead --json").objects
    assert "has no 'id'" in letter["reason"]

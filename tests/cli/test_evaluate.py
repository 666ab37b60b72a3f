import json

TEST = {"test.csv": "label,text\nneg,boring\npos,fun summer\npos,no laughs\n"}


def test_training_then_testing_needs_no_redis(streamnb, tmp_path):
    flags = "--preset textbook --scores scores.jsonl --redis-url unix:///nowhere"
    [report] = streamnb(f"evaluate --json reviews.csv --test test.csv {flags}", TEST).objects
    assert (report["documents"], report["errors"]) == (3, 1)
    scores = map(json.loads, (tmp_path / "scores.jsonl").read_text().splitlines())
    assert [(v["id"], v["label"]) for v in scores] == [
        ("test.csv:2", "neg"),
        ("test.csv:3", "pos"),
        ("test.csv:4", "neg"),
    ]


def test_with_no_test_set_every_document_is_scored_and_the_model_is_left_alone(streamnb):
    result = streamnb("evaluate reviews.csv --set min_documents=1")
    lines = [line.split() for line in result.out.splitlines()]
    assert ["documents", "5"] in lines
    assert ["untrained", "4"] in lines
    assert streamnb("stats --json").objects[0]["settings"] is None


def test_scores_never_overwrite_the_input(streamnb, tmp_path):
    result = streamnb("evaluate reviews.csv --test test.csv --scores ./test.csv", TEST)
    assert "would overwrite" in result.err
    assert (tmp_path / "test.csv").read_text() == TEST["test.csv"]
    assert "Cannot write no/such" in streamnb("evaluate reviews.csv --scores no/such").err

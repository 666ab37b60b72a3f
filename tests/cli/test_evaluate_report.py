import re
from pathlib import Path

import pytest
from selectolax.lexbor import LexborHTMLParser

RULES = """\
classes = ["neg", "pos"]

[[rule]]
pattern = "boring"
label = "neg"
"""
MANUAL = (Path(__file__).parents[2] / "docs/evaluation.md").read_text()


def test_the_manual_names_every_key(streamnb):
    [report] = streamnb("evaluate reviews.csv --json").objects
    assert [key for key in report if f"`{key}`" not in MANUAL] == []


def test_a_rate_needs_a_class_to_flag(streamnb):
    line = "evaluate reviews.csv --json --false-positive-rate 1%"
    assert "--positive: neg, pos" in streamnb(line).err
    [report] = streamnb(f"{line} --positive POS").objects
    assert (report["positive"], report["wanted_rate"]) == ("pos", 0.01)


def test_rules_give_verdicts_before_anything_is_learned(streamnb):
    [without] = streamnb("evaluate reviews.csv --json").objects
    [ruled] = streamnb("evaluate reviews.csv --json --rules r.toml", {"r.toml": RULES}).objects
    assert (without["untrained"], ruled["untrained"]) == (5, 4)


def test_a_late_row_with_several_labels_makes_the_model_multi_label(streamnb):
    rows = "text,labels\n" + "good,a\nbad,b\n" * 600 + 'both,"a,b"\n'
    result = streamnb("evaluate x.csv --json --folds 2", {"x.csv": rows})
    assert (result.status, result.objects[0]["settings"]["multi_label"]) == (0, True)


def test_a_bad_row_gets_one_line_and_the_rest_go_on(streamnb):
    rows = 'text,labels\ngood,a\nfine,a\nnone,\nboth,"a,b"\nbad,b\npoor,b\n'
    result = streamnb("evaluate x.csv --json --folds 2 --set multi_label=false", {"x.csv": rows})
    assert (result.status, result.objects[0]["documents"]) == (1, 4)
    assert re.findall(r"x\.csv:\d", result.err) == ["x.csv:4", "x.csv:5"]


@pytest.mark.parametrize("classes", [1, 2, 5])
@pytest.mark.parametrize("flags", ["", "--folds 2", "--set multi_label=true"])
def test_labels_stay_text_and_the_page_needs_nothing_else(streamnb, tmp_path, classes, flags):
    labels = [f"<b x='{number}'>&amp\x1b</b>" for number in range(classes)]
    rows = "label,text\n" + "".join(f"{label},word{n % 3}\n" for n, label in enumerate(labels * 4))
    line = ["evaluate", "x.csv", "--html", "x.html", "--positive", labels[0], *flags.split()]
    result = streamnb(line, {"x.csv": rows})
    assert (result.status, "\x1b" in result.out) == (0, False)
    page = LexborHTMLParser((tmp_path / "x.html").read_text())
    assert len(page.css("svg")) == 3
    assert not page.css("b, script, link, [src], [href]")
    assert set(labels) <= {cell.text() for cell in page.css("tbody th")}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--html reviews.csv", "would overwrite"),
        ("--html r.toml --rules r.toml", "would overwrite"),
        ("--html held/a.csv --test held", "would overwrite"),
        ("--html out --scores ./out", "same file"),
        ("--html no/such.html", "Cannot write"),
        ("--html held", "a folder"),
    ],
)
def test_a_bad_place_for_the_page_is_refused_before_the_run(streamnb, flags, cause):
    result = streamnb(f"evaluate reviews.csv {flags}", {"r.toml": RULES, "held/a.csv": "text\n"})
    assert (result.status, result.out) == (1, "")
    assert cause in result.err


def test_the_page_names_its_data(streamnb, tmp_path):
    streamnb("evaluate reviews.csv --test ./reviews.csv --html x.html")
    title = LexborHTMLParser((tmp_path / "x.html").read_text()).css_first("h1").text()
    assert title == "Evaluation of reviews.csv, tested on reviews.csv"

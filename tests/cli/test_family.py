import json

import pytest

from streamnb import Client, Document

RULES = 'classes = ["ham", "spam"]\n[[rule]]\nname = "prize"\nlabel = "spam"\npattern = "prize"\n'
MAIL = "From: ann@example.com\nSubject: Lunch\n\nAt noon?\n"


def stats(streamnb):
    return streamnb("stats --json").objects[0]


@pytest.fixture(params=["learn", "send --learn"])
def teach(request, streamnb):
    def teach(line, files=None):
        result = streamnb(f"{request.param} {line}", files)
        if request.param != "learn":
            streamnb("work --drain")
        return result

    return teach


def test_numbers_alone_decide_a_verdict(streamnb, teach):
    streamnb("init --preset textbook")
    table = "label;height\nlow;1,5\nlow;1,6\nhigh;1,9\nhigh;2\n"
    assert teach("a.csv --number-columns height", {"a.csv": table}).status == 0
    assert stats(streamnb)["numbers"] == ["height"]
    result = streamnb("classify --explain b.jsonl", {"b.jsonl": '{"numbers": {"height": 1.55}}'})
    # The variances are both 0.05², so the log-odds are 0.4² / (2 × 0.05²).
    assert result.out.splitlines()[1:] == [
        "  low against high: log-odds +32.000",
        "     +32.000  number:height",
    ]


@pytest.mark.parametrize("last", [["a", "b"], []])
def test_a_first_learn_makes_a_multi_label_model_however_late_that_shows(streamnb, teach, last):
    rows = [{"text": f"w{n}", "labels": ["a"]} for n in range(2500)]
    rows.append({"text": "last", "labels": last})
    assert teach("a.jsonl", {"a.jsonl": "\n".join(map(json.dumps, rows))}).status == 0
    assert (stats(streamnb)["documents"], stats(streamnb)["settings"]["multi_label"]) == (
        2501,
        True,
    )


def test_lists_of_one_label_make_an_ordinary_model(streamnb, teach):
    teach("a.csv", {"a.csv": "text,labels\nx,a\ny,b\n"})
    assert stats(streamnb)["settings"]["multi_label"] is False


def test_a_multi_label_verdict_prints_all_its_labels_or_none(streamnb):
    streamnb("init --preset textbook --set multi_label=true")
    streamnb("learn --label a --label b x.txt", {"x.txt": "red red red"})
    streamnb("learn y.jsonl", {"y.jsonl": '{"text": "blue blue blue", "labels": []}'})
    assert streamnb("classify x.txt y.jsonl").out.splitlines() == [
        "x.txt\ta,b\tsure\t0.9846,0.9846",
        "y.jsonl:1\t-\tsure\t-",
    ]


@pytest.mark.parametrize("form", ["", "--json"])
def test_each_queued_message_gets_the_details_that_it_asks_for(trained, form):
    requests = ["--explain --top 2", "", "--perplexity", "--explain --perplexity"]
    for flags in requests:
        trained(f"send a.txt {flags}", {"a.txt": "predictable with no fun"})
    trained("work --drain")
    direct = [trained(f"classify a.txt {flags} {form}").out for flags in requests]
    assert len(set(direct)) == 4
    assert trained(f"results {form}").out == "".join(direct)


def test_the_client_asks_for_details_and_sends_numbers(trained):
    with Client() as client:
        client.learn(Document("", numbers={"n": 1}), ["pos"])
        ticket = client.send("predictable with no fun", explain=1, perplexity=True)
        trained("work --drain")
        verdict = client.wait(ticket)
    [explanation] = verdict.explanations
    assert len(explanation.contributions) == 2
    assert sum(value for _, value in explanation.contributions) == pytest.approx(explanation.score)
    assert verdict.language["neg"].perplexity == pytest.approx((34**3 / 4) ** (1 / 3))
    assert stats(trained)["numbers"] == ["n"]


def test_a_restriction_shows_in_stats_and_can_be_lifted(trained):
    before = trained("classify reviews.csv")
    assert trained("features --top 1").out.splitlines()[1].startswith("pos\tthe\t")
    assert trained("features --restrict 2").out == "Scoring uses 2 of 20 features.\n"
    assert "restricted" in trained("stats").out
    assert trained("classify reviews.csv") != before
    trained("features --all")
    assert (trained("classify reviews.csv"), stats(trained)["restricted"]) == (before, False)


def test_rules_are_loaded_shown_and_cleared(streamnb):
    assert streamnb("rules r.toml", {"r.toml": RULES, "a.txt": "a prize"}).out == "Loaded 1 rule.\n"
    assert streamnb("rules").out == "prize\tspam\t+6\ttext\tprize\n"
    assert stats(streamnb)["rules"] == 1
    assert streamnb("classify a.txt").out.startswith("a.txt\tspam\t")
    assert streamnb("rules --clear").out == "Removed 1 rule.\n"
    assert "untrained" in streamnb("classify a.txt").out


def test_repeated_settings_add_up_and_stop_words_come_from_a_file(streamnb):
    changes = "stop-words=@s.txt stop_words=c patterns=x:a{1,2} patterns=y:b:c priors=a:0.5"
    line = "init --preset text --set " + " --set ".join(changes.split())
    assert streamnb(line, {"s.txt": "\ufeff# Mine\r\na | an article\r\n\r\nb\r\n"}).status == 0
    settings = stats(streamnb)["settings"]
    assert settings["stop_words"] == ["a", "b", "c"]
    assert settings["patterns"] == {"x": "a{1,2}", "y": "b:c"}
    assert "cannot read stop words" in streamnb("init --preset text --set stop_words=@no").err


def test_a_maildirs_junk_is_not_learned_as_ham(streamnb):
    result = streamnb("learn --label ham M", {"M/cur/1": MAIL, "M/.Junk/cur/2": MAIL + "Buy!"})
    assert (result.status, result.out) == (0, "1 document: 1 learned.\n")
    assert "M/.Junk" in result.err


def test_a_gmail_export_teaches_ham_and_then_spam_as_its_note_says(streamnb):
    export = "".join(
        f"From 1@xxx Mon Jan 01 10:00:00 +0000 2024\nX-Gmail-Labels: {label}\n{MAIL}{label}\n\n"
        for label in ("Inbox", "Sent", "Spam")
    )
    assert "pass --label spam" in streamnb("learn --label ham a.mbox", {"a.mbox": export}).err
    result = streamnb("learn --label spam a.mbox")
    assert result.out == "1 document: 1 learned.\n"
    assert "2 mails that Gmail does not mark" in result.err


def test_naming_the_encoding_afterwards_doubles_nothing(streamnb, tmp_path):
    # The first row happens to be valid UTF-8.
    table = "label,text\nham,Spaß…\nham,plain\nham,plain\n" + "spam,café\n" * 20
    (tmp_path / "a.csv").write_bytes(table.encode("cp1252"))
    errors = streamnb("learn a.csv").err.splitlines()
    assert "--encoding cp1252" in errors[0]
    assert errors[10:] == ["streamnb: 11 more were in another encoding."]
    assert streamnb("learn a.csv --encoding cp1252").status == 0
    assert stats(streamnb)["documents"] == 23


@pytest.mark.parametrize(
    ("setting", "form"),
    [
        ("rule=gaussian", "bernoulli or complement"),
        ("collapse=url", "or urls"),
        ("priors=ham=0.5", "NAME:VALUE"),
        ("threshold=99%", "between 0 and 1"),
        ("title_weight=0", "from 1 to 100"),
        ("multi_label=maybe", "true or false"),
    ],
)
def test_a_bad_setting_is_answered_with_what_it_takes(streamnb, setting, form):
    result = streamnb(f"init --preset text --set {setting}")
    assert result.status == 2
    assert form in result.err.splitlines()[-1]


def test_a_spam_label_on_a_whole_maildir_says_what_it_left_out(streamnb, tmp_path):
    result = streamnb("learn --label spam Maildir", {"Maildir/cur/1": MAIL})
    assert (result.status, "no Junk folder" in result.err) == (1, True)
    (tmp_path / "Maildir/.Junk/cur").mkdir(parents=True)
    result = streamnb("learn --label spam Maildir")
    assert (result.status, "Took only the junk" in result.err) == (0, True)
    assert stats(streamnb)["documents"] == 0

"""`allow`, `block`, `classify --score` and `--version`."""

from importlib.metadata import version

MAIL = {"a.eml": "From: Ann <ann@good.org>\nSubject: hello\n\nSome words.\n"}


def test_senders_are_added_listed_and_removed(streamnb):
    assert (
        streamnb("block good.org B@Evil.org").out == "Added 2 senders to the site's block list.\n"
    )
    assert "trusted_authserv is not set" in streamnb("allow ann@good.org --user ann").err
    assert streamnb("classify --score --user ann a.eml", MAIL).out.endswith("\t1.0000\t99.9\n")
    streamnb("allow ann@good.org --user ann --unauthenticated")
    [verdict] = streamnb("classify --score --json --top-probabilities 1 --user ann a.eml").objects
    assert (verdict["listed"], verdict["score"]) == ("allow", -99.9)
    assert streamnb("allow").out == "ann@good.org\tann\tunauthenticated\n"
    assert streamnb("allow --remove good.org").status == 1
    assert streamnb("block --remove good.org").status == 0
    assert streamnb("block --json").objects == [{"sender": "b@evil.org", "list": "block"}]


def test_a_blank_user_does_not_mean_the_site(streamnb):
    assert streamnb(["block", "good.org", "--user", ""]).status == 1
    assert streamnb("block").out == ""


def test_version(streamnb):
    assert streamnb("--version") == (0, f"streamnb {version('streamnb')}\n", "")

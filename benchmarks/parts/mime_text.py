"""The words that streamnb reads in test messages, beside those of their expected parse."""

import json
from collections.abc import Iterator
from typing import Any

from benchmarks.bench import Bench
from benchmarks.tables import Table, Value
from streamnb.features.featurizer import Featurizer
from streamnb.values.settings import PRESETS

_AS_HTML = b"Content-Type: text/html; charset=utf-8\n\n"
_UNREADABLE = "\N{REPLACEMENT CHARACTER}".encode()


def measure(bench: Bench) -> Iterator[Table]:
    featurizer = Featurizer(PRESETS["textbook"])

    def words_of(*contents: str | bytes) -> set[bytes]:
        return set(featurizer(contents).names.to_list())

    paths = [each for each in bench.corpora.eml_files("mime") if each.with_suffix(".json").exists()]
    rows: list[list[Value]] = []
    expected_in_all = missed_in_all = 0
    for path in paths:
        parse = json.loads(path.with_suffix(".json").read_bytes())
        # A word that the other parser could not decode is nothing to aim for.
        expected = {word for word in words_of(*_texts(parse)) if _UNREADABLE not in word}
        missed = expected - words_of(path.read_bytes())
        expected_in_all += len(expected)
        missed_in_all += len(missed)
        if missed:
            rows.append([f"{path.parent.name}/{path.name}", len(expected), len(missed)])
    rows.append([f"All {len(paths)}", expected_in_all, missed_in_all])
    columns = {"Message": "", "Words expected": ",", "Missed": ","}
    yield Table("MIME test messages that lose a word", columns, rows)


def _texts(parse: dict[str, Any]) -> Iterator[str | bytes]:
    """Yield the subject and bodies, and those of any message that is forwarded inline."""
    parts = parse["parts"]
    subjects = [each["value"] for each in parts[0]["headers"] if each["name"] == "subject"]
    yield from (each["Text"] for each in subjects[:1] if "Text" in each)
    for place in parse["text_body"] + parse["html_body"]:
        body = parts[place]["body"]
        yield body["Text"] if "Text" in body else _AS_HTML + body.get("Html", "").encode()
    for part in parts:
        dispositions = [each for each in part["headers"] if each["name"] == "content_disposition"]
        if "Message" in part["body"] and "attachment" not in str(dispositions):
            yield from _texts(part["body"]["Message"])

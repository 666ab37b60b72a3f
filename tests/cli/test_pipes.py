"""A pipe makes the kind of model that its file would."""

import json
import os
import threading

import pytest

from streamnb import Classifier
from tests.servers import wait_for


def rows(*label_lists):
    made = ({"text": f"w{n}", "labels": labels} for n, labels in enumerate(label_lists))
    return "".join(json.dumps(row) + "\n" for row in made)


@pytest.fixture
def piped(streamnb, monkeypatch):
    """Run a command on a pipe, which a function of the open file writes."""
    monkeypatch.setattr("streamnb.cli.inputs.BATCH_DOCUMENTS", 5)
    monkeypatch.setattr("streamnb.readers.document_buffer._MEMORY_BYTES", 8000)
    os.mkfifo("pipe")

    def run(line, write):
        def writing():
            with open("pipe", "w", buffering=1) as pipe:
                write(pipe)

        (writer := threading.Thread(target=writing)).start()
        result = streamnb(f"{line} pipe")
        writer.join()
        return result

    return run


@pytest.mark.parametrize("last", [["a", "b"], [], ["b"]])
@pytest.mark.parametrize("verb", ["learn", "send --learn"])
def test_the_last_row_still_decides(streamnb, piped, verb, last):
    assert piped(verb, lambda pipe: pipe.write(rows(*[["a"]] * 99, last))).status == 0
    streamnb("work --drain")
    stats = Classifier().stats()
    assert (stats.documents, stats.settings.multi_label) == (100, len(last) != 1)


def test_it_does_for_evaluate_too(piped):
    text = rows(*[["a"], ["b"]] * 550, ["a", "b"])
    result = piped("evaluate --json --folds 2", lambda pipe: pipe.write(text))
    assert (result.status, result.objects[0]["settings"]["multi_label"]) == (0, True)


@pytest.mark.parametrize(("limit", "value"), [("_PATIENCE_SECONDS", 0.2), ("_MOST_HELD", 5)])
def test_a_live_feed_is_learned_while_it_is_open(piped, monkeypatch, limit, value):
    learned_early = []

    def feed(pipe):
        pipe.write(rows(*[["a"]] * 20))
        wait_for(lambda: Classifier().stats().documents)
        learned_early.append(True)

    monkeypatch.setattr("streamnb.cli.holdback._PATIENCE_SECONDS", 1000)
    monkeypatch.setattr(f"streamnb.cli.holdback.{limit}", value)
    assert piped("learn", feed).out == "20 documents: 20 learned.\n"
    assert learned_early
    assert not Classifier().stats().settings.multi_label

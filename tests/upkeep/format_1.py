"""A tiny generated model, exported in format 1, and the verdicts that it must keep giving.

Until format 1 is released, `python -m tests.upkeep.format_1` makes both again.
"""

import json
import tempfile
from pathlib import Path

from streamnb import Classifier, Document, export_model
from streamnb.connection import stop
from streamnb.values.config import Config
from tests.upkeep.helpers import a_rule

FOLDER = Path(__file__).parent / "fixtures"
MODELS = ("mail", "text")
_BODIES = {
    "ham": "Minutes of the café meeting, 12 March: see https://wiki.example.org/notes?id={n}",
    "spam": '<p>FREE v1agra!!! <b style="display:none">tulip</b> Win $1,{n}00 '
    '<a href="http://win{n}.example.net/x">ｃｌｉｃｋ</a> 免费赠送 wb wb',
}


def _document(model, label, n, **fields):
    body = _BODIES[label].format(n=n)
    mail = (
        f"From: Sender <{label}{n % 3}@example.org>\nTo: ann@example.com\nSubject: {label} {n}\n"
        f"Received: from mx.{label}.example.org ([192.0.2.{n}]) by mail.example.com\n"
        f"Content-Type: text/{'html' if label == 'spam' else 'plain'}; charset=utf-8\n\n{body}\n"
    )
    content = mail.encode() if model == "mail" else body
    return Document(content, f"{label}{n}", (label,), numbers={"size": len(body) + n}, **fields)


def verdicts(classifier, model):
    """Explanations name every feature, so one that changed its meaning shows."""
    probes = [_document(model, label, 7, user=user) for label in _BODIES for user in (None, "ann")]
    return [
        {"outcome": verdict.outcome, "label": verdict.label}
        | {"score": verdict.explanations[0].score}
        | {f"feature {name}": value for name, value in verdict.explanations[0].contributions}
        for verdict in classifier.classify_many(probes, explain=1000)
    ]


def _regenerate(model, folder):
    config = Config(model=model, data_dir=folder)
    with Classifier(config=config, preset=model) as classifier:
        classifier.learn_many(_document(model, label, n) for n in range(10) for label in _BODIES)
        classifier.learn(_document(model, "ham", 7, user="ann"), "spam")
        classifier.load_rules(a_rule())
        export_model(FOLDER / f"{model}-1.streamnb", config=config)
        expected = json.dumps(verdicts(classifier, model), indent=0)
    (FOLDER / f"{model}-1.json").write_text(expected + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        try:
            for name in MODELS:
                _regenerate(name, Path(temporary))
        finally:
            stop(Path(temporary))

"""Verbs that look into a model and steer it: features and rules."""

from argparse import Namespace

from streamnb.classifier import Classifier
from streamnb.cli.arguments import config_of
from streamnb.cli.console import Console, plural
from streamnb.values.errors import StreamnbError
from streamnb.values.handwritten import HandRules


def features(arguments: Namespace, console: Console) -> None:
    with Classifier(config=config_of(arguments)) as classifier:
        stats = classifier.stats()
        if not stats.documents:
            raise StreamnbError("The model has learned nothing, so it has no features yet.")
        if arguments.restrict or arguments.all:
            used = classifier.restrict(arguments.restrict, arguments.method)
            if console.json:
                console.objects([{"used": used, "vocabulary": stats.vocabulary}])
            console.say(f"Scoring uses {used:,} of {plural(stats.vocabulary, 'feature')}.")
            return
        best = classifier.best_features(arguments.top, arguments.method)
    if console.json:
        console.objects({"label": label, "features": ranked} for label, ranked in best.items())
    else:
        console.rows(
            (label, name, f"{score:.6g}")
            for label, ranked in best.items()
            for name, score in ranked
        )


def rules(arguments: Namespace, console: Console) -> None:
    with Classifier(config=config_of(arguments)) as classifier:
        if arguments.clear:
            count = len(classifier.rules().rules)
            classifier.load_rules(HandRules())
            console.say(f"Removed {plural(count, 'rule')}.")
        elif arguments.file is not None:
            classifier.load_rules(arguments.file)
            console.say(f"Loaded {plural(len(classifier.rules().rules), 'rule')}.")
        loaded = classifier.rules()
    if console.json:
        console.objects([loaded])
    elif arguments.file is None and not arguments.clear:
        console.rows(
            (r.name or "-", r.label, f"{r.weight:+g}", r.field, r.pattern) for r in loaded.rules
        )
        if not loaded.rules:
            console.note("The model has no rules. `streamnb rules FILE` loads some.")

"""The verbs that change a class: `relabel`, `retire` and `reuse`."""

from argparse import Namespace

from streamnb.cli.arguments import flags, kinds, open_classifier
from streamnb.cli.arguments.parser import Verb
from streamnb.cli.console import Console, plural
from streamnb.values.class_change import ClassChange
from streamnb.values.document import label_key
from streamnb.values.stats import Stats


def add_relabel_flags(verb: Verb) -> None:
    add = verb.add_argument
    add("old", type=kinds.label, metavar="OLD", help="the class to rename")
    add("new", type=kinds.label, metavar="NEW", help="its new name, or a class to merge it into")
    flags.add_json(verb, "the change")


def run_relabel(arguments: Namespace, console: Console) -> None:
    with open_classifier(arguments) as classifier:
        before = classifier.stats()
        _report(classifier.relabel(arguments.old, arguments.new), before, console)


def add_retire_flags(verb: Verb) -> None:
    verb.add_argument("label", type=kinds.label, metavar="LABEL", help="the class to remove")
    verb.add_argument("--yes", action="store_true", help="do not ask")
    flags.add_json(verb, "the change")


def run_retire(arguments: Namespace, console: Console) -> None:
    with open_classifier(arguments) as classifier:
        before = classifier.stats()
        ruled = {label_key(rule.label) for rule in classifier.rules().rules}
        question = _question(arguments.label, before, label_key(arguments.label) in ruled)
        if question and not arguments.yes:
            console.confirm(question)
        _report(classifier.retire(arguments.label), before, console)


def _question(label: str, stats: Stats, has_rules: bool) -> str | None:
    """There is nothing to ask about a class that holds nothing."""
    sizes = {label_key(name): each.documents for name, each in stats.classes.items()}
    if not ((size := sizes.get(label_key(label), 0)) or has_rules):
        return None
    held = f"all it learned from {plural(size, 'document')}" + ", and its rules" * has_rules
    return f"Retire class {label!r}, with {held}?"


def add_reuse_flags(verb: Verb) -> None:
    meaning = "a label that was renamed, merged or retired"
    verb.add_argument("label", type=kinds.label, metavar="LABEL", help=meaning)


def run_reuse(arguments: Namespace, console: Console) -> None:
    with open_classifier(arguments) as classifier:
        classifier.reuse(arguments.label)
    console.say(f"From now on, lessons under {arguments.label!r} teach a class of that name.")


def _report(change: ClassChange, before: Stats, console: Console) -> None:
    console.objects([change])
    if change in before.class_changes:
        console.say(f"Nothing to do: {change.old!r} was {action_of(change)} already.")
        return
    documents = plural(change.documents, "document")
    console.say(f"The class {change.old!r}, of {documents}, was {action_of(change)}.")
    if change.redirects:
        fate = f"go to {change.new!r}" if change.new else "are turned away"
        console.say(
            f"From now on, lessons under {change.old!r} {fate}; `streamnb reuse` ends that."
        )
    is_spam_gone = label_key(change.old) == "spam" and change.redirects
    if is_spam_gone and before.settings and before.settings.features == "mail":
        console.note("Mail servers flag mail only while the model has a class called 'spam'.")


def action_of(change: ClassChange) -> str:
    if change.new is None:
        return "retired"
    return f"{'merged into' if change.action == 'merged' else 'renamed to'} {change.new!r}"

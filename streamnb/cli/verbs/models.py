"""The verbs on whole models: `models`, `export`, `import`, `copy`, `delete` and `doctor`."""

import sys
from argparse import Namespace
from contextlib import closing

from msgspec.structs import asdict, replace

from streamnb.cli.arguments import config_of, flags
from streamnb.cli.arguments.parser import Verb
from streamnb.cli.console import Console, OutputClosed, plural
from streamnb.queues import open_queues
from streamnb.values.config import Config, check_model_name
from streamnb.values.errors import StreamnbError
from streamnb.values.stats import Stats

_ONLY_WARNINGS = 3  # The exit status of `doctor`.


def add_models_flags(verb: Verb) -> None:
    flags.add_json(verb, "each model")


def run_models(arguments: Namespace, console: Console) -> None:
    from streamnb.upkeep import list_models

    found = list_models(config_of(arguments))
    readable = {name: stats for name, stats in found.items() if stats}
    if console.json:
        console.objects({"model": name, **asdict(stats)} for name, stats in readable.items())
    elif readable:
        heading = ("model", "preset", "classes", "documents", "vocabulary")
        console.table([heading, *(_row(name, stats) for name, stats in readable.items())])
    for name in sorted(found.keys() - readable.keys()):
        console.fail(f"Model {name!r} cannot be read. `streamnb doctor --model {name}` says why.")
    if not found:
        console.say("There are no models yet.")


def _row(name: str, stats: Stats) -> tuple[str, ...]:
    counts = (f"{each:,}" for each in (len(stats.classes), stats.documents, stats.vocabulary))
    return name, stats.settings.preset if stats.settings else "-", *counts


def add_export_flags(verb: Verb) -> None:
    verb.add_argument("file", metavar="FILE", help="the file to write, or - for standard output")


def run_export(arguments: Namespace, console: Console) -> None:
    from streamnb.upkeep import export_model

    config, is_piped = config_of(arguments), arguments.file == "-"
    if is_piped and (sys.stdout is None or sys.stdout.isatty()):
        raise StreamnbError("An export is binary. Name a file, or redirect the output.")
    try:
        stats = export_model(sys.stdout.buffer if is_piped else arguments.file, config=config)
    except BrokenPipeError:
        raise OutputClosed from None
    # FILE may be another name for standard output.
    console.note(f"Exported model {config.model!r}: {_size_of(stats)}.")


def add_import_flags(verb: Verb) -> None:
    add = verb.add_argument
    add("file", metavar="FILE", help="the export, or - for standard input")
    add("--replace", action="store_true", help="overwrite an existing model")


def run_import(arguments: Namespace, console: Console) -> None:
    from streamnb.upkeep import import_model

    config, is_piped = config_of(arguments), arguments.file == "-"
    if is_piped and (sys.stdin is None or sys.stdin.isatty()):
        raise StreamnbError("Name an export, or pipe one in.")
    file = sys.stdin.buffer if is_piped else arguments.file
    stats = import_model(file, config=config, replace=arguments.replace)
    console.say(f"Imported model {config.model!r}: {_size_of(stats)}.")


def add_copy_flags(verb: Verb) -> None:
    add = verb.add_argument
    add("name", metavar="FROM", help="the model to copy")
    add("target", metavar="TO", help="the copy's name")
    add("--replace", action="store_true", help="overwrite an existing model")


def run_copy(arguments: Namespace, console: Console) -> None:
    from streamnb.upkeep import copy_model

    stats = copy_model(_named_config(arguments), arguments.target, replace=arguments.replace)
    console.say(f"Copied model {arguments.name!r} to {arguments.target!r}: {_size_of(stats)}.")


def add_delete_flags(verb: Verb) -> None:
    add = verb.add_argument
    add("name", metavar="MODEL", help="the model to delete")
    add("--queues", action="store_true", help="also its queues in Redis; refused on a broker")
    add("--yes", action="store_true", help="do not ask")


def run_delete(arguments: Namespace, console: Console) -> None:
    from streamnb.upkeep import clear_leftovers, delete_model, delete_queues, exists, no_such_model

    config = _named_config(arguments)
    if not (exists(config) or arguments.queues):
        clear_leftovers(config)
        raise no_such_model(config.model)
    if config.queue_url and arguments.queues:
        raise StreamnbError(
            "Nothing was deleted: --queues cannot delete a broker's queues. "
            "Delete them with the broker's own tools, and leave the flag out."
        )
    held = "" if config.queue_url else _held(config)
    what = f"model {config.model!r}" + (f" and its queues, with {held}" * arguments.queues)
    if not arguments.yes:
        console.confirm(f"Delete {what}?")
    if arguments.queues:  # First, so that no waiting lesson brings the model back.
        delete_queues(config)
    delete_model(config)
    console.say(f"Deleted {what}.")
    if config.queue_url:
        console.say("Its queues stay on the broker.")
    elif not arguments.queues:
        console.say(f"Its queues stay, with {held}; --queues deletes them.")
    console.say("Any new lesson will start a new model of this name.")


def _held(config: Config) -> str:
    with closing(open_queues(config)) as queues:
        lag = queues.stats()
    return (
        f"{plural(lag.unfinished, 'waiting message')}, {plural(lag.verdicts, 'verdict')} "
        f"and {plural(lag.dead, 'dead letter')}"
    )


def _named_config(arguments: Namespace) -> Config:
    check_model_name(arguments.name)
    if getattr(arguments, "model", arguments.name) != arguments.name:
        raise StreamnbError(f"--model names another model than {arguments.name!r}. Leave it out.")
    return replace(config_of(arguments), model=arguments.name)


def _size_of(stats: Stats) -> str:
    return f"{plural(stats.documents, 'document')} and {plural(stats.vocabulary, 'word')}"


def add_doctor_flags(verb: Verb) -> None:
    flags.add_json(verb, "each finding")


def run_doctor(arguments: Namespace, console: Console) -> None:
    from streamnb.upkeep import diagnose

    findings = diagnose(config_of(arguments))
    if console.json:
        console.objects(findings)
    else:
        for finding in findings:
            console.say(f"{finding.level:8} {finding.check:13} {finding.detail}")
            if finding.cure:
                console.say(f"{'':8} {'cure':>12}: {finding.cure}")
    levels = [finding.level for finding in findings]
    console.failures += levels.count("problem")
    if "warning" in levels and not console.failures:
        raise SystemExit(_ONLY_WARNINGS)

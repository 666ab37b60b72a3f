"""The verb `doctor`."""

from argparse import Namespace

from streamnb.cli.arguments import config_of, flags
from streamnb.cli.arguments.parser import Verb
from streamnb.cli.console import Console

_ONLY_WARNINGS = 3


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

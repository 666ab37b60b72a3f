"""The verbs that stand in the path of live mail."""

from streamnb.cli.arguments import flags, kinds
from streamnb.cli.arguments.parser import CommandLine, Verb

FRONTS = {"spamd": "localhost:783", "milter": "localhost:7831", "http": "localhost:7832"}
"""What `serve` can speak, and where it does so by default."""


def add_verbs(command: CommandLine) -> None:
    summary = "answer as a spamd server, a milter, or an HTTP API with a page"
    verb = command.verb("serve", "serve:serve", summary)
    _add_front(verb, "spamd", "answer spamc, Exim and Haraka on host:port or a socket path")
    _add_front(verb, "milter", "answer Postfix there")
    _add_front(verb, "http", "serve the API and the review page there")
    add = verb.add_argument
    add("--processes", type=kinds.count, metavar="N", help="default: one a core, up to 4")
    meaning = "a Unix socket's (660)"
    add("--socket-mode", type=kinds.permissions, default=0o660, metavar="MODE", help=meaning)
    flags.add_switch(verb, "--allow-tell", "let spamd clients teach")
    flags.add_review(verb)
    flags.add_switch(verb, "--self-train", "learn from confident verdicts")
    _add_shadow(verb)
    for action in ("reject", "quarantine"):
        meaning = f"have the milter {action} spam from this score up; spam starts at 5"
        add(f"--{action}-above", type=float, metavar="POINTS", help=meaning)
    flags.add_monitoring(verb)
    verb.refuse(
        lambda given: all(getattr(given, front) is None for front in FRONTS),
        f"give one or more of {', '.join(f'--{front}' for front in FRONTS)}",
    )

    command.verb("compile", "compile:compile", "compile the kernels now, as when building an image")

    summary = "copy a mail from standard input to output, with its verdict"
    verb = command.verb("filter", "filter:filter", summary)
    verb.passes_mail = True
    flags.add_user(verb)
    _add_front(verb, "spamd", "ask this running server, which is much quicker")
    _add_shadow(verb)


def _add_front(verb: Verb, front: str, meaning: str) -> None:
    flags.add_address(verb, f"--{front}", FRONTS[front], meaning)


def _add_shadow(verb: Verb) -> None:
    meaning = "write only X-Streamnb-Verdict, to run beside another filter"
    flags.add_switch(verb, "--shadow", meaning)

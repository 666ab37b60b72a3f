"""The verbs that keep running, `work` and `serve`, with their logs and metrics; and `compile`."""

import logging
import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from streamnb.cli.arguments import config_of, flags, kinds
from streamnb.cli.arguments.flags import FRONTS
from streamnb.cli.arguments.parser import Verb
from streamnb.cli.console import Console
from streamnb.monitoring import Reporter, Role, SharedCounters, configure_logging
from streamnb.processes.kernels import compile_kernels
from streamnb.serve.addresses import listening, name_of
from streamnb.values.config import Config
from streamnb.values.errors import InvalidSettings, StreamnbError

_EVENT_FLAGS = (
    *("--text-column", "--title-column", "--id-column", "--label-column"),
    *("--category-columns", "--number-columns", "--feedback-id-column", "--top-probabilities"),
)
_MOST_PROCESSES_UNASKED = 4
log = logging.getLogger("streamnb.monitoring")


def add_work_flags(verb: Verb) -> None:
    verb.add_argument("--drain", action="store_true", help="exit once the queues are empty")
    verb.add_argument("--processes", type=kinds.count, default=1, metavar="N", help="run N workers")
    flags.add_review(verb)
    events = verb.add_argument_group("your own events")
    flags.add_sources(events)
    add = events.add_argument
    add("--to", metavar="PATTERN", help="pass each on with its verdict, as in tickets.{label}")
    add("--unsure-to", metavar="NAME", help="where they go instead, unless the verdict is sure")
    add("--feedback-id-column", metavar="NAME", help="the id in feedback (default: --id-column)")
    meaning = "give their verdicts only the N highest probabilities"
    add("--top-probabilities", type=kinds.count, metavar="N", help=meaning)
    flags.add_columns(events)
    flags.add_monitoring(verb)


def run_work(arguments: Namespace, console: Console) -> None:
    from streamnb.worker import run_workers

    config = config_of(arguments)
    named = [flag for flag in _EVENT_FLAGS if getattr(arguments, flag[2:].replace("-", "_"))]
    if named and not (config.from_ or config.feedback_from):
        raise InvalidSettings(f"{named[0]} is for your own events. Name them with --from.")
    with _monitored(config, "worker", arguments.processes, arguments.metrics, console) as counters:
        run_workers(config, arguments.processes, arguments.drain, counters)


def add_serve_flags(verb: Verb) -> None:
    flags.add_front(verb, "spamd", "answer spamc, Exim and Haraka on host:port or a socket path")
    flags.add_front(verb, "milter", "answer Postfix there")
    flags.add_front(verb, "http", "serve the API and the review page there")
    add = verb.add_argument
    add("--processes", type=kinds.count, metavar="N", help="default: one a core, up to 4")
    meaning = "a Unix socket's (660)"
    add("--socket-mode", type=kinds.permissions, default=0o660, metavar="MODE", help=meaning)
    flags.add_switch(verb, "--allow-tell", "let spamd clients teach")
    flags.add_review(verb)
    flags.add_switch(verb, "--self-train", "learn from confident verdicts")
    flags.add_shadow(verb)
    for action in ("reject", "quarantine"):
        meaning = f"have the milter {action} spam from this score up; spam starts at 5"
        add(f"--{action}-above", type=float, metavar="POINTS", help=meaning)
    flags.add_monitoring(verb)
    verb.refuse(
        lambda given: all(getattr(given, front) is None for front in FRONTS),
        f"give one or more of {', '.join(f'--{front}' for front in FRONTS)}",
    )


def run_serve(arguments: Namespace, console: Console) -> None:
    from streamnb.serve.supervisor import run_servers

    addresses = {front: at for front in FRONTS if (at := getattr(arguments, front)) is not None}
    processes = arguments.processes or min(os.cpu_count() or 1, _MOST_PROCESSES_UNASKED)
    config = config_of(arguments)
    with _monitored(config, "server", processes, arguments.metrics, console) as counters:
        run_servers(config, addresses, processes, arguments.socket_mode, console.note, counters)


def add_compile_flags(verb: Verb) -> None:
    """It has none of its own."""


def run_compile(arguments: Namespace, console: Console) -> None:
    if not compile_kernels():
        raise StreamnbError("Compiling was interrupted.")


@contextmanager
def _monitored(
    config: Config, role: Role, processes: int, address: str | None, console: Console
) -> Iterator[SharedCounters]:
    """Give the counters that the command's processes are to count on."""
    configure_logging(config, role)
    if config.log_format == "json":
        console.log = logging.getLogger("streamnb")
    with ExitStack() as cleanup:
        counters = cleanup.enter_context(closing(SharedCounters.create(processes)))
        if address is not None:
            from streamnb.monitoring.endpoint import exporting
            from streamnb.monitoring.exporter import Exporter

            listeners = cleanup.enter_context(listening(address, 0o660))
            exporter = cleanup.enter_context(closing(Exporter(config, role, counters)))
            for listener in listeners:
                cleanup.enter_context(exporting(exporter, listener))
                log.info("Metrics and health are on %s", name_of(listener))
        cleanup.enter_context(closing(Reporter(config, role, counters)))
        yield counters

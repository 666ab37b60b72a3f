"""All output: results on standard output; problems, notes and progress on standard error."""

import logging
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import repeat
from typing import Any

import msgspec

from streamnb.values.errors import StreamnbError
from streamnb.values.verdict import Explanation, Verdict

# JSON leaves these raw, and terminals obey them: C1 controls, and changes of writing direction.
_OBEYED = re.compile("[\x80-\x9f\u2028-\u202e\u2066-\u2069]")
_BAR_DELAY_SECONDS = 1.0
MOST_LISTED = 10


class OutputClosed(Exception):
    """Whatever read our output, such as `head`, has had enough."""


def visible(text: str) -> str:
    """Escape what a terminal would obey or hide, and what would break a line or a column."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def local_time(microseconds: int) -> datetime:
    return datetime.fromtimestamp(microseconds / 1e6).astimezone()


def time_text(microseconds: int, separator: str = "T") -> str:
    return local_time(microseconds).isoformat(separator, "seconds")


def json_lines(values: Iterable[Any]) -> bytes:
    data = msgspec.json.Encoder().encode_lines(values)
    if data.isascii():
        return data
    return _OBEYED.sub(lambda match: f"\\u{ord(match[0]):04x}", data.decode()).encode()


def _verdict_text(verdict: Verdict, points: float | None = None) -> str:
    """Return a line of tab-separated cells, and below it any details, indented."""
    if verdict.labels is None and verdict.label is not None:
        labels, chances = verdict.label, f"{verdict.probabilities[verdict.label]:.4f}"
    else:
        labels = ",".join(verdict.labels or "-")
        chances = ",".join(f"{verdict.probabilities[each]:.4f}" for each in verdict.labels or ())
    text = f"{visible(verdict.id or '-')}\t{visible(labels)}\t{verdict.outcome}\t{chances or '-'}"
    text += "\n" if points is None else f"\t{points:.1f}\n"
    if verdict.explanations or verdict.language:
        text += "".join(f"  {visible(line)}\n" for line in _details(verdict))
    return text


def explanation_lines(explanations: list[Explanation] | None) -> Iterator[str]:
    for each in explanations or ():
        against = f"not {each.label}" if each.against is None else each.against
        yield f"{each.label} against {against}: log-odds {each.score:+.3f}"
        yield from (f"{value:+10.3f}  {name}" for name, value in each.contributions)


def _details(verdict: Verdict) -> Iterator[str]:
    yield from explanation_lines(verdict.explanations)
    scores = sorted((verdict.language or {}).items(), key=lambda item: -item[1].log_probability)
    if scores:
        yield f"perplexity over {plural(scores[0][1].words, 'feature')}:"
    for label, score in scores:
        if score.perplexity is not None:
            yield f"{score.perplexity:10.5g}  {label} (log-probability {score.log_probability:.6g})"


class RepeatedFault:
    """One slip, such as a forgotten flag, can make thousands of documents bad. It lists a few."""

    def __init__(self, console: Console, summary: str) -> None:
        self._console, self._summary, self._count = console, summary, 0

    def fail(self, message: object) -> None:
        self._count += 1
        if self._count <= MOST_LISTED:
            self._console.fail(message)

    def sum_up(self) -> None:
        if self._count > MOST_LISTED:
            self._console.fail(f"{self._count - MOST_LISTED:,} more {self._summary}")


class Console:
    """Everything passes through `visible` or `json_lines`, since ids and labels are users' text."""

    def __init__(self) -> None:
        self.json = False
        self.failures = 0
        self.log: logging.Logger | None = None
        """If set, notes and failures go there, so that standard error has one format."""
        self._bar: Any = None
        self._noted: set[str] = set()

    def say(self, line: str = "") -> None:
        """Print a line for people. Beside JSON, it goes to standard error."""
        if self.json:
            self._to_stderr(line)
        else:
            self.rows([[line]])

    def note(self, message: object, level: int = logging.INFO) -> None:
        if self.log:
            self.log.log(level, "%s", message)
        else:
            self._to_stderr(f"streamnb: {message}")

    def note_once(self, message: str) -> None:
        if message not in self._noted:
            self._noted.add(message)
            self.note(message)

    def fail(self, message: object) -> None:
        """Report a problem, which makes the exit status non-zero."""
        self.failures += 1
        self.note(message, logging.ERROR)

    def confirm(self, question: str) -> None:
        """Raise unless the user agrees to a deletion."""
        if not (sys.stdin and sys.stdin.isatty()):
            raise StreamnbError(
                "There is no terminal to ask on, so nothing was deleted. Add --yes."
            )
        print(f"{question} This cannot be undone. [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise StreamnbError("Nothing was deleted.")

    def rows(self, rows: Iterable[Iterable[str]]) -> None:
        """Print tab-separated cells."""
        self._write_text("".join(["\t".join(map(visible, row)) + "\n" for row in rows]))

    def table(self, rows: Sequence[Sequence[str]]) -> None:
        """Print a column of names and then columns of numbers, aligned."""
        cells = [[visible(cell) for cell in row] for row in rows]
        first, *others = (max(map(len, column)) for column in zip(*cells, strict=True))
        for name, *numbers in cells:
            self.say("  ".join([name.ljust(first), *map(str.rjust, numbers, others, strict=False)]))

    def section(self, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        """Print one more table, unless it has no rows."""
        if rows := list(rows):
            self.say()
            self.table([header, *rows])

    def objects(self, values: Iterable[Any]) -> None:
        """Print a line of JSON for each value, if JSON was asked for."""
        if self.json:
            self._write(json_lines(values))

    def listing(self, values: Iterable[Any], rows: Iterable[Iterable[str]]) -> None:
        """Print the values as JSON if that was asked for, and else the rows."""
        if self.json:
            self.objects(values)
        else:
            self.rows(rows)

    def verdicts(self, verdicts: Sequence[Verdict], points: Sequence[float] | None = None) -> None:
        if self.json and points:
            pairs = zip(msgspec.to_builtins(verdicts), points, strict=True)
            self.objects(verdict | {"score": score} for verdict, score in pairs)
            return
        if self.json:
            self.objects(verdicts)
            return
        self._write_text(
            "".join(map(_verdict_text, verdicts, points or repeat(None), strict=False))
        )
        for verdict in verdicts:
            if verdict.reason and verdict.outcome != "untrained":
                self.note(f"{verdict.id}: {verdict.reason}")
            elif verdict.reason:
                self.note_once(verdict.reason)

    @contextmanager
    def progress(self, activity: str) -> Iterator[Callable[[int, float | None], None]]:
        """Give a function that takes how many documents are done, and what fraction that is."""
        if not (sys.stderr and sys.stderr.isatty()):
            yield lambda count, fraction: None
            return
        from tqdm import tqdm

        self._bar = bar = tqdm(
            desc=activity, unit=" documents", leave=False, delay=_BAR_DELAY_SECONDS, miniters=0
        )

        def show(count: int, fraction: float | None) -> None:
            # The number of documents is known only at the end, so the total is an estimate.
            if fraction and count:
                bar.total = count / fraction
                bar.bar_format = "{l_bar}{bar}| {n:,} [{elapsed}<{remaining}, {rate_noinv_fmt}]"
            bar.update(count - bar.n)

        try:
            yield show
        finally:
            self._bar = None
            bar.close()

    def _write_text(self, text: str) -> None:
        self._write(text.encode(sys.stdout.encoding if sys.stdout else "utf-8", "backslashreplace"))

    def _write(self, data: bytes) -> None:
        if sys.stdout is None:
            raise OutputClosed
        if self._bar is not None and sys.stdout.isatty():
            self._bar.clear()
        try:
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        except OSError as error:
            # Python flushes once more as it exits, and would complain again.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), sys.stdout.fileno())
            if isinstance(error, BrokenPipeError):
                raise OutputClosed from None
            raise StreamnbError(f"Cannot write the output: {error.strerror}.") from None

    def _to_stderr(self, line: str) -> None:
        if self._bar is not None:
            self._bar.clear()
        if sys.stderr is not None:
            with suppress(OSError):
                print(visible(line), file=sys.stderr, flush=True)

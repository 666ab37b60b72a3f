"""bogofilter in bulk mode: one process for any number of files."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from benchmarks.corpora import Mail
from benchmarks.programs import expect, output_of

_VERDICT_STATUSES = range(3)  # Spam, ham and unsure; 3 is an error.


class Bogofilter:
    """See `MailPeer`."""

    name: ClassVar[str] = "bogofilter"

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._is_empty = True

    @staticmethod
    def version() -> str:
        program, database = output_of("bogofilter", "-V").decode().splitlines()[:2]
        return f"{program.split()[-1]}, on {database.split(':')[1].strip()}"

    def cut_offs(self) -> tuple[float, float]:
        said = output_of("bogofilter", "-C", "-d", self._folder, "-Q").decode()
        found = dict(re.findall(r"(\w+)_cutoff += (\S+)", said))
        return float(found["ham"]), float(found["spam"])

    def learn(self, mails: Sequence[Mail]) -> None:
        for label, flag in (("spam", "-s"), ("ham", "-n")):
            if chosen := [mail for mail in mails if mail.label == label]:
                self._run(flag, chosen, range(1))
                self._is_empty = False

    def scores(self, mails: Sequence[Mail]) -> list[float]:
        if self._is_empty:  # It refuses to run without a word list.
            return [0.5] * len(mails)
        lines = self._run("-TT", mails, _VERDICT_STATUSES).splitlines()
        expect("scores from bogofilter", len(lines), len(mails))
        return [float(line.rpartition(b" ")[2]) for line in lines]

    def _run(self, flag: str, mails: Sequence[Mail], success: range) -> bytes:
        names = b"".join(os.fsencode(mail.path) + b"\n" for mail in mails)
        # -C leaves out the machine's settings files.
        command = ("bogofilter", "-C", "-d", self._folder, flag, "-b")
        return output_of(*command, stdin=names, success=success)

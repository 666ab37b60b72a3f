"""Results, as Markdown for the docs or as JSON."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

Value = str | float | None


@dataclass(frozen=True)
class Table:
    """Rows of figures.

    Attributes:
        columns: Each heading, with the format of its numbers; none for a column of text.
        failed: The figures show a promise broken, so the run must fail.
    """

    title: str
    columns: Mapping[str, str]
    rows: Sequence[Sequence[Value]]
    failed: bool = False

    def markdown(self) -> str:
        formats = self.columns.values()
        lines = [
            _line(self.columns),
            _line("--:" if spec else "---" for spec in formats),
            *(_line(map(_cell, row, formats, strict=True)) for row in self.rows),
        ]
        return f"### {self.title}\n\n{''.join(lines)}"

    def json(self, part: str) -> str:
        rows = [dict(zip(self.columns, row, strict=True)) for row in self.rows]
        return json.dumps({"part": part, "title": self.title, "rows": rows})


def _line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def _cell(value: Value, spec: str) -> str:
    if value is None:
        return "–"
    return value if isinstance(value, str) else format(value, spec)

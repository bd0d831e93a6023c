"""A table with a title and notes, as text for a terminal and as HTML for a notebook."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from sampinf.model.summary import html_table


class Table(NamedTuple):
    """The first `labels` columns hold text and align left. The rest hold numbers and align right."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int
    notes: Sequence[str] = ()
    alerts: Sequence[str] = ()  # shown above the numbers, where they cannot be missed

    def text(self) -> str:
        grid = [[printable(cell) for cell in row] for row in ([self.header, *self.rows] if self.rows else [])]
        widths = [max(map(_width, column)) for column in zip(*grid, strict=True)]
        lines = ["  ".join(self._pad(cell, at, widths[at]) for at, cell in enumerate(row)).rstrip() for row in grid]
        return "\n".join([*map(printable, (self.title, *self.alerts)), *lines, *map(printable, self.notes)])

    def _pad(self, cell: str, column: int, width: int) -> str:
        space = " " * (width - _width(cell))
        return cell + space if column < self.labels else space + cell

    def html(self) -> str:
        return html_table(*self)


def printable(text: str) -> str:
    """The text with line breaks and terminal control codes spelled out."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))


def left_out(total: int, shown: int, things: str) -> list[str]:
    """The note under a table that was cut short."""
    return [f"... and {total - shown:,} more {things}; .to_dataframe() has them all"] if total > shown else []

"""CSV and TSV files, read a few megabytes at a time."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import TextIO

import numpy as np

from sampinf.errors import FormatError
from sampinf.formats.cases.header import HEADER_SEARCH_ROWS, Names
from sampinf.formats.cases.streams import encoding_of, open_text
from sampinf.formats.cases.table import MAX_COLUMNS, Piece, Table, text_frame
from sampinf.formats.files import OversizeFileError, extension

HEAD_CHARACTERS = 2**18
PIECE_CHARACTERS = 2**22
MAX_LINE_CHARACTERS = 2**23


def open_delimited(file: str, names: Names) -> Table:
    encoding = encoding_of(file)
    with open_text(file, encoding) as stream:
        head = stream.read(HEAD_CHARACTERS) + _next_line(stream, file)
    lines = list(islice(io.StringIO(head), HEADER_SEARCH_ROWS))
    separators = "\t,;|" if extension(file) in (".tsv", ".tab") else ",;\t|"
    candidates = [row for separator in separators for row in _first_rows(lines, separator)]
    if not candidates:
        raise FormatError(file, 1, "the file has no header row that names its columns")
    header = max(candidates, key=lambda row: (names.score(row.cells), -row.last_line))
    if len(header.cells) > MAX_COLUMNS:
        raise OversizeFileError(file, header.last_line, f"the table has more than the limit of {MAX_COLUMNS:,} columns")
    columns = header.cells
    while not columns[-1].strip():
        columns.pop()
    return Table(file, columns, _Body(file, encoding, header.separator, header.last_line, len(columns)).pieces)


@dataclass
class _Row:
    cells: list[str]
    separator: str
    last_line: int


def _first_rows(lines: list[str], separator: str) -> Iterator[_Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # under the wrong separator, a long line is one overlong cell
        for cells in reader:
            if any(map(str.strip, cells)):
                yield _Row(cells, separator, reader.line_num)


def _next_line(stream: TextIO, file: str) -> str:
    line = stream.readline(MAX_LINE_CHARACTERS)
    if len(line) == MAX_LINE_CHARACTERS:
        raise OversizeFileError(file, None, f"a line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters")
    return line


@dataclass
class _Body:
    """The rows below the header. Arrow parses a piece in which each line is a full row, and `csv` any other."""

    file: str
    encoding: str
    separator: str
    header_lines: int
    width: int

    def pieces(self) -> Iterator[Piece]:
        with open_text(self.file, self.encoding) as stream:
            rest = iter(lambda: _next_line(stream, self.file), "")
            done = len(list(islice(rest, self.header_lines)))
            while text := stream.read(PIECE_CHARACTERS):
                text += next(rest, "")
                data = text.encode()
                count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n"))) + (not text.endswith("\n"))
                spaced = '"' in text and f'{self.separator} "' in text  # Arrow takes a quote after a space literally
                piece = None if spaced else self._regular(text, data, done, count)
                if piece is None:
                    piece, count = self._irregular(chain(io.StringIO(text), rest), done, count, spaced)
                done += count
                yield piece

    def _regular(self, text: str, data: bytes, done: int, count: int) -> Piece | None:
        import pyarrow as pa
        from pyarrow import csv as arrow

        columns = list(map(str, range(self.width)))
        try:
            table = arrow.read_csv(
                pa.BufferReader(data),
                arrow.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=columns),
                arrow.ParseOptions(delimiter=self.separator),
                arrow.ConvertOptions(column_types=dict.fromkeys(columns, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        last_line = text[text.rfind("\n", 0, -1) + 1 :]
        if table.num_rows != count or last_line.count('"') % 2 or "\n" in table.columns[-1][-1].as_py():
            return None  # a blank line, a cell of several lines, or a quote that is still open
        return Piece(text_frame(table.columns), np.arange(done + 1, done + count + 1))

    def _irregular(self, lines: Iterable[str], done: int, count: int, spaced: bool) -> tuple[Piece, int]:
        """The rows that start in the next `count` lines, and the number of lines that they take."""
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=spaced, strict=True)
        rows, starts = [], []
        while reader.line_num < count:
            line = done + reader.line_num + 1
            try:
                cells = next(reader)
            except csv.Error as error:
                raise FormatError(self.file, line, f"a quote is not closed, or a cell is too long ({error})") from None
            if len(cells) >= self.width and not any(map(str.strip, cells[self.width :])):
                rows.append(cells[: self.width])
                starts.append(line)
            elif any(map(str.strip, cells)):
                raise FormatError(self.file, line, self._misfit(len(cells)))
        columns = list(zip(*rows, strict=True)) or [()] * self.width
        return Piece(text_frame(columns), np.array(starts, np.int64)), reader.line_num

    def _misfit(self, cells: int) -> str:
        short = "leave an unobserved cell empty, but keep its separator"
        long = f"name every column, and put a cell that holds {self.separator!r} in double quotes"
        return f"the header has {self.width} columns, but this row has {cells}; {short if cells < self.width else long}"

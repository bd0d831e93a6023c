"""Excel workbooks, read a piece at a time."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Any
from zipfile import ZipFile

import numpy as np

from sampinf.errors import FormatError, SampinfError
from sampinf.formats.cases.header import HEADER_SEARCH_ROWS, Names, Score
from sampinf.formats.cases.table import Piece, Table, text_frame
from sampinf.formats.files import OversizeFileError, open_bytes
from sampinf.model.labels import quoted

PIECE_CELLS = 2**19
MAX_UNPACKED_BYTES = 2**32
MAX_ROWS = 2**20  # Excel's own limit


def open_workbook(file: str, names: Names) -> Table:
    """The one sheet whose header fits best."""
    headers: dict[str, tuple[Score, int, list[str]]] = {}
    with _workbook(file) as book:
        for sheet in book.worksheets:
            rows = enumerate(islice(map(_texts, _cells(sheet, values_only=True)), HEADER_SEARCH_ROWS), 1)
            if scored := [(names.score(cells), line, cells) for line, cells in rows if cells]:
                headers[sheet.title] = max(scored, key=lambda header: header[0])
    if not headers:
        raise FormatError(file, None, "the workbook has no header row that names its columns")
    title = max(headers, key=lambda title: headers[title][0])
    score, line, columns = headers[title]
    rivals = [other for other, header in headers.items() if header[0][:2] == score[:2]]
    if len(rivals) > 1 and score[1]:
        raise FormatError(file, None, f"the sheets {quoted(rivals)} all hold cases; save the one you want on its own")
    return Table(file, columns, partial(_pieces, file, title, line, len(columns)))


def _pieces(file: str, title: str, done: int, width: int) -> Iterator[Piece]:
    with _workbook(file) as computed, _workbook(file, formulas=True) as typed:
        source = islice(map(_texts, _values(typed[title], computed[title])), done, MAX_ROWS)
        while rows := list(islice(source, PIECE_CELLS // width)):
            # Cells to the right of the last named column are notes in the margin.
            columns = [[row[at] if at < len(row) else "" for row in rows] for at in range(width)]
            yield Piece(text_frame(columns), np.arange(done + 1, done + len(rows) + 1))
            done += len(rows)


@contextmanager
def _workbook(file: str, formulas: bool = False) -> Iterator[Any]:
    from openpyxl import load_workbook

    with open_bytes(file) as stream:
        try:
            if sum(part.file_size for part in ZipFile(stream).infolist()) > MAX_UNPACKED_BYTES:
                raise OversizeFileError(file, None, f"it unpacks to over the limit of {MAX_UNPACKED_BYTES >> 30} GB")
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles that it would not save
                book = load_workbook(stream, read_only=True, data_only=not formulas, keep_links=False)
            with closing(book):
                yield book
        except SampinfError:
            raise
        except Exception as error:  # openpyxl passes on whatever a damaged part happens to cause
            raise FormatError(file, None, f"this is not a readable .xlsx workbook: {error}") from None


def _cells(sheet: Any, values_only: bool = False) -> Iterator[Any]:
    sheet.reset_dimensions()  # some programs declare a smaller sheet than they write
    return iter(sheet.iter_rows(values_only=values_only))


def _values(typed: Any, computed: Any) -> Iterator[list[object]]:
    """Each row's values. A formula that no spreadsheet has computed stays as it was typed, and is not taken for a gap.

    `computed` is the same sheet with the formulas' results, and is read only as far as there are formulas.
    """
    results = enumerate(_cells(computed))
    for number, row in enumerate(_cells(typed)):
        if any(cell.data_type == "f" for cell in row):
            pairs = zip(row, next(cells for at, cells in results if at == number), strict=True)
            row = [cell if result.value is None and result.data_type == "n" else result for cell, result in pairs]
        yield [cell.value for cell in row]


def _texts(values: Iterable[object]) -> list[str]:
    """A row as text, without its trailing empty cells."""
    cells = list(map(_text, values))
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)

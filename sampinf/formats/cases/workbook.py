"""Excel workbooks, read a piece at a time."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from functools import partial
from itertools import islice
from typing import Any
from zipfile import ZipFile

import numpy as np

from sampinf.errors import FormatError, SampinfError
from sampinf.formats.cases.header import HEADER_SEARCH_ROWS, Names, Score
from sampinf.formats.cases.streams import open_bytes
from sampinf.formats.cases.table import Piece, Table, text_frame
from sampinf.formats.files import OversizeFileError
from sampinf.model.labels import quoted

PIECE_CELLS = 2**19
MAX_UNPACKED_BYTES = 2**32
MAX_ROWS = 2**20  # Excel's own limit


def open_workbook(file: str, names: Names) -> Table:
    """The one sheet whose header fits best."""
    headers: dict[str, tuple[Score, int, list[str]]] = {}
    with _workbook(file) as book:
        for sheet in book.worksheets:
            rows = enumerate(islice(_rows(sheet), HEADER_SEARCH_ROWS), 1)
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
    with _workbook(file) as book:
        source = islice(_rows(book[title]), done, MAX_ROWS)
        while rows := list(islice(source, PIECE_CELLS // width)):
            # Cells to the right of the last named column are notes in the margin.
            columns = [[row[at] if at < len(row) else "" for row in rows] for at in range(width)]
            yield Piece(text_frame(columns), np.arange(done + 1, done + len(rows) + 1))
            done += len(rows)


@contextmanager
def _workbook(file: str) -> Iterator[Any]:
    from openpyxl import load_workbook

    with open_bytes(file) as stream:
        try:
            if sum(part.file_size for part in ZipFile(stream).infolist()) > MAX_UNPACKED_BYTES:
                raise OversizeFileError(file, None, f"it unpacks to over the limit of {MAX_UNPACKED_BYTES >> 30} GB")
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # about styles that it would not save
                book = load_workbook(stream, read_only=True, data_only=True, keep_links=False)
            with closing(book):
                yield book
        except SampinfError:
            raise
        except Exception as error:  # openpyxl passes on whatever a damaged part happens to cause
            raise FormatError(file, None, f"this is not a readable .xlsx workbook: {error}") from None


def _rows(sheet: Any) -> Iterator[list[str]]:
    """Each row as text, without its trailing empty cells."""
    sheet.reset_dimensions()  # some programs declare a smaller sheet than they write
    for values in sheet.iter_rows(values_only=True):
        cells = list(map(_text, values))
        while cells and not cells[-1].strip():
            cells.pop()
        yield cells


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)

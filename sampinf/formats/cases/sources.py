"""Open whatever the caller gave as a table."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from sampinf.errors import EvidenceError, FormatError, OptionError
from sampinf.formats.cases.delimited import open_delimited
from sampinf.formats.cases.header import Names
from sampinf.formats.cases.table import Piece, Table
from sampinf.formats.cases.workbook import open_workbook
from sampinf.formats.files import extension, file_name, open_bytes
from sampinf.model.labels import shown

if TYPE_CHECKING:
    import pandas as pd

PARQUET_PIECE_CELLS = 2**21


def open_table(source: Any, names: Names) -> Table:
    if not isinstance(source, str | os.PathLike):
        frame = _as_frame(source)
        return Table(None, list(frame.columns), lambda: iter([Piece(frame)]))
    file, kind = file_name(source), extension(source)
    if os.path.exists(file) and not os.path.isfile(file):
        raise FormatError(file, None, "cases must be in an ordinary file, not a folder or a pipe")
    if kind in (".xls", ".xlsb", ".ods", ".numbers", ".json", ".zip"):
        raise FormatError(file, None, f"cases cannot be read from a {kind} file; save them as CSV, xlsx or Parquet")
    if kind in (".xlsx", ".xlsm"):
        return open_workbook(file, names)
    if kind in (".parquet", ".pq"):
        with _parquet(file) as parquet:
            return Table(file, parquet.schema_arrow.names, partial(_parquet_pieces, file))
    return open_delimited(file, names)


def _as_frame(source: Any) -> "pd.DataFrame":
    import pandas as pd

    if isinstance(source, pd.DataFrame):
        return source
    if hasattr(source, "to_pandas"):  # Arrow and Polars
        return source.to_pandas()
    is_records = isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source)
    is_columns = isinstance(source, Mapping) and all(map(pd.api.types.is_list_like, source.values()))
    if not (is_records or is_columns):
        raise OptionError(f"cases must be a DataFrame, a list of dicts or the path of a file, not {shown(source)}")
    try:
        return pd.DataFrame([dict(row) for row in source] if is_records else dict(source), dtype=object)
    except (TypeError, ValueError):
        raise EvidenceError("cases given as a dict need a list of cells for each name, all of one length") from None


@contextmanager
def _parquet(file: str) -> Iterator[Any]:
    from pyarrow import ArrowException
    from pyarrow.parquet import ParquetFile

    with open_bytes(file) as stream:
        try:
            yield ParquetFile(stream, pre_buffer=False, buffer_size=2**16)
        except ArrowException as error:
            raise FormatError(file, None, f"this is not a readable Parquet file: {error}") from None


def _parquet_pieces(file: str) -> Iterator[Piece]:
    import pandas as pd
    import pyarrow as pa

    def column_type(kind: Any) -> Any:
        return None if pa.types.is_dictionary(kind) else pd.ArrowDtype(kind)  # integers with gaps stay integers

    with _parquet(file) as parquet:
        rows = max(1, PARQUET_PIECE_CELLS // max(1, len(parquet.schema_arrow)))
        for batch in parquet.iter_batches(rows, use_threads=False):
            yield Piece(batch.to_pandas(ignore_metadata=True, types_mapper=column_type, use_threads=False))

"""What every source of cases provides: column names, and rows a piece at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from sampinf.model.indexed import Ints

if TYPE_CHECKING:
    import pandas as pd

MAX_COLUMNS = 200_000


class Piece(NamedTuple):
    rows: "pd.DataFrame"
    lines: Ints | None = None  # where each row starts, in a file that has lines


class Table(NamedTuple):
    file: str | None  # None for data in memory
    columns: Sequence[Any]
    pieces: Callable[[], Iterator[Piece]]  # reads from the start, each time that it is called


def text_frame(columns: Sequence[Any]) -> "pd.DataFrame":
    """Columns of text, as Arrow arrays or sequences, in a frame that keeps them compact."""
    import pandas as pd
    import pyarrow as pa

    arrays = [column if isinstance(column, pa.ChunkedArray) else pa.array(column, pa.string()) for column in columns]
    return pd.DataFrame(dict(enumerate(map(pd.arrays.ArrowExtensionArray, arrays))), copy=False)

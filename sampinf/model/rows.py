"""Checking that rows are distributions. All of a network's tables go at once, since most are small."""

from collections.abc import Callable, Sequence

import numpy as np

from sampinf.errors import ModelError
from sampinf.model.indexed import Floats, Ints, starts
from sampinf.model.tables import entry_fault, read_only

ROUNDING = 0.02  # a row whose sum is this near to 1 is rescaled
EXACT = 1e-12  # and one this near is left alone, so that saving and loading change no bit


class Rows:
    """The rows of some tables, which lie along each table's last axis, copied end to end."""

    def __init__(self, tables: Sequence[Floats]) -> None:
        self._shapes = [table.shape for table in tables]
        self._values = np.concatenate([np.empty(0), *tables], axis=None)
        sizes = np.array([table.size for table in tables], np.int64)
        widths = np.array([shape[-1] for shape in self._shapes], np.int64)
        self._table_start, self._first_row = starts(sizes), starts(sizes // widths)
        self._widths: Ints = widths.repeat(sizes // widths)
        self._row_start = starts(self._widths)[:-1]
        with np.errstate(over="ignore", invalid="ignore"):
            self.sums: Floats = np.add.reduceat(self._values, self._row_start)

    def check(self, refusal: Callable[[int, int, str], ModelError], rounding: float = ROUNDING) -> "Rows":
        """Raises `refusal(table, row, fault)` for the first row that is not a distribution, give or take rounding."""
        good = (abs(self.sums - 1) <= rounding + EXACT) & (self.sums > 0) & (self.sums < np.inf)
        if not self._values.min(initial=0) >= 0:
            good &= np.minimum.reduceat(self._values, self._row_start) >= 0
        if good.all():
            return self
        row = int(good.argmin())
        table = int(self._first_row.searchsorted(row, "right")) - 1
        fault = entry_fault(self._values[self._row_start[row] :][: self._widths[row]])
        total = "is all zero" if self.sums[row] == 0 else f"sums to {self.sums[row]:.6g}, not 1"
        raise refusal(table, row - int(self._first_row[table]), fault or total)

    def normalized(self) -> list[Floats]:
        """The tables, read-only, with every row summing to 1."""
        values, off = self._values, abs(self.sums - 1) > EXACT
        values = read_only(values / np.where(off, self.sums, 1).repeat(self._widths) if off.any() else values)
        edges = self._table_start.tolist()
        return [values[a:b].reshape(shape) for a, b, shape in zip(edges, edges[1:], self._shapes, strict=False)]

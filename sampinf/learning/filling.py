"""Half of a Gibbs sweep: fill the gaps of every case given the tables, and count the entries that depend on them.

A case's gaps are drawn together and exactly where that is cheap, and otherwise a block of variables at a time.
"""

import numpy as np

from sampinf.errors import EvidenceError, OptionError, TooLargeError
from sampinf.estimates.call import Call
from sampinf.exact.rows import Rows
from sampinf.learning.completions import Completions, completion_counts
from sampinf.learning.data import Data
from sampinf.learning.expectation import SLOW_ROW, plan_rows, too_wide
from sampinf.model.indexed import Codes, Floats, Ints
from sampinf.problem.partition import partition
from sampinf.samplers.imputation import impute

_BLOCK_TABLE = 256  # entries
_CELL_COST, _BLOCK_COST = 4.0, 1e5  # nanoseconds
_CELL_BYTES, _COMPLETION_BYTES, _CHAINS_BYTES = 4, 48, 40  # for each variable of a case
_MOST_COUNT = 2**53


class Filling:
    def __init__(self, call: Call, data: Data, alphas: Floats) -> None:
        self.skeleton, cap = data.skeleton, call.options.max_table
        for weight in data.weights[(data.weights % 1 > 0) | (data.weights > _MOST_COUNT)][:1]:
            raise EvidenceError(
                f"a row with gaps has the count {weight:g}, but each case's gaps are filled apart, so the posterior "
                'needs whole counts below 9e15. The estimates "mode" and "mle" take any'
            )
        ways = completion_counts(data)
        ways[ways > (cap or np.inf)] = 0
        self.rows = plan_rows(self.skeleton, data.cells[:, ways == 0])
        too_large = self.rows.cost > SLOW_ROW or self.rows.memory > call.memory / 2
        blocked = bool((ways == 0).any()) and (too_large or self.rows.layout.sizes().max() > (cap or np.inf))
        self.blocks = self._blocks(cap or _BLOCK_TABLE) if blocked else []
        if blocked and not alphas.all():
            if too_large:
                raise too_wide(call, self.rows.memory, "keeping the gaps clear of the prior's zeros")
            raise OptionError("a prior with zeros needs each case's gaps drawn together: leave out max_table")
        cases = data.weights[ways == 0]
        needed = len(data.cells) * (
            cases.sum() * (_CELL_BYTES + _CHAINS_BYTES * blocked) + ways.sum() * _COMPLETION_BYTES
        )
        if needed > call.memory / 2:
            raise TooLargeError(
                f"filling the gaps of {data.weights.sum():,.0f} cases needs about {2 * needed / 2**20:,.3g} MB, "
                f"but memory_mb is {call.options.memory_mb:g}"
            )
        each = np.flatnonzero(ways == 0).repeat(cases.astype(np.int64))
        self.cells, self._unsure = data.cells.take(each, axis=1), data.unsure.take(each, axis=1)
        self._completions = Completions(data, ways) if ways.any() else None
        plans = self.blocks or [self.rows]
        self.cost = len(each) * sum(rows.cost + _CELL_COST * len(data.cells) for rows in plans)  # of one chain
        self.cost += self._completions.cost if self._completions else 0
        self.cost += _BLOCK_COST * len(self.blocks)
        self.memory = max(rows.memory for rows in plans)  # of one thread
        self._chain_of = np.zeros(len(each), np.int64)

    def _blocks(self, cap: int) -> list[Rows]:
        factors, everything = self.skeleton.factors, np.arange(len(self.skeleton.cards))
        order, edges = partition(*factors[:3], np.ones(len(everything)), np.flatnonzero(self.rows.free), float(cap))
        return [Rows(factors, everything, np.isin(everything, block)) for block in np.split(order, edges[1:-1])]

    def widen(self, chains: int) -> None:
        """Fill for several chains in each call, side by side."""
        self._chain_of = np.arange(chains).repeat(self.cells.shape[1])
        self.cells, self._unsure = np.tile(self.cells, chains), np.tile(self._unsure, chains)
        self.rows = plan_rows(self.skeleton, self.cells, chains)

    def start(self, rng: np.random.Generator) -> Codes:
        """What a chain must remember of the gaps between sweeps: nothing, unless they are drawn in blocks."""
        cells = self.cells[:, : None if self.blocks else 0]
        return np.where(cells < 0, rng.integers(0, self.skeleton.cards[:, None], cells.shape), cells).astype(
            cells.dtype
        )

    def draw(self, log_tables: Floats, filled: Codes, rng: np.random.Generator) -> Floats:
        """The counts [chain, entry] of a fresh filling. `filled` is from `start`, and is kept up to date."""
        counts, step = np.zeros(log_tables.size + 1), min(rows.job_rows for rows in self.blocks or [self.rows])
        for start in range(0, self.cells.shape[1], step):
            part = slice(start, start + step)
            codes = self._fill(log_tables, self.cells[:, part], filled[:, part], self._chain_of[part], rng)
            places = self.skeleton.places(codes) + (self._chain_of[part] * self.skeleton.size + 1)
            places *= self._unsure[:, part]  # the others go to the first count, which is dropped
            counts += np.bincount(places.ravel(), minlength=len(counts))
        by_chain = counts[1:].reshape(log_tables.shape)
        return by_chain + self._completions.draw(log_tables, rng) if self._completions else by_chain

    def _fill(self, log_tables: Floats, cells: Codes, filled: Codes, chains: Ints, rng: np.random.Generator) -> Codes:
        if not self.blocks:
            return impute(self.rows, self.rows.values(log_tables), cells, int(rng.integers(2**63)), chains)
        for rows in self.blocks:
            filled[rows.free] = cells[rows.free]
            filled[rows.free] = impute(rows, rows.values(log_tables), filled, int(rng.integers(2**63)))[rows.free]
        return filled

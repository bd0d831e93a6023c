"""Simulated annealing of a population in lanes, by exact block moves, from draws of a mini-bucket proposal.

A short pilot measures the mean score at each temperature. The schedule then takes steps of equal thermodynamic length
(Salamon et al. 1988), so it lingers where the model freezes, whatever the scale of its tables.
"""

from collections.abc import Callable

import numpy as np

from sampinf.exact.elimination import Elimination
from sampinf.exact.maximum import spans
from sampinf.exact.ranking import BestFirst, Shortlist
from sampinf.model.indexed import Codes, Factors, Floats
from sampinf.problem.streams import Stream
from sampinf.samplers.blocks import Blocks
from sampinf.samplers.landscape import Landscape
from sampinf.samplers.particles import propose

_DIVISIONS = 4
_PILOT_LANES, _PILOT_STEPS = 8, 24
_STRETCH = 2e7  # of work between returns to Python
_CANDIDATES = 4  # particles for each start


class Starts:
    """Where chains begin: at the mode of the mini-bucket proposal, or dispersed.

    With zeros in the tables, dispersed starts are its draws, resampled past dead ends. Otherwise any will do.
    """

    def __init__(self, relaxed: Elimination) -> None:
        self._cards = relaxed.factors.cards
        everything = np.ones(len(self._cards), np.bool_)
        self.mode, _ = next(BestFirst(relaxed, everything).dives(Shortlist(1, everything)))
        self._relaxed = relaxed if np.isneginf(relaxed.factors.values).any() else None

    def draw(self, lanes: int, stream: Stream) -> Codes:
        """As [variable, lane]. They are feasible unless every particle died."""
        if relaxed := self._relaxed:
            codes, weights = np.zeros((len(self._cards), lanes * _CANDIDATES), np.uint16), np.ones(lanes * _CANDIDATES)
            plan = (*relaxed.layout, relaxed.values, relaxed.layout.heads())
            if propose(*plan, 0.5, True, stream.key, codes, weights)[0] > -np.inf:
                return np.ascontiguousarray(codes[:, ::_CANDIDATES])
        rng = np.random.default_rng(stream.key % 2**64)
        codes = rng.integers(2**16, size=(len(self._cards), lanes), dtype=np.uint16)
        codes %= self._cards.astype(np.uint32)[:, None]
        codes[:, ::4] = self.mode[:, None]
        return codes


def softened(factors: Factors) -> Factors:
    """Zeros become penalties, which chains can cross."""
    values, sizes = factors.values, np.diff(factors.table_start)
    penalty = max(2 * spans(factors).max(), 1)
    lowest = np.maximum.reduceat(values, factors.table_start[:-1]) - penalty
    return factors._replace(values=np.maximum(values, lowest.repeat(sizes)))


class Annealer:
    """Anneals the joint score of `landscape`. Blocks have buckets of at most `cap` entries."""

    def __init__(
        self, landscape: Landscape, starts: Starts, cap: float, stream: Stream, stop: Callable[[], bool]
    ) -> None:
        self._landscape, self._starts = landscape, starts
        factors = landscape.factors
        self._blocks = Blocks(
            factors, factors.table_start[:-1].copy(), factors.values, landscape.variables, cap, _DIVISIONS
        )
        self.cost = self._blocks.cost  # of one sweep of one lane
        self._temperatures, self._lengths = self._pilot(stream, stop)

    def _pilot(self, stream: Stream, stop: Callable[[], bool]) -> tuple[Floats, Floats]:
        """Falling temperatures, and the share of the whole length at which each lies."""
        scales = spans(self._landscape.factors)
        degree = len(self._landscape.factors.scopes) / len(self._landscape.maxed)
        hottest, coldest = np.quantile(scales, 0.95) * np.sqrt(max(degree, 1)), np.quantile(scales, 0.1) / 50
        temperatures = np.geomspace(hottest, max(coldest, hottest * 1e-12), _PILOT_STEPS)
        codes, scores = self._starts.draw(_PILOT_LANES, stream), []
        for step, temperature in enumerate(temperatures):
            if stop():
                break
            self._blocks.sweep(codes, stream.branch(step).key, np.full(1 if step else 2, temperature))
            scores.append([self._landscape.score(lane) for lane in codes.T.copy()])
        with np.errstate(invalid="ignore"):
            gains = np.nan_to_num(np.diff(scores, axis=0), posinf=0, neginf=0).mean(axis=1) if scores[1:] else 0
        gains = gains if len(scores) == _PILOT_STEPS else 0
        steps = np.sqrt(np.maximum(gains, 0) * np.diff(1 / temperatures))
        lengths = np.append(0, np.cumsum(steps + 0.012 * (steps.sum() or 1)))
        return temperatures, lengths / lengths[-1]

    def run(self, lanes: int, sweeps: int, heat: float, stream: Stream, stop: Callable[[], bool]) -> tuple[Codes, int]:
        """Anneal over the last `heat` of the schedule. Returns codes [lane, variable] and the sweeps made.

        The last sweep is at temperature 0, also when `stop` cuts the run short.
        """
        shares = np.linspace(1 - heat, 0.95, sweeps - 1)
        schedule = np.exp(np.interp(shares, self._lengths, np.log(self._temperatures)))
        codes, stretch, done = self._starts.draw(lanes, stream), max(int(_STRETCH / self.cost / lanes), 1), 0
        while done < len(schedule) and not stop():
            self._blocks.sweep(codes, stream.branch(done).key, schedule[done : done + stretch])
            done = min(done + stretch, len(schedule))
        self._blocks.sweep(codes, stream.branch(done).key, np.zeros(1))
        return codes.T.copy(), done + 1

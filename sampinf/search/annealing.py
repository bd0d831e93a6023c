"""Simulated annealing (Kirkpatrick, Gelatt and Vecchi 1983) of a population of chains, by blocks or by other moves.

At temperature T a sweep samples p(x) ~ exp(score(x) / T). A short pilot run measures the mean score E at each T. The
schedule then takes steps of equal thermodynamic length, sqrt(dE d(1/T)) (Salamon et al. 1988). So it cools slowly where
the score changes fast, whatever the scale of the tables.
"""

import copy
from typing import Self

import numpy as np

from sampinf.exact.elimination import Elimination
from sampinf.kernels.simd import LANES
from sampinf.kernels.streams import Stream
from sampinf.model.indexed import Codes, Factors, Floats
from sampinf.planning import costs
from sampinf.problem.reduction import Problem
from sampinf.runtime.deadline import Deadline
from sampinf.samplers.importance.backward_sampling import propose
from sampinf.samplers.moves.mixture import Moves
from sampinf.samplers.moves.model import MoveModel
from sampinf.samplers.moves.tables import Temperature
from sampinf.search.best_first import BestFirst
from sampinf.search.incumbents import Incumbents
from sampinf.search.large_neighbourhood_search import grow
from sampinf.search.max_elimination import spans
from sampinf.search.objective import Objective

_DIVISIONS = 4
_PILOT_LANES, _PILOT_STEPS = 16, 24
_PILOT_AXES, _PILOT_AXES_A_SECOND = 5000, 10_000  # of the tables in the part of the model that it runs on
_LEAST_STEP = 0.012  # of the whole length, so that weak tables are annealed beside strong ones
_LAST_SHARE = 0.95  # of the length, after which nothing moves
_TIME_SHARE = 0.6
_BATCH_WORK = 2e7  # between returns to Python
_SHARED_SWEEPS = 4
_CANDIDATES = 4  # particles for each start


class Starts:
    """Where chains begin: at the mode of the mini-bucket proposal, or dispersed.

    With no zeros in the tables, any dispersed start will do. With zeros they are its draws, resampled past dead ends,
    unless it is exact: then its mode is sure to be feasible. If they all die, chains start from any known `solutions`.
    """

    def __init__(self, factors: Factors, relaxed: Elimination | None) -> None:
        self._cards, self._mode = factors.cards, None
        self.solutions = np.zeros((len(self._cards), 0), np.uint16)
        if relaxed:
            everything = np.ones(len(self._cards), np.bool_)
            self._mode, _ = next(BestFirst(relaxed, everything).dives(Incumbents(1, everything)))
        self._has_zeros = np.isneginf(factors.values).any()
        self._relaxed = relaxed if relaxed and relaxed.layout.is_split and self._has_zeros else None

    def draw(self, lanes: int, stream: Stream) -> Codes:
        """As [variable, lane]. They are feasible unless every particle died."""
        if relaxed := self._relaxed:
            codes, weights = np.zeros((len(self._cards), lanes * _CANDIDATES), np.uint16), np.ones(lanes * _CANDIDATES)
            plan = (relaxed.layout, relaxed.values, relaxed.layout.heads())
            if propose(*plan, 0.5, True, stream.key, codes, weights)[0] > -np.inf:
                return np.ascontiguousarray(codes[:, ::_CANDIDATES])
        if self.solutions.size:
            return self.solutions.take(stream.generator().integers(self.solutions.shape[1], size=lanes), axis=1)
        codes = stream.generator().integers(2**16, size=(len(self._cards), lanes), dtype=np.uint16)
        codes %= self._cards.astype(np.uint32)[:, None]
        if self._mode is not None:
            codes[:, :: 1 if self._has_zeros and not self._relaxed else 4] = self._mode[:, None]
        return codes


def _penalty(factors: Factors) -> float:
    return max(2 * spans(factors).max(), 1)


def softened(factors: Factors) -> Factors:
    """Zeros become penalties, which chains can cross."""
    values, sizes = factors.values, np.diff(factors.table_start)
    lowest = np.maximum.reduceat(values, factors.table_start[:-1]) - _penalty(factors)
    return factors._replace(values=np.maximum(values, lowest.repeat(sizes)))


def _pilot(
    objective: Objective, starts: Starts, cap: float, stream: Stream, deadline: Deadline
) -> tuple[Floats, Floats]:
    """Falling temperatures, and the share of the whole length at which each lies. A large model runs only in part."""
    factors, rng = objective.factors, stream.generator()
    scales, degree = spans(factors), max(len(factors.scopes) / len(factors.cards), 1)
    hottest, coldest = np.quantile(scales, 0.95) * np.sqrt(degree), np.quantile(scales, 0.1) / 50
    temperatures = np.geomspace(hottest, max(coldest, hottest * 1e-12), _PILOT_STEPS)
    size = int(np.clip(min(_PILOT_AXES, _PILOT_AXES_A_SECOND * deadline.left) / degree, 16, len(factors.cards)))
    part = grow(objective, rng.permutation(objective.variables), np.ones_like(objective.maxed), size, rng)
    blocks, chosen = objective.blocks(part, cap, 2), objective.touching(part)
    codes, scores = starts.draw(_PILOT_LANES, stream), np.zeros((_PILOT_STEPS, _PILOT_LANES))
    for step, temperature in enumerate(temperatures):
        if deadline():
            return temperatures, np.linspace(0, 1, _PILOT_STEPS)
        blocks.sweep(codes, stream.branch(step).key, np.full(1 if step else 2, temperature))
        scores[step] = [objective.score(lane, chosen) for lane in codes.T.copy()]
    with np.errstate(invalid="ignore"):
        gains = np.nan_to_num(np.diff(scores, axis=0), posinf=0, neginf=0).mean(axis=1)
    steps = np.sqrt(np.maximum(gains, 0) * np.diff(1 / temperatures))
    lengths = np.append(0, np.cumsum(steps + _LEAST_STEP * (steps.sum() or 1)))
    return temperatures, lengths / lengths[-1]


class BlockSweeps:
    """Blocks have buckets of at most `cap` entries."""

    def __init__(self, objective: Objective, cap: float, deadline: Deadline) -> None:
        divisions = _DIVISIONS if 3 * objective.setup_cost < 1e9 * deadline.left else 1
        self._blocks = objective.blocks(objective.variables, cap, divisions)

    def cost(self, lanes: int) -> float:
        """Of one sweep."""
        return self._blocks.cost * (lanes + costs.SWEEP_IDLE_LANES)

    def sweep(self, codes: Codes, stream: Stream, temperatures: Floats) -> None:
        self._blocks.sweep(codes, stream.key, temperatures)


class MoveSweeps:
    """The moves that the samplers use. They take smaller steps than blocks, but many more of them in the same time."""

    def __init__(self, objective: Objective) -> None:
        factors, kept = objective.factors, np.ones(objective.state_start[-1], np.bool_)
        problem = Problem(factors, 0.0, 0, objective.variables, objective.state_start, kept)
        self._model, self._penalty = MoveModel(problem, problem, (), objective.variables[:0]), _penalty(factors)
        self._moves = Moves(self._model)

    def cost(self, lanes: int) -> float:
        return self._moves.cost * LANES + costs.MOVE_CALL

    def sweep(self, codes: Codes, stream: Stream, temperatures: Floats) -> None:
        """At most one tile of chains. A few sweeps in a row share a temperature."""
        population, source, lanes = self._model.population(LANES), self._model.problem.source, codes.shape[1]
        population[0, :, :lanes] = codes[source]
        for first in range(0, len(temperatures), _SHARED_SWEEPS):
            inverse = 1 / temperatures[first]
            moves = self._moves.at(Temperature(inverse, inverse, inverse * self._penalty), 0)
            for number in range(first, min(first + _SHARED_SWEEPS, len(temperatures))):
                moves.sweep(population, stream, number)
        codes[source] = population[0, :, :lanes]


class Annealer:
    """Anneals the joint score of `objective` by blocks with buckets of at most `cap` entries, or by other sweeps."""

    def __init__(self, objective: Objective, starts: Starts, cap: float, stream: Stream, deadline: Deadline) -> None:
        self._temperatures, self._lengths = _pilot(objective, starts, cap, stream, deadline)
        self._starts, self._blocks = starts, BlockSweeps(objective, cap, deadline)
        self._sweeps: BlockSweeps | MoveSweeps = self._blocks

    def by(self, sweeps: MoveSweeps) -> Self:
        other = copy.copy(self)
        other._sweeps = sweeps
        return other

    def cost(self, lanes: int) -> float:
        """Of one sweep."""
        return self._sweeps.cost(lanes)

    def run(self, lanes: int, sweeps: int, share: float, stream: Stream, deadline: Deadline) -> tuple[Codes, int]:
        """Anneal over the last `share` of the schedule, and quench. Returns codes [lane, variable] and the sweeps made.

        Sweeps are skipped, evenly, if they would take more than most of the time that is left.
        """
        shares = np.linspace(1 - share, _LAST_SHARE, sweeps - 1)
        schedule = np.exp(np.interp(shares, self._lengths, np.log(self._temperatures)))
        codes, batch = self._starts.draw(lanes, stream), max(int(_BATCH_WORK / self.cost(lanes)), 1)
        at, done, seconds = 0, 1, deadline.left
        while at < len(schedule) and not deadline():
            self._sweeps.sweep(codes, stream.branch(at), temperatures := schedule[at : at + batch])
            at, done = at + batch, done + len(temperatures)
            if seconds < np.inf:
                at = max(at, int(sweeps * (1 - max(deadline.left, 0) / seconds) / _TIME_SHARE))
        self._blocks.sweep(codes, stream.branch("quench"), np.zeros(1))
        return codes.T.copy(), done

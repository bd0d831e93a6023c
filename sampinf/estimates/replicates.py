"""Stepping a sampler's replicates, wherever the workers are, and pooling them in order."""

from collections.abc import Generator, Sequence
from contextlib import closing
from typing import Any, NamedTuple

from sampinf.estimates.batches import Batch, Sampler
from sampinf.estimates.pool import Pool
from sampinf.estimates.statistics import Statistic
from sampinf.estimates.workers import Workers

_STEP_WORK = 2e8  # so that Ctrl-C and the deadline are seen in time
_WHOLE_DRAWS = 2**16  # in a step whose every draw is copied out


class Keeper:
    """Says which draws are kept whole, and trims them beside the sampler."""

    most_step = 2**62

    def count(self, done: int, size: int) -> int:
        """How many to keep of a step of `size`, after `done` draws of that replicate."""
        raise NotImplementedError

    def trim(self, batch: Batch, kept: int, key: int) -> Batch:
        """`key` is for any random choice."""
        raise NotImplementedError


class _Plan(NamedTuple):
    sampler: Sampler
    statistic: Statistic
    keeper: Keeper


def _advance(plan: _Plan, state: Any, done: int, size: int) -> tuple[Any, Batch]:
    sampler, statistic, keeper = plan
    kept = keeper.count(done, size)
    state, batch = sampler.step(state, size, size if statistic.needs_every_draw else kept)
    return state, keeper.trim(statistic.digest(batch, size), kept, getattr(state, "stream", state).branch("trim").key)


class Replicates:
    def __init__(
        self, sampler: Sampler, statistic: Statistic, keeper: Keeper, states: Sequence[Any], workers: Workers
    ) -> None:
        self.sampler, self.statistic, self.states, self.pool = sampler, statistic, list(states), Pool(sampler)
        self._plan, self._workers, self.done = _Plan(sampler, statistic, keeper), workers, [0] * len(states)
        most = min(sampler.most_step, keeper.most_step, _WHOLE_DRAWS if statistic.needs_every_draw else 2**62)
        self._largest = max(min(most, int(_STEP_WORK / sampler.cost)), sampler.least_step)

    def advance(self, draws: int) -> Generator[tuple[int, Batch], None, None]:
        """Share `draws` among the replicates, and yield each step's replicate and batch once it is pooled."""
        lanes, count = self.sampler.lanes, len(self.states)
        rounds = -(-draws // (max(self._largest // lanes, 1) * lanes * count))
        while rounds:
            # Chains get whole sweeps, but for the very last.
            sweeps = -(-draws // lanes) // rounds
            sizes = []
            for number in range(min(count, sweeps)):
                sizes.append(min((sweeps + count - 1 - number) // count * lanes, draws))
                draws -= sizes[-1]
            jobs = list(zip(self.states, self.done, sizes, strict=False))
            with closing(self._workers.map(_advance, self._plan, jobs)) as results:
                for number, (state, batch) in enumerate(results):
                    self.pool.add(number, sizes[number], batch)
                    self.states[number] = state
                    self.done[number] += sizes[number]
                    yield number, batch
            rounds -= 1

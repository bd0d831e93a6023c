"""The last resort, where every particle dies: a path over the SAT solver's solutions alone.

Its total is only a lower bound, and its particles are feasible but are not draws. So what it gives is never reliable.
"""

import math

import numpy as np

from sampinf.kernels.simd import LANES
from sampinf.kernels.streams import Stream
from sampinf.model.indexed import Codes, Floats, Ints
from sampinf.planning import costs
from sampinf.problem.scoring import log_weight
from sampinf.problem.target import Target
from sampinf.samplers.moves.model import MoveModel
from sampinf.samplers.smc.paths import ModelPath

DOUBT = "the evidence is possible, but the only feasible assignments are a SAT solver's, which are not draws"
_SOLUTIONS = 256


class KnownSolutions(ModelPath):
    steps = 1

    def __init__(self, target: Target, model: MoveModel, work: float) -> None:
        """The target is known to be feasible."""
        core, chained = model.chained.core, target.solutions(model.chained, _SOLUTIONS, work)
        distinct, every = np.unique(chained.T, axis=0, return_index=True)[1], np.arange(len(core.scope_start) - 1)
        self._scores = np.array([log_weight(core, every, chained[:, number].copy()) for number in distinct])
        self._solutions = target.solutions(model.problem, 0, 0)[:, distinct]
        self.log_base = model.chained.log_constant + math.log(len(distinct))
        self.cost, self.particle_bytes = costs.WEIGHED_PARTICLE + 4 * costs.RESAMPLED_ROW * len(model.cards), 64

    def describe(self) -> str:
        return f"moving from {len(self._scores):,} solutions of a SAT solver"

    def start(self, count: int, stream: Stream) -> Ints:
        return stream.generator().integers(len(self._scores), size=count)

    def weigh(self, particles: Ints, step: int, stream: Stream) -> Floats:
        return self._scores[particles]

    def resample(self, particles: Ints, parents: Codes, step: int) -> Ints:
        return particles[parents]

    def states(self, particles: Ints, chosen: Codes) -> Codes:
        return np.ascontiguousarray(self._solutions[:, particles[chosen].reshape(-1, LANES)].swapaxes(0, 1))

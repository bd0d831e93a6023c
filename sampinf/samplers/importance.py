"""Importance sampling from the mini-bucket proposal, with resampling.

Resampling leaves few distinct values of the variables drawn first. So a Gibbs sweep follows, which keeps the particles
properly weighted, and it is the conditionals of that sweep and of the exact variables that are averaged.
"""

import numpy as np

from sampinf.estimates.batches import Batch, Sampler
from sampinf.problem.reduction import logarithm
from sampinf.problem.streams import Stream
from sampinf.problem.vectors import STRANDS
from sampinf.samplers.proposal import Proposal

_BLOCK_CAP = 16
_CACHED_BYTES = 2**21  # of the codes of one step, where particles do not interact


class Importance(Sampler):
    least_step = 32

    def __init__(self, proposal: Proposal, spare_bytes: float) -> None:
        self.proposal, self.log_bound = proposal, proposal.log_bound
        slots = proposal.readout.slots
        self.blocks = proposal.blocks(min(_BLOCK_CAP, proposal.cap), 3) if len(slots) else None
        self.groups = np.append(proposal.group_of.repeat(proposal.cards), 0)[slots]
        self.cost = 5 + sum(map(proposal.cost_of, [proposal.last_heads, *proposal.group_heads]))
        self.cost += self.blocks.cost if self.blocks else 0
        particle_bytes, self.can_grow = proposal.particle_bytes, proposal.can_grow
        room = spare_bytes / 2 if proposal.group_heads else max(_CACHED_BYTES, 256 * particle_bytes)
        self.most_step = max(int(min(room, spare_bytes / 2) / particle_bytes), self.least_step)
        self.most_threads = max(spare_bytes / (self.most_step * particle_bytes), 1)

    def describe(self) -> str:
        return f"drew from {self.proposal.describe()}"

    def step(self, state: Stream, size: int, keep: int) -> tuple[Stream, Batch]:
        proposal = self.proposal
        codes, weights, log_totals, effective = proposal.particles(size, state)
        totals = np.zeros(proposal.state_start[-1] * STRANDS if len(proposal.readout.slots) else 0)
        if log_totals.min() == -np.inf:
            log_totals[:] = -np.inf
        elif len(totals):
            unequal = weights if len(proposal.group_heads) == 1 else weights[:0]
            if self.blocks:
                self.blocks.sweep(codes, state.branch("sweep").key, np.ones(1), weights=unequal, totals=totals)
            proposal.complete(codes, state, unequal, totals)
        log_mass = log_totals + np.log(size)
        means = proposal.readout.probabilities(totals.reshape(1, -1, STRANDS).sum(2) / size)
        log_squares = 2 * log_mass - np.log(np.maximum(effective, 1))
        kept = proposal.readout.states(codes, keep), logarithm(weights[:keep]) + log_totals.sum()
        return state.next(), Batch(log_mass[None], log_squares[None], means, *kept)

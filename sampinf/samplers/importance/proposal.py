"""A proposal for importance sampling, from weighted mini-bucket elimination (after Liu, Fisher and Ihler 2015).

The largest mini-buckets that fit are tightened by moment matching. Variables are then drawn in the reverse of the
elimination order, with q(x_i | those drawn before) proportional to the product of all the tables in bucket i. With no
split bucket, q is the posterior. Variables whose buckets are exact are summed out of the weights, and drawn last.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sampinf.exact.elimination import Elimination
from sampinf.kernels.categorical import Tally
from sampinf.kernels.streams import Stream
from sampinf.model.indexed import Codes, Floats, Ints, starts
from sampinf.planning import costs
from sampinf.problem.buckets import CARD, END, FIRST, OFFSET, OUTPUT, PARTS, VARIABLE
from sampinf.problem.collapsed import collapse
from sampinf.problem.graph import components
from sampinf.problem.order import Order
from sampinf.problem.readout import Readout
from sampinf.problem.reduction import Problem
from sampinf.problem.sizing import Allowance, fit
from sampinf.samplers.importance.backward_sampling import complete, propose
from sampinf.samplers.moves.blocks import NOTHING, Blocks


class Particles(NamedTuple):
    codes: Codes  # [variable, particle], of the variables that are not exact
    weights: Floats  # with a mean of 1
    log_totals: Floats  # for each group; their sum estimates ln Z
    effective: Floats  # for each group, the effective number of particles


class Proposal:
    """`order` is over the problem's core. Variables whose bucket is exact can be drawn last, with no weight.

    The others fall into groups that share no variable. Group 0 has all that is exact throughout.
    """

    def __init__(
        self, problem: Problem, order: Order, readout: Readout, allowance: Allowance, stop: Callable[[], bool] = bool
    ) -> None:
        """Moment matching ends early if it is told to `stop`."""
        factors = problem.factors
        self.cards, self.readout = factors.cards, readout
        self.particle_bytes = 2.6 * len(self.cards) + 100
        self.layout, self.cap, rounds, self.can_grow = fit(factors, order, allowance, problem.barren)
        elimination = Elimination(factors, self.layout)
        self.beliefs = elimination.match_moments(rounds, stop) if rounds else NOTHING
        self.log_bound = problem.log_constant + elimination.up()
        self.values, self.state_start = elimination.values, starts(factors.cards)
        self.collapsed = collapse(factors, self.layout, allowance.max_table, self.readout.marked(len(self.cards)))

        _, tables, buckets, inputs = self.layout
        variable, self._axes_read = buckets[:, VARIABLE], starts(tables[inputs, END] - tables[inputs, FIRST])
        heads = self.layout.heads()
        exact = self.collapsed.exact[variable[heads]]
        self.last_heads = heads[exact & self.collapsed.needed[variable[heads]]]
        self.group_of = np.zeros(len(self.cards), np.int64)
        self.group_heads: list[Ints] = []
        if not exact.all():
            component = components(np.ones(len(self.cards), np.bool_), factors.scope_start, factors.scopes)
            heads = heads[~exact][np.argsort(component[variable[heads[~exact]]], kind="stable")]
            roots, first = np.unique(component[variable[heads]], return_index=True)
            self.group_heads = np.split(heads, first[1:])
            number = np.zeros(len(self.cards), np.int64)
            number[roots] = np.arange(1, len(roots) + 1)
            self.group_of = number[component]
        self.cost = sum(map(self.cost_of, self.group_heads))  # of a particle
        self.step_cost = costs.PARTICLES_BUCKET * sum(map(len, self.group_heads))
        roots = self.layout.buckets[self.layout.roots()]
        exact_roots = self.layout.tables[roots[self.collapsed.exact[roots[:, VARIABLE]], OUTPUT], OFFSET]
        # ln of the ratio of Z to the total of the collapsed model.
        self.log_exact_part = problem.log_constant + float(self.values[exact_roots].sum())

    @property
    def is_exact(self) -> bool:
        return not self.layout.is_split

    def describe(self) -> str:
        if self.is_exact:
            return "an exact proposal"
        return f"a mini-bucket proposal, split into tables of up to {int(self.cap):,} entries"

    def cost_of(self, heads: Ints) -> float:
        """The nanoseconds that it takes to draw the variables of these first buckets once."""
        buckets, axes_read = self.layout.buckets, self._axes_read
        first, end, card = buckets[heads, FIRST], buckets[heads + buckets[heads, PARTS] - 1, END], buckets[heads, CARD]
        states = card * (costs.PARTICLE_STATE + costs.PARTICLE_READ * (end - first))
        axes = costs.PARTICLE_AXIS * (axes_read[end] - axes_read[first])
        return float((states + axes + costs.PARTICLE_BUCKET * buckets[heads, PARTS]).sum())

    def blocks(self, cap: float, divisions: int) -> Blocks | None:
        """Gibbs blocks over the variables that are not exact, if there are any."""
        exact, _, structure, offsets = self.collapsed
        return None if exact.all() else Blocks(structure, offsets, self.values, np.flatnonzero(~exact), cap, divisions)

    def particles(self, count: int, stream: Stream, level: bool = False, temperature: float = 1.0) -> Particles:
        """`level` asks for equal weights. At a `temperature` other than 1 the draws are merely feasible."""
        codes, weights = np.zeros((len(self.cards), count), np.uint16), np.ones(count)
        log_totals, effective = np.zeros(len(self.group_heads) + 1), np.full(len(self.group_heads) + 1, float(count))
        log_totals[0] = self.log_bound
        level = level or len(self.group_heads) > 1
        for group, heads in enumerate(self.group_heads, 1):
            key = stream.branch(group).key
            log_totals[group], effective[group] = propose(
                self.layout, self.values, heads, temperature, level, key, codes, weights
            )
        return Particles(codes, weights / (weights.mean() or 1), log_totals, effective)

    def complete(self, codes: Codes, stream: Stream, weights: Floats = NOTHING, totals: Floats = NOTHING) -> None:
        """Draw the exact variables that the wanted ones need, and add their conditionals to any `totals`."""
        tally = Tally.of(totals, self.state_start, weights)
        complete(self.layout, self.values, self.last_heads, stream.branch("last").key, codes, tally)

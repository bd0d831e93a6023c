"""Bucket elimination (Dechter 1999), and weighted mini-bucket elimination (Liu and Ihler 2011).

Z is the sum over all assignments of the product of the factors. Each variable x in turn is summed out of the product
f of the tables in its bucket, and the result is a message to a later bucket. A pass back down gives every marginal.

Where a bucket is split into n mini-buckets f_1 ... f_n, each is summed apart with the weight w = 1 / n. Hölder's
inequality makes the result an upper bound on Z:

    sum_x prod_r f_r  <=  prod_r (sum_x f_r^(1 / w))^w

Moment matching lowers the bound. It multiplies the mini-buckets by shifts whose product is 1, until their beliefs
agree on the variables that they share.
"""

from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np

from sampinf.exact.messages import Pass, Tables, discount, pass_messages
from sampinf.model.indexed import Factors, Floats, starts
from sampinf.problem.buckets import NO_MESSAGE, OFFSET, OUTPUT, PARTS, VARIABLE, Layout

_STRETCH = 2**24  # entries between returns to Python, where Ctrl-C is seen
_NOTHING = np.zeros(0)
_UP = Pass()
_DAMPING = 0.7  # of the steps of moment matching after the first, since full steps can oscillate; a heuristic


class Elimination:
    """Each variable is summed out at its temperature: 1 for a sum, 0 for a maximum."""

    def __init__(self, factors: Factors, layout: Layout, temperatures: Floats | None = None) -> None:
        self.factors, self.layout = factors, layout
        self.temperatures = np.ones(len(factors.cards)) if temperatures is None else temperatures
        self.values = np.zeros(layout.entries)
        given = factors.table_start[-1]
        self.values[:given] = factors.values[:given]
        self._state_start = starts(factors.cards)
        self._roots = layout.tables[:, OFFSET][layout.buckets[:, OUTPUT][layout.roots()]]
        self._stretches = self._cut()

    def _cut(self) -> list[Layout]:
        """The buckets that send messages, cut between variables."""
        axes, tables, buckets, inputs = self.layout
        first = np.count_nonzero(buckets[:, OUTPUT] == NO_MESSAGE)
        if len(self.values) < _STRETCH // 64:
            return [Layout(axes, tables, buckets[first:], inputs)]
        sizes = self.layout.sizes()
        firsts = np.flatnonzero(np.diff(buckets[:, VARIABLE], prepend=-1))
        firsts = firsts[firsts >= first]
        stretch = (sizes.cumsum() - sizes)[firsts] // _STRETCH
        cuts = [*firsts[np.diff(stretch, prepend=-1) > 0], len(buckets)]
        return [Layout(axes, tables, buckets[start:end], inputs) for start, end in pairwise(cuts)]

    def _pass(self, how: Pass, beliefs: Floats = _NOTHING, marginals: Floats = _NOTHING) -> None:
        numbers = Tables(self.values, beliefs, self.temperatures, marginals, self._state_start)
        for stretch in self._stretches[:: -1 if how.is_down else 1]:
            pass_messages(stretch, numbers, how)

    def up(self) -> float:
        """Send every message, and return the logarithm of the total, or of its bound."""
        self._pass(_UP)
        return self.log_total

    @property
    def log_total(self) -> float:
        return float(self.values[self._roots].sum())

    def down(self, beliefs: Floats | None = None, watched: int = 0) -> Floats:
        """The probability of every state, end to end, once the messages are sent.

        `beliefs` is zeroed space the size of `values`. It is left with the joint probabilities over each message, and
        over the last `watched` factors.
        """
        beliefs = np.zeros(len(self.values)) if beliefs is None else beliefs
        beliefs[self._roots] = 1
        marginals = np.zeros(self._state_start[-1])
        if len(marginals):
            first_target = len(self.factors.scope_start) - 1 - watched
            self._pass(Pass(is_down=True, first_target=first_target), beliefs, marginals)
        return marginals

    def match_moments(self, rounds: int, stop: Callable[[], bool] = bool) -> Floats:
        """Lower the bound by moment matching, and return the marginals that the mini-buckets believe in."""
        return self.cool(self.temperatures for done in range(rounds) if not (done and stop()))

    def cool(self, schedule: Iterable[Floats]) -> Floats:
        """`match_moments`, with one round at each of these temperatures."""
        _, tables, buckets, _ = self.layout
        split, marginals = buckets[buckets[:, PARTS] > 1], _NOTHING
        outside = np.zeros(len(self.values))  # what the rest says of each mini-bucket's message
        for done, temperatures in enumerate(schedule):
            if done:
                old, new = (own[split[:, VARIABLE]] / split[:, PARTS] for own in (self.temperatures, temperatures))
                discount(tables[split[:, OUTPUT]], old, new, self.values, outside)
            self.temperatures = temperatures
            self._pass(Pass(matches=True, step=_DAMPING if done else 1.0), outside)
            outside.fill(0)
            marginals = self.down(outside)
        return marginals

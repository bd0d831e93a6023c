"""Exact answers from a search of the feasible assignments, in terms of the tables' variables."""

from collections.abc import Callable, Iterator

import numpy as np

from sampinf.exact.and_or_graph import Evaluation, ranked
from sampinf.exact.component_search import ComponentSearch
from sampinf.model.indexed import Bools, Codes, Factors, Floats, Ints
from sampinf.problem.clauses import encode
from sampinf.problem.elimination_tree import priorities
from sampinf.problem.order import Order

_MAXED_FIRST = 1e10  # above any other score of a boolean


class ModelCount:
    """The `maxed` variables are maximised and the others summed. Its answers need a `search` that is done."""

    def __init__(self, factors: Factors, order: Order, maxed: Bools, records: bool, memory: float) -> None:
        self.clauses = clauses = encode(factors)
        self._is_maxed = np.append(maxed[clauses.sources], False)
        first = (priorities(factors, order) + _MAXED_FIRST * maxed * (not maxed.all()))[clauses.sources]
        self.search = ComponentSearch(clauses, first, records, memory)

    def _evaluation(self, states: Ints | None = None) -> Evaluation:
        """Given these of all the variables' states, end to end."""
        is_ruled_out = np.zeros(2 * len(self._is_maxed), np.bool_)
        is_ruled_out[self.clauses.states[[] if states is None else states] ^ 1] = True
        return Evaluation(self.search.graph, self._is_maxed, is_ruled_out)

    def marginals(self) -> Floats:
        return self._evaluation().probabilities()[self.clauses.states]

    def joint(self, variables: Ints, stop: Callable[[], bool]) -> Floats | None:
        """By the chain rule, with a pass for each feasible condition. None if it is told to `stop`."""
        start, states = self.clauses.state_start, self.clauses.states
        table = np.ones(())
        for number, variable in enumerate(variables):
            rows = np.zeros((*table.shape, start[variable + 1] - start[variable]))
            for codes in np.argwhere(table > 0):
                if stop():
                    return None
                given = self._evaluation(start[variables[:number]] + codes).probabilities()
                rows[tuple(codes)] = given[states[start[variable] : start[variable + 1]]]
            table = table[..., None] * rows
        return table.ravel()

    def sampler(self) -> Callable[[int, int], Codes]:
        """From a number of draws and a random key to independent draws [variable, draw]."""
        chances = (evaluation := self._evaluation()).chances()
        return lambda count, key: self.clauses.codes(evaluation.draws(chances, count, key))

    def ranked(self, stop: Callable[[], bool]) -> Iterator[tuple[Codes, float]]:
        """The assignments to the maximised variables, best first, until it is told to `stop`."""
        for truths, score in ranked(self.search.graph, self._is_maxed, stop):
            yield self.clauses.codes(truths)[:, 0], self.clauses.log_constant + score

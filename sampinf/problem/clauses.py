"""Log-tables as weighted clauses over booleans, for the methods that reason about zeros.

A variable of two states is one boolean. A larger one has a boolean for each state, of which exactly one is true. Each
table is covered by cubes: products of sets of states, in which all its entries are alike. A cube becomes the clause
that denies it, and an assignment that breaks that clause has the cube's entry over the table's largest as a penalty.
Cubes of zeros give hard clauses and may overlap. The others may overlap only on zeros. Each cube is grown greedily, as
in the logic minimiser Espresso (Brayton et al. 1984), so a table that says "exactly one" becomes pairs and one long
clause. Assignments and their weights correspond one to one (Chavira and Darwiche 2008).

Boolean b has the literals 2b, that it is false, and 2b + 1.
"""

from typing import NamedTuple

import numpy as np

from sampinf.kernels.jit import inner, kernel
from sampinf.model.indexed import Bools, Codes, Factors, Floats, Ints, ranges, starts
from sampinf.planning import costs
from sampinf.problem.rearranging import owners, peaks, summed_by_state

_MOST_PAIRED = 16  # states. With more, "at most one" is said through the bits of the state's number


class Clauses(NamedTuple):
    start: Ints
    literals: Ints
    penalties: Floats  # ln of the factor for breaking each clause; -inf if it is hard
    weights: Floats  # ln of each literal's factor
    log_constant: float
    state_start: Ints  # of each variable of the tables
    states: Ints  # the literal of each state
    sources: Ints  # the variable of each boolean

    def taken(self, chosen: Ints) -> "Clauses":
        start, literals = starts(np.diff(self.start)[chosen]), self.literals[ranges(self.start, chosen)]
        return self._replace(start=start, literals=literals, penalties=self.penalties[chosen])

    def hardened(self) -> "Clauses":
        """With one more boolean for each soft clause, which says that it is broken and has its penalty as a weight."""
        is_soft, owner = self.penalties > -np.inf, owners(self.start)
        broken = len(self.weights) + 2 * is_soft.cumsum() - 1
        literals = np.insert(self.literals, self.start[1:][is_soft], broken[is_soft])
        weights = np.append(self.weights, np.outer(self.penalties[is_soft], [0, 1]))
        start, penalties = starts(np.diff(self.start) + is_soft), np.full(len(is_soft), -np.inf)
        hard = self._replace(start=start, literals=literals, penalties=penalties, weights=weights)
        return hard.with_hard(np.stack([broken[owner], self.literals], axis=1)[is_soft[owner]] ^ 1)

    def with_hard(self, *groups: Ints) -> "Clauses":
        """These clauses, and a hard one for each row of each group."""
        lengths = np.concatenate([np.diff(self.start), *(np.full(len(group), group.shape[1]) for group in groups)])
        literals = np.concatenate([self.literals, *(group.ravel() for group in groups)])
        penalties = np.append(self.penalties, np.full(len(lengths) - len(self.penalties), -np.inf))
        return self._replace(start=starts(lengths), literals=literals, penalties=penalties)

    def codes(self, truths: Codes) -> Codes:
        """From the booleans' values [boolean, draw] to the variables' states [variable, draw]."""
        numbers = np.arange(len(self.states)) - self.state_start[:-1].repeat(np.diff(self.state_start))
        holds = truths[self.states >> 1] == (self.states & 1).astype(truths.dtype)[:, None]
        if not len(numbers):
            return holds.astype(np.uint16)
        return np.add.reduceat(holds * numbers.astype(np.uint16)[:, None], self.state_start[:-1], dtype=np.uint16)


@inner
def _grow(table: Floats, is_covered: Bools, cards: Ints, within: Bools, cube: Ints) -> int:
    """Grow the cube from its first entry, the last axis first. Marks the states `within` it, and returns its size."""
    value, size, stride, end = table[cube[0]], 1, 1, len(within)
    for axis in range(len(cards) - 1, -1, -1):
        own, slab = cube[0] // stride % cards[axis], size
        end -= cards[axis]
        for state in range(cards[axis]):
            fits, shift = True, (state - own) * stride
            for place in range(slab if shift else 0):
                entry = cube[size + place] = cube[place] + shift
                if table[entry] > -np.inf and (table[entry] != value or is_covered[entry]):
                    fits = False
                    break
            within[end + state] = fits
            size += slab if fits and shift else 0
        stride *= cards[axis]
    return size


@kernel
def _cover(
    factors: Factors, chosen: Ints, bases: Floats, with_soft: bool, state_start: Ints, states: Ints, room: int
) -> tuple[Ints, Ints, Floats, bool]:
    """The clauses for the entries below each table's base, and whether `room` literals were enough."""
    start, literals, penalties, made = np.zeros(room + 1, np.int64), np.zeros(room, np.int64), np.zeros(room), 0
    for factor in chosen:
        scope = factors.scopes[factors.scope_start[factor] : factors.scope_start[factor + 1]]
        table = factors.values[factors.table_start[factor] : factors.table_start[factor + 1]]
        cards, width = np.zeros(len(scope), np.int64), 0
        for axis in range(len(scope)):
            cards[axis] = factors.cards[scope[axis]]
            width += cards[axis]
        is_covered, within = np.zeros(len(table), np.bool_), np.zeros(width, np.bool_)
        cube = np.zeros(len(table), np.int64)
        for seed in range(len(table)):
            is_soft = table[seed] > -np.inf
            if is_covered[seed] or is_soft and (not with_soft or table[seed] == bases[factor]):
                continue
            if start[made] + width > room or made == room:
                return start, literals, penalties, False
            cube[0] = seed
            for entry in cube[: _grow(table, is_covered, cards, within, cube)]:
                is_covered[entry] |= table[entry] == table[seed]
            end, first = start[made], 0
            for axis in range(len(scope)):
                inside = 0
                for state in range(cards[axis]):
                    inside += within[first + state]
                for state in range(cards[axis]):
                    if within[first + state] == (inside == 1) and inside < cards[axis]:
                        literals[end] = states[state_start[scope[axis]] + state] ^ (inside == 1)
                        end += 1
                first += cards[axis]
            penalties[made] = table[seed] - bases[factor]
            made += 1
            start[made] = end
    return start[: made + 1].copy(), literals[: start[made]].copy(), penalties[:made].copy(), True


def _exactly_one(states: Ints, bits: Ints) -> list[Ints]:
    """Groups of clauses, for the literals [variable, state] and, if there are any, the booleans [variable, bit]."""
    if not bits.size:
        return [states, (states ^ 1)[:, np.transpose(np.triu_indices(states.shape[1], 1))].reshape(-1, 2)]
    digits = np.arange(states.shape[1])[:, None] >> np.arange(bits.shape[1]) & 1
    return [states, np.stack(np.broadcast_arrays(states[..., None] ^ 1, 2 * bits[:, None] + digits), -1).reshape(-1, 2)]


def zero_tables(factors: Factors) -> Bools:
    """Which have a zero."""
    return peaks(-factors.values, factors.table_start) == np.inf


def encoding_cost(factors: Factors, with_soft: bool = True) -> float:
    each = costs.ENCODED_AXIS * np.diff(factors.table_start) * np.diff(factors.scope_start) + costs.ENCODED_TABLE
    states = factors.cards[factors.cards > 2].sum()
    return float((each if with_soft else each[zero_tables(factors)]).sum() + costs.ENCODED_STATE * states)


def encode(factors: Factors, with_soft: bool = True) -> Clauses:
    """Without the soft clauses, only the zeros and the tables of one variable count."""
    cards, state_start = factors.cards, starts(factors.cards)
    bits = np.ceil(np.log2(cards)).astype(np.int64) * (cards > _MOST_PAIRED)
    first = starts(np.where(cards == 2, 1, cards + bits))
    variable = owners(state_start)
    numbers = np.arange(state_start[-1]) - state_start[variable]
    states = 2 * first[variable] + np.where(cards[variable] == 2, numbers, 2 * numbers + 1)

    is_unary, bases = (
        np.diff(factors.scope_start) == 1,
        np.nan_to_num(peaks(factors.values, factors.table_start), neginf=0),
    )
    weights, is_covered = np.zeros(2 * first[-1]), ~is_unary
    weights[states] = summed_by_state(factors, np.flatnonzero(is_unary))
    if not with_soft:
        is_covered &= zero_tables(factors)
    room, fits = 2 * len(factors.scopes) + 1024, False
    while not fits:
        start, literals, penalties, fits = _cover(
            factors, np.flatnonzero(is_covered), bases, with_soft, state_start, states, room
        )
        room *= 4
    groups = [np.flatnonzero(np.isneginf(weights))[:, None] ^ 1]
    for card in np.unique(cards[cards != 2]):
        own = np.flatnonzero(cards == card)
        booleans = first[own, None] + np.arange(card + bits[own[0]])
        groups += _exactly_one(2 * booleans[:, :card] + 1, booleans[:, card:])
    weights[np.isneginf(weights)] = 0
    constant = float(bases[~is_unary].sum())
    return Clauses(start, literals, penalties, weights, constant, state_start, states, owners(first)).with_hard(*groups)

"""The weight of one assignment."""

from sampinf.kernels.jit import inlined, kernel
from sampinf.model.indexed import Codes, Factors, Ints


@inlined
def entry_of(cards: Ints, scope_start: Ints, scopes: Ints, factor: int, codes: Codes) -> int:
    entry = 0
    for axis in range(scope_start[factor], scope_start[factor + 1]):
        entry = entry * cards[scopes[axis]] + codes[scopes[axis]]
    return entry


@kernel
def log_weight(factors: Factors, chosen: Ints, codes: Codes) -> float:
    """The sum of its entries in the `chosen` log-tables."""
    cards, scope_start, scopes, table_start, values = factors
    total = 0.0
    for factor in chosen:
        total += values[table_start[factor] + entry_of(cards, scope_start, scopes, factor, codes)]
    return total

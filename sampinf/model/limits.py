"""How large a variable and a table may be."""

from collections.abc import Sequence
from decimal import Decimal
from math import prod

from sampinf.errors import ModelError, TooLargeError
from sampinf.model.labels import as_labels, shown

MAX_STATES = 65_535
MAX_AXES = 64  # NumPy's own limit
MAX_ENTRIES = 2**26  # in the tables of one file, or built from a shorter description: 512 MB


def as_states(name: str, states: object) -> tuple[str, ...]:
    labels = as_labels(states, f"the states of {name!r}")
    check_state_count(name, len(labels))
    return labels


def check_state_count(name: str, count: int) -> None:
    if count < 1:
        raise ModelError(f"{shown(name)} has no states")
    if count > MAX_STATES:
        raise TooLargeError(f"{shown(name)} has {count:,} states, and the limit is {MAX_STATES:,}")


def check_size(shape: Sequence[int], what: str, limit: int = MAX_ENTRIES) -> int:
    """The number of entries of a table that is about to be built, if it is within the limits."""
    if len(shape) > MAX_AXES:
        raise TooLargeError(f"{what} would span {len(shape):,} variables, and the limit is {MAX_AXES}")
    entries = prod(shape)
    if entries > limit:
        count = f"{entries:,}" if entries < 10**15 else f"{Decimal(entries):.1e}"
        raise TooLargeError(f"{what} would have {count} entries, and the limit is {limit:,}")
    return entries

"""What a cell means: a state, a gap, or nothing that the variable has."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sampinf.errors import EvidenceError
from sampinf.model.evidence import Likelihood, state_weights
from sampinf.model.indexed import Floats
from sampinf.model.labels import as_number, find_label, folded, is_missing, shown

if TYPE_CHECKING:
    import pandas as pd

UNOBSERVED, UNKNOWN = -1, -2
UNCERTAIN = (Likelihood, set, frozenset, list, tuple, range, np.ndarray)
GAP_MARKS = frozenset({"", "*", "?", "NA", "na", "NaN", "nan"})
# What pandas.read_csv turns into NaN by default, folded. Its table also lists C's spellings of NaN.
SWALLOWED_BY_PANDAS = frozenset({"#n/a", "#na", "<na>", "n/a", "na", "nan", "none", "null"})


def is_gap(value: object) -> bool:
    """Whether a cell that is not a state is unobserved."""
    return value.strip() in GAP_MARKS if isinstance(value, str) else is_missing(value)


def factorize(column: "pd.Series", name: str) -> tuple[NDArray[Any], list[Any]]:
    """Each cell's place among the column's distinct values, or -1 for a null, and those values."""
    import pandas as pd

    if isinstance(array := column.array, pd.Categorical):
        return array.codes, list(array.categories.to_numpy())
    if isinstance(array, pd.arrays.ArrowExtensionArray) and array.dtype.type is str and len(array):
        text = array.__arrow_array__()  # type: ignore[attr-defined]
        if str(text.type).endswith("string"):  # spares pandas' several copies
            encoded = text.dictionary_encode().combine_chunks()
            indices = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
            return indices.to_numpy(), encoded.dictionary.to_pylist()
    try:
        places, values = pd.factorize(column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array)
    except (TypeError, NotImplementedError):
        raise EvidenceError(f"each cell of the column {name!r} must hold one state, not a collection") from None
    return places, list(np.asarray(values))  # NumPy's own scalars, because a float32 prints as it was typed


def values_in(column: "pd.Series", name: str) -> list[Any]:
    """The distinct values that occur in a column, without nulls."""
    return _occurring(*factorize(column, name))


def _occurring(places: NDArray[Any], values: list[Any]) -> list[Any]:
    occurs = np.zeros(len(values) + 1, bool)
    occurs[places] = True
    return [value for value, found in zip(values, occurs, strict=False) if found]


class StateMatcher:
    """Turns the cells of one variable into state numbers.

    If it takes `uncertain` cells, which are collections of states or a `Likelihood`, they are numbered on from the
    last state, and `weights` has what each says.
    """

    def __init__(self, name: str, states: Sequence[str], uncertain: bool = False) -> None:
        self.name, self.states, self._uncertain = name, states, uncertain
        self.weights: list[Floats] = []
        self._numbered: dict[bytes, int] = {}
        self._exact = {state: code for code, state in enumerate(states)}

    def encode(self, column: "pd.Series", out: NDArray[Any]) -> None:
        places, values = self._factorize(column)
        codes = np.array([*map(self.code, values), UNOBSERVED], out.dtype)
        codes.take(places, out=out, mode="wrap")

    def _factorize(self, column: "pd.Series") -> tuple[NDArray[Any], list[Any]]:
        try:
            return factorize(column, self.name)
        except EvidenceError:
            if not self._uncertain:
                raise
        return factorize(column.astype(object).map(self._hashable), self.name)

    def _hashable(self, value: Any) -> object:
        if isinstance(value, Mapping):
            raise EvidenceError(f"a cell of {self.name!r} is a mapping: for weights, write Likelihood({shown(value)})")
        return tuple(value) if isinstance(value, set | list | np.ndarray) else value

    def _uncertain_code(self, value: object) -> int:
        try:
            weights = state_weights(self.name, tuple(self.states), value)
        except EvidenceError:
            return UNKNOWN
        if (number := self._numbered.setdefault(weights.tobytes(), len(self.weights))) == len(self.weights):
            self.weights.append(weights)
        return len(self.states) + number

    def code(self, value: object) -> int:
        if isinstance(value, str) and value in self._exact:
            return self._exact[value]
        if is_missing(value):
            return UNOBSERVED
        if self._uncertain and isinstance(value, UNCERTAIN):
            return self._uncertain_code(value)
        text = folded(str(value))
        number = as_number(text)
        # The lookups spare `find_label` the values that it would refuse, which is slow: it looks for a suggestion.
        if text in self._folded:
            with suppress(EvidenceError):
                return find_label(self.states, value, "state")
        if number in self._numbers:  # files have no types: pandas writes the state 1 as 1.0 in a column with gaps
            with suppress(EvidenceError):
                return find_label(self.states, number, "state")
        return UNOBSERVED if is_gap(value) else UNKNOWN

    def swallowed_states(self, column: "pd.Series") -> list[str]:
        """States such as "None" that never appear in a column with gaps, so that the gaps may well be they."""
        suspects = [code for code, state in enumerate(self.states) if folded(state) in SWALLOWED_BY_PANDAS]
        if not suspects or not column.hasnans:
            return []
        seen = set(map(self.code, _occurring(*self._factorize(column))))
        return [self.states[code] for code in suspects if code not in seen]

    @cached_property
    def _folded(self) -> set[str]:
        return set(map(folded, self.states))

    @cached_property
    def _numbers(self) -> set[Decimal | None]:
        return set(map(as_number, self.states)) - {None}

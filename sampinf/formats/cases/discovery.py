"""The states of variables, taken from the data."""

import unicodedata
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from sampinf.errors import EvidenceError, SampinfWarning
from sampinf.formats.cases.cells import factorize, is_gap, values_in
from sampinf.formats.cases.reader import Cases
from sampinf.model.labels import as_number, folded, quoted, suggestion
from sampinf.model.limits import check_state_count


def discover_states(
    source: Any, names: Iterable[str], counts: str | None = None, known: Mapping[str, Sequence[str]] | None = None
) -> dict[str, tuple[str, ...]]:
    """The values that each variable takes in a table of cases, sorted: by value if all are numbers, else as text.

    `known` has the states of any other variables, and those that `names` took in earlier cases.
    """
    known = known or {}
    found = {name: set(known.get(name, ())) for name in names}
    cases = Cases(source, dict.fromkeys([*known, *found], ()), counts=counts)
    for name, labels in found.items():
        if name not in cases.positions and not labels:
            hint = suggestion(list(map(str, cases.columns)), name)
            raise EvidenceError(
                f"{cases.origin}: there is no column to take the states of {name!r} from. {hint} {_declare(name)}"
            )
    for rows, _ in cases.pieces():
        for name, labels in found.items():
            values = values_in(rows.iloc[:, cases.positions[name]], name) if name in cases.positions else []
            labels.update(_label(value) for value in values if not is_gap(value))
            if labels:
                check_state_count(name, len(labels))
    for name, labels in found.items():
        if not labels:
            raise EvidenceError(
                f"{cases.origin}: {name!r} is never observed, so its states cannot be taken from there. "
                + _declare(name)
            )
    return {name: _sorted_states(name, labels) for name, labels in found.items()}


def compacted(source: Any, names: Iterable[str]) -> Any:
    """A DataFrame with these columns as categories, so that finding states and then reading hash each cell once."""
    import pandas as pd

    if not isinstance(source, pd.DataFrame) or not source.columns.is_unique:
        return source
    source = source.copy(deep=False)
    for name in names:
        if name in source and pd.api.types.is_string_dtype(source[name].dtype):
            places, values = factorize(source[name], name)
            source[name] = pd.Categorical.from_codes(places, pd.Index(values, dtype="object"), validate=False)
    return source


def _declare(name: str) -> str:
    return f"If it is hidden, declare its states, as in states={{{name!r}: 2}}"


def _label(value: object) -> str:
    if isinstance(value, float | np.floating):  # pandas makes floats of whole numbers in a column with gaps
        return str(value).removesuffix(".0")
    return unicodedata.normalize("NFC", str(value).strip())


def _sorted_states(name: str, labels: set[str]) -> tuple[str, ...]:
    states = sorted(labels)
    numbers = {state: number for state in states if (number := as_number(state)) is not None}
    if len(numbers) == len(states):
        states.sort(key=numbers.__getitem__)
    meanings: dict[object, str] = {}
    for state in states:
        if (twin := meanings.setdefault(numbers.get(state, folded(state)), state)) != state:
            # They cannot be merged: AA, Aa and aa are three genotypes.
            warnings.warn(
                f"{name!r} takes both {quoted([twin, state])}, which are read as different states. If they are one, "
                "spell them alike, or give a network that declares the states",
                SampinfWarning,
                stacklevel=2,
            )
            break
    return tuple(states)

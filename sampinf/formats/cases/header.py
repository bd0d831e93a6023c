"""Which row of a file is the header, and which of its columns are the model's variables."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import SequenceMatcher, get_close_matches
from functools import cached_property

from sampinf.errors import EvidenceError
from sampinf.model.labels import as_number, find_label, folded, quoted, shown

HEADER_SEARCH_ROWS = 100
Score = tuple[int, bool, int]


class Names:
    """The column names that a caller is looking for, each with its states where they are known."""

    def __init__(self, states: Mapping[str, Sequence[str]]) -> None:
        self.states = states

    def find(self, column: object) -> str | None:
        if isinstance(column, str) and column in self.states:
            return column
        candidates = self._by_folded.get(folded(str(column)))
        return candidates[find_label(candidates, column, "column name")] if candidates else None

    def positions(self, columns: Sequence[object], excluded: Collection[str], origin: str) -> dict[str, int]:
        """Each name that has a column and is not excluded, to its position. A misspelt name is an error."""
        found: dict[str, int] = {}
        strangers = []
        for position, column in enumerate(columns):
            name = self.find(column)
            if name is None:
                strangers.append(str(column))
            elif found.setdefault(name, position) != position and name not in excluded:
                twins = f"{shown(columns[found[name]])} and {shown(column)}"
                raise EvidenceError(f"{origin}: two columns, {twins}, stand for {name!r}; remove or rename one")
        if strangers:
            _refuse_near_misses(strangers, [n for n in self.states if n not in found and n not in excluded], origin)
        if strangers and not found:
            raise EvidenceError(
                f"{origin}: no column is named after a variable. The columns are {quoted(strangers)}, "
                f"and the variables are {quoted(list(self.states))}"
            )
        return {name: position for name, position in found.items() if name not in excluded}

    def score(self, cells: Iterable[str]) -> Score:
        """How much a row looks like the header. The first row with the highest score is the header.

        Names that could also be data, as a UAI model's are, only count as a sign that the table has begun.
        """
        filled = [text for text in map(folded, cells) if text]
        names = {text for text in filled if text in self._by_folded}
        telling = sum(as_number(name) is None and name not in self._folded_states for name in names)
        return telling, bool(names), len(filled) if telling or not names else 0

    @cached_property
    def _by_folded(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.states:
            names.setdefault(folded(name), []).append(name)
        return names

    @cached_property
    def _folded_states(self) -> set[str]:
        return set(map(folded, set().union(*self.states.values())))


def _refuse_near_misses(columns: list[str], names: list[str], origin: str) -> None:
    by_letters = {_letters(name): name for name in names}
    for column in columns:
        letters = _letters(column)
        for near in get_close_matches(letters, by_letters, cutoff=0.75) if letters else []:
            if _is_slip(letters, near):
                raise EvidenceError(
                    f"{origin}: the column {shown(column)} is not a variable. Did you mean {by_letters[near]!r}? "
                    "If it is something else, give it a name less alike"
                )


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", folded(name))


def _is_slip(typed: str, name: str) -> bool:
    """Whether two names differ by no more than a letter, or two in a long name. In a very short one, none."""
    shorter, longer = sorted((len(typed), len(name)))
    common = sum(block.size for block in SequenceMatcher(None, typed, name).get_matching_blocks())
    return longer - common <= (shorter >= 3) + (shorter >= 8)

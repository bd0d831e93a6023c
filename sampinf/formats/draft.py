"""A Bayesian network as a reader gathers it, with the line that each part came from."""

from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from sampinf.errors import FormatError, ModelError, TooLargeError
from sampinf.formats.files import OversizeFileError
from sampinf.model.causes import Causes
from sampinf.model.indexed import Floats
from sampinf.model.labels import shown, suggestion
from sampinf.model.limits import as_states, check_size
from sampinf.model.network import BayesianNetwork
from sampinf.model.node import Node, NodeError
from sampinf.model.tables import Family


class InvalidModelError(FormatError, ModelError):
    """A file that can be read, but describes no valid network."""


@contextmanager
def blame(file: str, line: int | None) -> Iterator[None]:
    """Gives a file and a line to what the model refuses."""
    try:
        yield
    except FormatError:
        raise
    except ModelError as error:
        raise InvalidModelError(file, line, str(error)) from None
    except TooLargeError as error:
        raise OversizeFileError(file, line, str(error)) from None


def first_non_number(words: Sequence[str]) -> int:
    """The position of the word that stopped a conversion to numbers."""
    for at, word in enumerate(words):
        try:
            float(word)
        except ValueError:
            return at
    raise AssertionError("every word is a number")


def unsupported(name: str, kind: str) -> str:
    """Why a node that is not a discrete chance node is refused."""
    node = f"{shown(name)} is a node of kind {shown(kind)}"
    if kind.lower() in ("decision", "utility", "mau"):
        return f"{node}: influence diagrams are not supported"
    if kind.lower() in ("continuous", "equation", "function"):
        return f"{node}: continuous and equation nodes are not supported, only discrete ones"
    return f"{node}, which is not supported"


class Draft:
    """Declare every variable first. Then, for each table, ask for its `family` and `define` it."""

    def __init__(self, file: str) -> None:
        self.file = file
        self.states: dict[str, tuple[str, ...]] = {}
        self._nodes: dict[str, Node] = {}
        self._lines: dict[str, int | None] = {}
        self._entries = 0

    def declare(self, name: str, states: Sequence[str], line: int | None) -> None:
        if name in self.states:
            raise FormatError(self.file, line, f"the variable {shown(name)} is declared twice")
        with blame(self.file, line):
            self.states[name] = as_states(name, states)
        self._lines[name] = line

    def family(self, name: str, parents: Sequence[str], line: int | None) -> Family:
        for variable in (name, *parents):
            if variable not in self.states:
                cause = f"the table of {shown(name)} names {shown(variable)}, which is not a declared variable"
                hint = f". {suggestion(list(self.states), variable)}" if self.states else ""
                raise FormatError(self.file, line, cause + hint)
        return Family(name, self.states[name], tuple(parents), tuple([self.states[parent] for parent in parents]))

    def reserve(self, family: Family, line: int | None) -> int:
        """The number of entries in the family's table, which must fit the limits together with those before it."""
        with blame(self.file, line):
            entries = check_size(family.shape, f"the table of {family.name!r}")
            self._entries = check_size([self._entries + entries], f"the tables up to that of {family.name!r}")
        return entries

    def numbers(self, name: str, words: Sequence[str], count: int, line: int | None) -> Floats:
        """The `count` entries of a table."""
        try:
            numbers = np.array(words, np.float64)
        except ValueError:
            word = words[first_non_number(words)]
            raise FormatError(self.file, line, f"{shown(word)} in the table of {name!r} is not a number") from None
        if len(numbers) != count:
            raise InvalidModelError(self.file, line, f"the table of {name!r} has {len(words):,} entries, not {count:,}")
        return numbers

    def table(self, family: Family, words: Sequence[str], line: int | None, child_slowest: bool = False) -> Floats:
        """A whole table from its entries, in which the last parent changes faster than the first."""
        numbers = self.numbers(family.name, words, self.reserve(family, line), line)
        return (numbers.reshape(len(family.states), -1).T if child_slowest else numbers).reshape(family.shape)

    def define(self, family: Family, table: Floats | Causes, line: int | None) -> None:
        if family.name in self._nodes:
            raise FormatError(self.file, line, f"{shown(family.name)} has two tables")
        with blame(self.file, line):
            self._nodes[family.name] = Node(family.name, family.states, family.parents, table)
        self._lines[family.name] = line

    def require_tables(self, defined: Container[str]) -> None:
        for name in self.states:
            if name not in defined:
                cause = f"the variable {shown(name)} has no table: it is missing, or the file is cut off"
                raise FormatError(self.file, self._lines[name], cause)

    def network(self, last_line: int | None, first: Sequence[str] = ()) -> BayesianNetwork:
        """The finished network. Its variables are in declared order, after any that `first` names."""
        if not self.states:
            raise FormatError(self.file, last_line, "the file ends without declaring a variable")
        self.require_tables(self._nodes)
        try:
            names = dict.fromkeys([*first, *self.states])
            return BayesianNetwork([self._nodes[name] for name in names if name in self._nodes])
        except NodeError as error:
            raise InvalidModelError(self.file, self._lines[error.name], str(error)) from None

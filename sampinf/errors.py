"""Everything sampinf raises or warns about."""

import json
from contextvars import ContextVar
from typing import Any

ON_COMMAND_LINE = ContextVar("on_command_line", default=False)


def option(name: str, value: object = None) -> str:
    """An option as the reader of a message would type it: `method='auto'`, or `--method auto` in a command."""
    if ON_COMMAND_LINE.get():
        return f"--{name.replace('_', '-')}" + ("" if value is None else f" {value}")
    return name if value is None else f"{name}={json.dumps(value)}"


class SampinfError(Exception):
    """The base class of every error that sampinf raises on purpose.

    Examples
    --------
    >>> import sampinf as si
    >>> try:
    ...     si.load("absent.bif")
    ... except si.SampinfError as error:
    ...     print(type(error).__name__)
    FormatError
    """


class ModelError(SampinfError):
    """The model is not a valid network.

    Examples
    --------
    >>> import sampinf as si
    >>> try:
    ...     si.Node("rain", [], table=[])
    ... except si.ModelError as error:
    ...     print(error)
    'rain' has no states
    """


class FormatError(SampinfError):
    """A file cannot be read or written.

    Attributes
    ----------
    file : str
        The name of the file.
    line : int or None
        The line with the fault, counted from 1, if there is one.
    cause : str
        What is wrong.

    Examples
    --------
    >>> import sampinf as si
    >>> try:
    ...     si.load("absent.bif")
    ... except si.FormatError as error:
    ...     print(error.file, error.line, error.cause in str(error))
    absent.bif None True
    """

    file: str
    line: int | None
    cause: str

    def __init__(self, file: str, line: int | None, cause: str) -> None:
        super().__init__(file, line, cause)
        self.file, self.line, self.cause = file, line, cause

    def __str__(self) -> str:
        place = self.file if self.line is None else f"{self.file}, line {self.line}"
        return f"{place}: {self.cause}"


class EvidenceError(SampinfError):
    """The evidence or the query does not fit the model, as when a name or a state is unknown.

    Examples
    --------
    >>> import sampinf as si
    >>> asia = si.load("examples/asia.bif")
    >>> try:
    ...     si.marginals(asia, {"xray": "maybe"})
    ... except si.EvidenceError as error:
    ...     print(error)
    'maybe' is not a state of 'xray'. The choices are 'yes', 'no'.
    """


class ImpossibleEvidenceError(EvidenceError):
    """The evidence is proved to have probability zero, so there is no posterior distribution.

    Attributes
    ----------
    conflict : dict
        Some of the findings, as they were given, that cannot hold together. Without any one of them the others can,
        unless the message says that time ran out. It is empty if the model itself allows no assignment.

    Examples
    --------
    >>> import sampinf as si
    >>> asia = si.load("examples/asia.bif")
    >>> try:
    ...     si.marginals(asia, {"smoke": "yes", "lung": "yes", "either": "no"})
    ... except si.ImpossibleEvidenceError as error:
    ...     print(error.conflict)
    {'lung': 'yes', 'either': 'no'}
    """

    conflict: dict[str, Any]

    def __init__(self, message: str = "the evidence is impossible", conflict: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.conflict = conflict or {}


class OptionError(SampinfError, ValueError):
    """An option has a bad value, or the method cannot do this task on this model. It is also a `ValueError`.

    Examples
    --------
    >>> import sampinf as si
    >>> asia = si.load("examples/asia.bif")
    >>> try:
    ...     si.marginals(asia, seconds=-1)
    ... except si.OptionError as error:
    ...     print(error)
    seconds must be a finite number above 0, not -1
    """


class TooLargeError(SampinfError):
    """The work would exceed `memory_mb`, the time or a size limit. It is raised before the memory is allocated.

    Examples
    --------
    >>> import sampinf as si
    >>> try:
    ...     si.Node("id", range(100_000), table="0")
    ... except si.TooLargeError as error:
    ...     print(error)
    'id' has 100,000 states, and the limit is 65,535
    """


class NotConvergedError(SampinfError):
    """No reliable answer was reached.

    Attributes
    ----------
    result : Result or None
        The unreliable answer. If no draw agreed with the evidence, `marginals` and `probability` put here the estimate
        of loopy belief propagation, which has no error bars, and the other tasks None.

    Examples
    --------
    >>> import sampinf as si
    >>> rare = si.BayesianNetwork([si.Node("fault", ["yes", "no"], table=[1e-12, 1 - 1e-12])])
    >>> try:
    ...     si.marginals(rare, {"fault": "yes"}, method="forward", draws=1000)
    ... except si.NotConvergedError as error:
    ...     print(error.result.method, error.result.reliable)
    belief_propagation False
    """

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a task. It is a `KeyboardInterrupt`.

    Attributes
    ----------
    result : Result, pandas.DataFrame or None
        The answer so far, of the type that the task returns, or None if there is none yet.

    Examples
    --------
    >>> import sampinf as si
    >>> asia = si.load("examples/asia.bif")
    >>> try:
    ...     posterior = si.marginals(asia, seconds=600)
    ... except si.Interrupted as stop:
    ...     posterior = stop.result
    """

    def __init__(self, result: Any = None) -> None:
        super().__init__()
        self.result = result


class SampinfWarning(UserWarning):
    """A result may be unreliable, or a file may not mean what it seems to.

    Examples
    --------
    >>> import warnings, sampinf as si
    >>> asia = si.load("examples/asia.bif")
    >>> with warnings.catch_warnings(action="ignore", category=si.SampinfWarning):
    ...     si.predict(asia, [{"xray": "maybe"}], "lung")["status"].tolist()
    ['unknown_state']
    """

"""A model and its evidence as one smaller problem, the same for Bayesian and Markov networks.

A barren node is one with no evidence on itself or on any descendant, so its table sums to 1 (Shachter 1986). Barren
nodes that no wanted variable descends from are dropped. The evidence then weighs the states, and arc consistency
removes the impossible ones, and with them each variable that has only one state left.
"""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sampinf.model.indexed import (
    Bools,
    Factors,
    Findings,
    Floats,
    IndexedGate,
    IndexedModel,
    Ints,
    logarithm,
    ranges,
    starts,
)
from sampinf.problem.arc_consistency import FactorGraph, restrict
from sampinf.problem.graph import components, mark_ancestors, memberships
from sampinf.problem.rearranging import peaks


@dataclass
class Problem:
    """The distribution proportional to exp(`log_constant` + the sum of the log-tables in `factors`).

    The last `barren` variables have no observed descendant. They come parents first, and the last `barren` factors are
    their conditional tables: they sum to 1, and can be drawn after the others.
    """

    factors: Factors
    log_constant: float
    barren: int
    source: Ints  # each variable's number in the whole that this problem was cut from
    source_start: Ints  # where the states of each variable of that whole begin, in `kept`
    kept: Bools  # the states of that whole that are not proved impossible

    @property
    def impossible(self) -> bool:
        return self.log_constant == -np.inf

    @property
    def core(self) -> Factors:
        """The factors without those of the barren variables."""
        cards, scope_start, scopes, table_start, values = self.factors
        end = len(scope_start) - self.barren
        scopes, values = scopes[: scope_start[end - 1]], values[: table_start[end - 1]]
        return Factors(cards[: len(cards) - self.barren], scope_start[:end], scopes, table_start[:end], values)

    def numbers(self, variables: Sequence[int] | Ints) -> Ints:
        """This problem's numbers for variables of the whole, with -1 for those that it lacks."""
        return positions(self.source, len(self.source_start) - 1)[np.asarray(variables, np.int64)]

    def places(self) -> Ints:
        """Where in `kept` each of this problem's states lies."""
        spans = ranges(self.source_start, self.source)
        return spans[self.kept[spans]]

    def domain(self, variable: int) -> Ints:
        """The states that a variable of the whole keeps."""
        return np.flatnonzero(self.kept[self.source_start[variable] : self.source_start[variable + 1]])

    def lift(self, codes: Ints) -> Ints:
        """An assignment of the whole from one of this problem. Variables that it lacks take their first kept state."""
        slots = np.zeros(len(self.source_start) - 1, np.int64)
        slots[self.source] = codes
        kept = np.flatnonzero(self.kept)
        return kept[np.searchsorted(kept, self.source_start[:-1]) + slots] - self.source_start[:-1]

    def renumbered(self, order: Ints) -> "Problem":
        """With the core's variables in this `order`, and its factors in the order of their last variables."""
        factors, core = self.factors, self.core
        order = np.append(order, np.arange(len(order), len(factors.cards)))
        scopes = positions(order, len(order))[factors.scopes[: factors.scope_start[-1]]]
        chosen = np.argsort(peaks(scopes, core.scope_start), kind="stable")
        chosen = np.append(chosen, np.arange(len(chosen), len(factors.scope_start) - 1))
        factors = factors._replace(cards=factors.cards[order], scopes=scopes).taken(chosen)
        return replace(self, factors=factors, source=self.source[order])

    def select(self, inside: Bools) -> "Problem":
        """The part over the variables `inside`, which must be whole components."""
        chosen = np.flatnonzero(inside[self.factors.scopes[self.factors.scope_start[:-1]]])
        barren = int(inside[len(inside) - self.barren :].sum())
        whole = Whole(self.factors)
        part = whole.restricted(np.zeros(whole.state_start[-1]), np.flatnonzero(inside), chosen, barren)
        return replace(part, source=self.source[part.source], source_start=self.source_start, kept=self.kept)

    def split(self, wanted: Sequence[int]) -> tuple["Problem", "Problem | None"]:
        """The components that hold the `wanted` variables of the whole, and the others if they may be impossible."""
        cards, scope_start, scopes, _, _ = self.factors
        component = components(np.ones(len(cards), np.bool_), scope_start, scopes)
        numbers = self.numbers(wanted)
        needed = np.zeros(len(cards), np.bool_)
        needed[component[numbers[numbers >= 0]]] = True
        inside = needed[component]
        if inside.all():
            return self, None
        rest = self.select(~inside)
        return self.select(inside), rest if np.isneginf(rest.factors.values).any() else None


class Whole:
    """Log-tables, indexed so that problems can be cut from them quickly."""

    def __init__(self, factors: Factors) -> None:
        self.factors = factors
        self.state_start = starts(factors.cards)
        self.members = memberships(len(factors.cards), factors.scope_start, factors.scopes)
        self._graph = FactorGraph(factors, *self.members, self.state_start)
        self.variables = np.arange(len(factors.cards))
        self.every_factor = np.arange(len(factors.scope_start) - 1)

    def restricted(self, log_weights: Floats, variables: Ints, chosen: Ints, barren: int = 0) -> Problem:
        *factors, source, kept, constant, barren = restrict(self._graph, log_weights, variables, chosen, barren)
        return Problem(Factors._make(factors), constant, barren, source, self.state_start, kept)


def positions(chosen: Ints, count: int) -> Ints:
    """Where each number below `count` comes in `chosen`, or -1."""
    found = np.empty(count, np.int64)
    found.fill(-1)
    found[chosen] = np.arange(len(chosen))
    return found


_wholes: "weakref.WeakKeyDictionary[IndexedModel, Whole]" = weakref.WeakKeyDictionary()


def whole_of(model: IndexedModel) -> Whole:
    if model not in _wholes:
        _wholes[model] = Whole(model.factors._replace(values=logarithm(model.factors.values)))
    return _wholes[model]


def ancestors(model: IndexedModel, variables: Sequence[int]) -> Bools:
    """These variables of a Bayesian network and all their ancestors."""
    assert model.order is not None
    marked = np.zeros(len(model.order), np.bool_)
    marked[list(variables)] = True
    mark_ancestors(marked, model.order, model.factors.scope_start, model.factors.scopes)
    return marked


def reduce(
    model: IndexedModel,
    findings: Findings,
    wanted: Sequence[int] | None,
    with_barren: bool = True,
    allowed: Bools | None = None,
    without: Sequence[IndexedGate] = (),
) -> Problem:
    """The problem that the evidence and the `wanted` variables depend on. By default all are wanted.

    Only the `allowed` states are kept. It can be `without` the tables and helpers of some gates that are not barren.
    """
    whole = whole_of(model)
    log_weights = np.zeros(whole.state_start[-1])
    if findings:
        log_weights += 1
        for variable, weights in findings.items():
            start = whole.state_start[variable]
            log_weights[start : start + len(weights)] = weights
        log_weights = logarithm(log_weights)
    if allowed is not None:
        log_weights[~allowed] = -np.inf
    if model.order is None:
        return whole.restricted(log_weights, whole.variables, whole.every_factor)
    order = model.order if wanted is None else model.order[ancestors(model, [*findings, *wanted])[model.order]]
    if not with_barren:
        return whole.restricted(log_weights, order, order)
    in_core = ancestors(model, list(findings))[order]
    barren = order[~in_core]
    variables = np.concatenate((order[in_core], barren))
    chosen = variables
    if without:
        variables = variables[~np.isin(variables, np.concatenate([gate.helpers for gate in without]))]
        chosen = variables[~np.isin(variables, [gate.child for gate in without])]
    return whole.restricted(log_weights, variables, chosen, len(barren))

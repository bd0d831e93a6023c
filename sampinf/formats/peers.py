"""Models to and from pgmpy and pyAgrum, which are imported only here and only when needed."""

from collections.abc import Sequence
from importlib import import_module
from itertools import combinations
from typing import Any

import numpy as np

from sampinf.errors import ModelError, SampinfError
from sampinf.model.factor import Factor
from sampinf.model.indexed import Floats
from sampinf.model.labels import as_label, as_labels, quoted
from sampinf.model.network import BayesianNetwork, MarkovNetwork, Model
from sampinf.model.node import Node


def from_pgmpy(model: Any) -> Model:
    """A copy of pgmpy's `DiscreteBayesianNetwork` or `DiscreteMarkovNetwork`. Names and states become text."""
    models = _peer("pgmpy.models")
    if isinstance(model, models.DiscreteBayesianNetwork):
        return _bayesian_from_pgmpy(model)
    if not isinstance(model, models.DiscreteMarkovNetwork):
        raise _wrong_kind(model, "pgmpy's DiscreteBayesianNetwork or DiscreteMarkovNetwork")
    states = {name: factor.state_names[name] for factor in reversed(model.factors) for name in factor.variables}
    if lacking := [str(name) for name in model.nodes if name not in states]:
        raise ModelError(f"no factor of the pgmpy model gives the states of {quoted(lacking)}")
    factors = [Factor(factor.variables, _aligned(factor, states)) for factor in model.factors]
    return MarkovNetwork({name: states[name] for name in model.nodes}, factors)


def _bayesian_from_pgmpy(model: Any) -> BayesianNetwork:
    cpds = {cpd.variable: cpd for cpd in model.cpds}
    if lacking := [str(name) for name in model.nodes if name not in cpds]:
        raise ModelError(f"the pgmpy model has no table for {quoted(lacking)}")
    states = {name: cpd.state_names[name] for name, cpd in cpds.items()}
    nodes = []
    for name in model.nodes:
        parents = cpds[name].variables[1:]
        if set(parents) != set(model.predecessors(name)):
            raise ModelError(f"in the pgmpy model, the table of {name!r} and its arcs name different parents")
        nodes.append(Node(name, states[name], parents, np.moveaxis(_aligned(cpds[name], states), 0, -1)))
    return BayesianNetwork(nodes)


def _aligned(factor: Any, states: dict[Any, Sequence[Any]]) -> Floats:
    """The factor's table with each axis in the order of `states`: every pgmpy factor has an order of its own."""
    table = np.asarray(factor.values, float)
    for axis, name in enumerate(factor.variables):
        what = f"the states of {as_label(name, 'the name of a variable')!r}"
        own, wanted = as_labels(factor.state_names[name], what), as_labels(states[name], what)
        if set(own) != set(wanted):
            raise ModelError(f"{what} are {quoted(wanted)} in one pgmpy table and {quoted(own)} in another")
        if own != wanted:
            table = table.take([own.index(state) for state in wanted], axis)
    return table


def to_pgmpy(model: Model) -> Any:
    """A copy as pgmpy's `DiscreteBayesianNetwork` or `DiscreteMarkovNetwork`. Noisy gates become full tables."""
    models, discrete = _peer("pgmpy.models"), _peer("pgmpy.factors.discrete")

    def states_of(names: Sequence[str]) -> dict[str, list[str]]:
        return {name: list(model.states[name]) for name in names}

    if isinstance(model, BayesianNetwork):
        result = models.DiscreteBayesianNetwork()
        result.add_nodes_from(model.variables)
        for name, parents in model.parents.items():
            result.add_edges_from([(parent, name) for parent in parents])
            *sizes, size = (table := model.table(name)).shape
            columns = table.reshape(-1, size).T
            # `add_cpds` and `add_factors` go through the whole model for each table.
            result.cpds.append(discrete.TabularCPD(name, size, columns, parents, sizes, states_of([name, *parents])))
        return result
    factors = _one_factor_per_scope(model)
    result = models.DiscreteMarkovNetwork()
    result.add_nodes_from(model.variables)
    for factor in factors:
        names, table = list(factor.variables), factor.table.copy()
        result.add_edges_from(combinations(names, 2))
        result.factors.append(discrete.DiscreteFactor(names, table.shape, table, states_of(names)))
    return result


def from_pyagrum(model: Any) -> Model:
    """A copy of pyAgrum's `BayesNet` or `MarkovRandomField`."""
    gum = _peer("pyagrum")
    if not isinstance(model, gum.BayesNet | gum.MarkovRandomField):
        raise _wrong_kind(model, "pyAgrum's BayesNet or MarkovRandomField")
    variables = [model.variable(node) for node in sorted(model.nodes())]
    states = {variable.name(): variable.labels() for variable in variables}
    if isinstance(model, gum.MarkovRandomField):
        scopes = sorted(model.factors(), key=sorted)
        return MarkovNetwork(states, [Factor(*_slowest_first(model.factor(scope))) for scope in scopes])
    nodes = []
    for name, labels in states.items():
        names, table = _slowest_first(model.cpt(name))
        nodes.append(Node(name, labels, names[:-1], table))
    return BayesianNetwork(nodes)


def _slowest_first(tensor: Any) -> tuple[list[str], Floats]:
    """A pyAgrum table's variables and entries. It lists the fastest variable first."""
    plain = _peer("pyagrum").Tensor()  # a gate's table is computed on demand, and its own `toarray` gives garbage
    for variable in tensor.variablesSequence():
        plain.add(variable)
    return [variable.name() for variable in reversed(tensor.variablesSequence())], plain.fillWith(tensor).toarray()


def to_pyagrum(model: Model) -> Any:
    """A copy as pyAgrum's `BayesNet` or `MarkovRandomField`. Noisy gates become full tables."""
    gum = _peer("pyagrum")
    factors = [] if isinstance(model, BayesianNetwork) else _one_factor_per_scope(model)
    result = gum.BayesNet() if isinstance(model, BayesianNetwork) else gum.MarkovRandomField()
    for name, states in model.states.items():
        result.add(gum.LabelizedVariable(name, name, list(states)))
    if isinstance(model, BayesianNetwork):
        for name, parents in model.parents.items():
            table = model.table(name)  # first, because it refuses a gate that is too large
            for parent in reversed(parents):
                result.addArc(parent, name)
            result.cpt(name).fillWith(table.ravel().tolist())
        return result
    result.beginTopologyTransformation()  # or each new factor rebuilds the graph
    for factor in factors:
        result.addFactor(list(reversed(factor.variables))).fillWith(factor.table.ravel().tolist())
    result.endTopologyTransformation()
    return result


def _one_factor_per_scope(model: object) -> list[Factor]:
    """The same product with no constant, no repeated scope and no variable left out, which the peers cannot hold."""
    if not isinstance(model, MarkovNetwork):
        raise _wrong_kind(model, "a BayesianNetwork or a MarkovNetwork")
    covered = {name for factor in model.factors for name in factor.variables}
    flat = [Factor([name], np.ones(len(states))) for name, states in model.states.items() if name not in covered]
    merged: dict[frozenset[str], Factor] = {}
    for factor in sorted([*model.factors, *flat], key=lambda factor: not factor.variables):
        scope = frozenset(factor.variables) or next(iter(merged))
        merged[scope] = merged[scope] * factor if scope in merged else factor
    return list(merged.values())


def _peer(module: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise SampinfError(f"this needs {package}, which cannot be imported: pip install {package}") from error


def _wrong_kind(given: object, wanted: str) -> ModelError:
    return ModelError(f"expected {wanted}, not {type(given).__module__}.{type(given).__name__}")

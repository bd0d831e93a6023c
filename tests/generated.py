"""Small random models with zeros, extreme entries and one-state variables, and evidence of every kind."""

import numpy as np

import sampinf as si

KINDS = ("plain", "zeros", "extremes")


def _entries(rng, shape, kind):
    entries = rng.gamma(0.8, size=shape) + 1e-3
    if kind == "zeros":
        entries *= rng.random(shape) > 0.25
    if kind == "extremes":
        entries *= 10.0 ** rng.choice([0, 0, 0, 0, -3, -9, -40], shape)
    return entries


def _states(rng, count):
    cards = rng.choice([1, 2, 2, 2, 2, 3, 3, 4], count)
    return {f"v{number}": [f"s{state}" for state in range(card)] for number, card in enumerate(cards)}


def bayesian(rng, kind, count=9):
    states, nodes = _states(rng, count), []
    for number, name in enumerate(states):
        parents = [f"v{parent}" for parent in rng.permutation(number)[: rng.integers(4)]]
        table = _entries(rng, [len(states[other]) for other in (*parents, name)], kind)
        table[table.sum(axis=-1) == 0] = 1
        nodes.append(si.Node(name, states[name], parents, table=table / table.sum(axis=-1, keepdims=True)))
    return si.BayesianNetwork([nodes[number] for number in rng.permutation(count)])


def markov(rng, kind, count=9):
    """One assignment is kept possible."""
    states, factors = _states(rng, count), []
    for _ in range(count + 3):
        scope = [f"v{number}" for number in rng.permutation(count)[: rng.choice([1, 2, 2, 2, 3])]]
        table = _entries(rng, [len(states[name]) for name in scope], kind)
        table.flat[0] = table.flat[0] or 1
        factors.append(si.Factor(scope, table))
    return si.MarkovNetwork(states, factors)


def findings(rng, model, count=3):
    """A state, a set of states or a likelihood on each of `count` variables. They may be impossible together."""
    evidence = {}
    for name in rng.permutation(model.variables)[:count].tolist():
        states = model.states[name]
        kinds = [
            str(rng.choice(states)),
            set(rng.choice(states, 2).tolist()),
            si.Likelihood(dict(zip(states, rng.uniform(0.05, 2, len(states)), strict=True))),
        ]
        evidence[name] = kinds[rng.choice([0, 0, 1, 2])]
    return evidence


def question(seed, directed, count=9):
    """A model and evidence that is possible. The kind of table follows from the seed."""
    rng = np.random.default_rng(seed)
    model = (bayesian if directed else markov)(rng, KINDS[seed % len(KINDS)], count)
    while (
        si.probability(model, evidence := findings(rng, model, rng.integers(4)), method="enumeration").log10 == -np.inf
    ):
        pass
    return model, evidence

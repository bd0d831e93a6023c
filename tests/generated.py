"""Small random models with zeros, extreme entries and one-state variables, and evidence of every kind."""

from itertools import combinations

import numpy as np
import scipy.special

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


def _effect(rng, card, extreme):
    """A distribution over a gate's states, which may be certain or very weak."""
    kind = rng.integers(5)
    if kind == 0:
        return np.eye(card)[rng.integers(card)]
    row = rng.dirichlet(np.ones(card)) * ((rng.random(card) > 0.3) | (kind > 1))
    row[1:] *= rng.choice([1, 1e-4, 1e-9, 1e-35]) if extreme else 1
    row[0] += max(1 - row.sum(), 0)
    return row


def gated(rng, count=10):
    """Noisy gates, plain OR gates and deterministic tables, which feed each other."""
    states, nodes, extreme = {}, [], rng.random() < 0.25
    for number in range(count):
        name, card = f"v{number}", rng.choice([2, 2, 2, 3, 4])
        parents = [f"v{parent}" for parent in rng.permutation(number)[: rng.integers(1, 5) * (number > 3)]]
        kind = rng.choice(["or", "noisy or", "noisy max", "function", "table"]) if parents else "table"
        card = 2 if "or" in kind else card
        states[name], shape = [f"s{state}" for state in range(card)], [len(states[parent]) for parent in parents]
        order = rng.permutation(states[name]).tolist()
        if kind == "table":
            table = rng.dirichlet(np.ones(card), shape)
        elif kind == "function":
            table = np.eye(card)[rng.integers(card, size=shape)]
        elif kind == "or":
            table = si.NoisyOr([{states[parent][-1]: 1.0} for parent in parents], on=order[1])
        else:
            rows = [{state: _effect(rng, card, extreme) for state in states[parent][1:]} for parent in parents]
            leak = _effect(rng, card, extreme) if rng.random() < 0.6 else np.eye(card)[0]
            if kind == "noisy or":
                table = si.NoisyOr([{s: row[1] for s, row in own.items()} for own in rows], leak[1], on=order[1])
            else:
                ranks = np.argsort(order)
                table = si.NoisyMax([{s: row[ranks] for s, row in own.items()} for own in rows], leak[ranks], order)
        nodes.append(si.Node(name, states[name], parents, table=table))
    return si.BayesianNetwork(nodes)


def fault_tree(rng, count=11):
    """OR gates and tables of AND over shared events. The last two nodes are noisy signs of the top gates."""
    states, nodes = ["s0", "s1"], []
    for number in range(count):
        parents = [f"v{parent}" for parent in rng.permutation(number)[: rng.integers(3, 5)]]
        if number < 5:
            parents, table = [], rng.dirichlet([6, 2])
        elif number >= count - 2:
            parents = [f"v{parent}" for parent in range(number - 4, number - 1)]
            table = si.NoisyOr([{"s1": effect} for effect in rng.random(3)], rng.choice([0, 0.1]), on="s1")
        elif rng.random() < 0.7:
            table = si.NoisyOr([{rng.choice(states): 1.0} for _ in parents], on=rng.choice(states))
        else:
            parents, table = parents[:2], np.eye(2)[np.array([[0, 0], [0, 1]])]
        nodes.append(si.Node(f"v{number}", states, parents, table=table))
    return si.BayesianNetwork(nodes)


def potts(rng, count=5):
    """Tables of two variables that favour or forbid like states, each variable with its own order of labels."""
    card, hard = rng.choice([2, 3, 4]), rng.random() < 0.4
    labels = {f"v{number}": rng.permutation(card) for number in range(count)}
    factors = [si.Factor([name], rng.uniform(0.3, 1, card)) for name in labels]
    for _ in range(count + 2):
        pair = rng.permutation(list(labels))[:2].tolist()
        table = np.exp(rng.normal(0.5, 1.5) * (labels[pair[0]][:, None] == labels[pair[1]]))
        table *= rng.random(table.shape) > 0.2 * hard
        table[0, 0] = table[0, 0] or 1
        factors.append(si.Factor(pair, table))
    return si.MarkovNetwork(dict.fromkeys(labels, [f"s{state}" for state in range(card)]), factors)


def many_states(rng):
    """Tables that are too long to look up in registers."""
    states = {f"v{n}": [f"s{state}" for state in range(card)] for n, card in enumerate([rng.integers(17, 70), 9, 9])}
    shapes = {("v0", "v1"): (len(states["v0"]), 9), ("v2", "v0"): (9, len(states["v0"])), ("v1", "v2"): (9, 9)}
    return si.MarkovNetwork(states, [si.Factor(own, _entries(rng, shape, "zeros")) for own, shape in shapes.items()])


def constrained(rng, count=7):
    """Tables that make a variable a function of others where they allow it any state. The functions may form cycles."""
    states = _states(rng, count)
    factors = [si.Factor([name], rng.uniform(0.2, 1, len(own))) for name, own in states.items()]
    for _ in range(4):
        scope = [f"v{number}" for number in rng.permutation(count)[: rng.choice([2, 3, 3, 4])]]
        *shape, card = (len(states[name]) for name in scope)
        table = np.eye(card)[rng.integers(card, size=shape)] * _entries(rng, [*shape, 1], "zeros")
        table.reshape(-1, card)[0] = np.eye(card)[0]
        factors.append(si.Factor(scope, table))
    return si.MarkovNetwork(states, factors)


def mostly_zeros(rng, count=8, weights=(0.5, 1e-30, 7)):
    """Random constraints with few distinct weights, so that entries merge into cubes. It may allow no assignment."""
    states = _states(rng, count) | ({"v0": [f"s{state}" for state in range(19)]} if rng.random() < 0.2 else {})
    factors = [si.Factor([name], rng.choice([0.3, 1, 2], len(own))) for name, own in states.items()]
    for _ in range(rng.integers(3, 9)):
        scope = [f"v{number}" for number in rng.permutation(count)[: rng.choice([2, 2, 3, 4])]]
        values = [0, 1, *rng.choice([0, 1, 1, *weights], 2)]
        factors.append(si.Factor(scope, rng.choice(values, [len(states[name]) for name in scope]) + 0.0))
        if not factors[-1].table.any():
            factors.pop()
    return si.MarkovNetwork(states, factors)


def queens(size, rng=None):
    """A boolean for each square. With `rng`, the squares have weights."""
    squares = {f"q{row}_{column}": (row, column) for row, column in np.ndindex(size, size)}
    one = np.indices([2] * size).sum(axis=0) == 1
    factors = [si.Factor([f"q{row}_{column}" for column in range(size)], 1.0 * one) for row in range(size)]
    for (first, (a, b)), (second, (c, d)) in combinations(squares.items(), 2):
        if a != c and (b == d or abs(a - c) == abs(b - d)):
            factors.append(si.Factor([first, second], [[1, 1], [1, 0]]))
    factors += [si.Factor([name], [1, rng.uniform(0.5, 2)]) for name in squares if rng]
    return si.MarkovNetwork(dict.fromkeys(squares, ["no", "yes"]), factors)


def pigeons(count, holes):
    """No two share a hole. With too few holes, a SAT solver takes exponential time to prove that."""
    names = [f"p{number}" for number in range(count)]
    factors = [si.Factor(pair, 1 - np.eye(holes)) for pair in combinations(names, 2)]
    return si.MarkovNetwork(dict.fromkeys(names, [f"h{hole}" for hole in range(holes)]), factors)


FAMILIES = {
    "bayesian": lambda rng: bayesian(rng, rng.choice(KINDS)),
    "markov": lambda rng: markov(rng, rng.choice(KINDS), 8),
    "gated": gated,
    "fault tree": fault_tree,
    "potts": potts,
    "many states": many_states,
    "constrained": constrained,
}


def family_question(family, seed):
    """A model of one of the `FAMILIES`, and evidence that is possible."""
    rng = np.random.default_rng(seed)
    model = FAMILIES[family](rng)
    while True:
        evidence = findings(rng, model, rng.integers(2, 6) if family in ("bayesian", "gated") else rng.integers(2))
        if family == "fault tree":
            evidence |= {name: str(rng.choice(["s0", "s1"], p=[0.2, 0.8])) for name in model.variables[-2:]}
        if si.probability(model, evidence, method="enumeration").log10 > -np.inf:
            return model, evidence


def pinned_field(count=50, coupling=-0.01, pull=12.0):
    """A dense, weak field that a cause pins to all ones. The cause's prior gives it a posterior of exactly 0.3."""
    ones, names = np.arange(count + 1), [f"x{number}" for number in range(count)]
    weights = scipy.special.comb(count, ones) * np.exp(coupling * ((2 * ones - count) ** 2 - count) / 2)
    odds = 3 / 7 * weights.sum() / (weights @ np.exp(pull * (ones - count)))
    factors = [si.Factor(pair, np.exp(coupling * (2 * np.eye(2) - 1))) for pair in combinations(names, 2)]
    factors += [si.Factor(["cause", name], [[1, 1], [np.exp(-pull), 1]]) for name in names]
    return si.MarkovNetwork(dict.fromkeys([*names, "cause"], ["0", "1"]), [*factors, si.Factor(["cause"], [1, odds])])

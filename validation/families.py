"""Models that are too wide to eliminate, with exact answers that owe nothing to sampinf.

Each family has a symmetry or a small sufficient statistic that its graph does not show. A generator takes a seed and
sizes, and returns a `Case` whose variables and factors are in random order. `FAMILIES` has each at full size.
"""

import math
from functools import partial, reduce
from itertools import combinations, product

import numpy as np
from questions import Case
from scipy import sparse
from scipy.sparse.linalg import LinearOperator
from scipy.special import comb, logsumexp, softmax
from scipy.stats import binom

import sampinf as si

OFF_ON = ["off", "on"]


def _mixed(rng, items):
    items = list(items)
    rng.shuffle(items)
    return items


def _case(name, model, evidence, log_total, marginals):
    return Case(name, None, evidence, {"marginals": marginals, "log10_pr": float(log_total) / math.log(10)}, model)


def _field(rng, names, factors, states=OFF_ON):
    return si.MarkovNetwork(dict.fromkeys(_mixed(rng, names), states), _mixed(rng, factors))


def _network(rng, nodes):
    return si.BayesianNetwork(_mixed(rng, nodes))


def _coin(on):
    return np.stack([1 - np.asarray(on, float), on], axis=-1)


def _logic(name, inputs, rule):
    """A node that is on where `rule` holds of the number of its inputs that are on, as a plain table."""
    return si.Node(name, OFF_ON, list(inputs), _coin(rule(np.indices([2] * len(inputs)).sum(0))))


def _logic_tree(name, inputs, rule, fan_in):
    """The nodes that apply an associative `rule` to all the `inputs`. The last is `name`."""
    nodes, waiting = [], list(inputs)
    while len(waiting) > fan_in:
        nodes.append(_logic(f"{name}_{len(nodes)}", waiting[:fan_in], rule))
        waiting = [*waiting[fan_in:], nodes[-1].name]
    return [*nodes, _logic(name, waiting, rule)]


def _forward_backward(start, steps, end):
    """ln of start' (sum of steps[0]) (sum of steps[1]) ... end, and the share of each matrix of each step in it."""
    messages, log_total = [np.asarray(start, float)], 0.0
    for step in steps:
        message = sum(matrix.T @ messages[-1] for matrix in step)
        log_total += math.log(message.sum())
        messages.append(message / message.sum())
    log_total += math.log(messages.pop() @ end)
    shares = []
    for step in reversed(steps):
        parts = np.array([matrix @ end for matrix in step])
        weights = parts @ messages.pop()
        shares.append(weights / weights.sum())
        end = parts.sum(0) / parts.max()
    return log_total, np.array(shares[::-1])


def _by_count(weights, log_by_count):
    """ln Z and the marginals of bits with these own `weights`, and a factor on how many of them are on."""
    stay, rise = (sparse.eye_array(len(weights) + 1, k=k, format="csr") for k in (0, 1))
    steps, peak = [(off * stay, on * rise) for off, on in weights], log_by_count.max()
    log_total, marginals = _forward_backward(np.arange(len(weights) + 1) == 0, steps, np.exp(log_by_count - peak))
    return log_total + peak, marginals


def _unlike_pairs(count):
    """The pairs of bits that differ, for each number of them that are on."""
    return np.arange(count + 1) * np.arange(count, -1, -1)


def _log_torus(side, coupling):
    """ln Z of the Ising model on a square torus, by Kaufman's formula."""
    angles = np.pi * np.arange(1, 2 * side) / side
    gamma = np.arccosh(math.cosh(2 * coupling) / math.tanh(2 * coupling) - np.cos(angles))
    half = side / 2 * np.append(2 * coupling + math.log(math.tanh(coupling)), gamma)
    terms = np.array([2 * function(half[first::2]) for first in (0, 1) for function in (np.cosh, np.sinh)])
    log_sum = logsumexp(np.log(abs(terms)).sum(1), b=np.sign(terms).prod(1))
    return side**2 / 2 * math.log(2 * math.sinh(2 * coupling)) + log_sum - math.log(2)


def torus(seed, side, coupling):
    """An Ising torus with randomly relabelled spins, one of them observed. Its neighbours follow from d ln Z / dJ."""
    rng = np.random.default_rng(seed)
    signs = {site: rng.choice([-1, 1]) * np.array([-1, 1]) for site in product(range(side), repeat=2)}
    names = {site: "s{}_{}".format(*site) for site in signs}
    edges = [((x, y), other) for x, y in signs for other in (((x + 1) % side, y), (x, (y + 1) % side))]
    factors = [si.Factor([names[a], names[b]], np.exp(coupling * np.outer(signs[a], signs[b]))) for a, b in edges]
    step = 1e-4
    slope = np.dot([1, -8, 8, -1], [_log_torus(side, coupling + k * step) for k in (-2, -1, 1, 2)]) / (12 * step)
    beside = [(0, 1), (1, 0), (0, side - 1), (side - 1, 0)]
    marginals = {names[site]: (1 + slope / len(edges) * signs[0, 0][1] * signs[site]) / 2 for site in beside}
    log_total = _log_torus(side, coupling) - math.log(2)
    return _case("torus", _field(rng, names.values(), factors), {names[0, 0]: "on"}, log_total, marginals)


def mean_field(seed, count, strength):
    """The Curie-Weiss model in a random field. Above a `strength` of 1 it has two phases, of unequal weight."""
    rng, names = np.random.default_rng(seed), [f"s{at}" for at in range(count)]
    fields = rng.normal(0, 0.3, count)
    weights = np.exp(np.outer(fields - fields.mean() + 0.5 / count, [-1, 1]))
    penalty = 2 * strength / count
    factors = [si.Factor([name], row) for name, row in zip(names, weights, strict=True)]
    factors += [si.Factor(pair, np.exp(penalty * (np.eye(2) - 1))) for pair in combinations(names, 2)]
    log_total, marginals = _by_count(weights, -penalty * _unlike_pairs(count))
    return _case("mean-field", _field(rng, names, factors), {}, log_total, dict(zip(names, marginals, strict=True)))


def pinned(seed, count):
    """A very rare cause sets every unit to a pattern, which a weak test on each pair favours: a narrow second mode."""
    rng, names = np.random.default_rng(seed), [f"u{at}" for at in range(count)]
    pattern, penalty = rng.integers(2, size=count), 1.2 / count
    matching = _coin([rng.uniform(0.3, 0.6, count), np.full(count, 0.999)])  # [cause, unit, whether it matches]
    solved = [_by_count(weights, -penalty * _unlike_pairs(count)) for weights in matching]
    log_likelihoods = np.array([log_total for log_total, _ in solved])
    prior = softmax(np.log([0.7, 0.3]) - log_likelihoods)
    posterior = softmax(np.log(prior) + log_likelihoods)
    matches = np.tensordot(posterior, [shares for _, shares in solved], 1)
    nodes, marginals, evidence = [si.Node("cause", OFF_ON, table=prior)], {"cause": posterior}, {}
    columns = [[1 - bit, bit] for bit in pattern]
    for at, name in enumerate(names):
        nodes.append(si.Node(name, OFF_ON, ["cause"], matching[:, at, columns[at]]))
        marginals[name] = matches[at, columns[at]]
    for a, b in combinations(range(count), 2):
        passes = np.exp(-penalty * np.not_equal.outer(columns[a], columns[b]))
        nodes.append(si.Node(f"t{a}_{b}", OFF_ON, [names[a], names[b]], _coin(passes)))
        evidence[nodes[-1].name] = "on"
    return _case("pinned", _network(rng, nodes), evidence, logsumexp(np.log(prior) + log_likelihoods), marginals)


def smokers(seed, people):
    """The friends-and-smokers Markov logic network, with a third of the diagnoses known. By lifted counting."""
    rng = np.random.default_rng(seed)
    habit = np.exp(np.outer(rng.normal(0.15, 0.4, people), [0, 1]))
    causes = np.exp([[0, -1.5], [-1.5, -1.0]])  # [smokes, cancer]
    alike = np.stack([np.ones((2, 2)), 3.5 / people * np.exp(1.5 * (np.eye(2) - 1))], axis=-1)  # [., ., friends]
    known = {person: rng.integers(2) for person in range(people // 3)}
    factors = [si.Factor([f"smokes{p}"], habit[p] * [1, 3]) for p in range(people)]
    factors += [si.Factor([f"smokes{p}", f"cancer{p}"], causes) for p in range(people)]
    for a, b in combinations(range(people), 2):
        factors.append(si.Factor([f"smokes{a}", f"smokes{b}", f"friends{a}_{b}"], alike))
    seen = np.array([causes * (np.eye(2)[known[p]] if p in known else 1) for p in range(people)])
    same, unlike = np.log(alike[0].sum(1))
    by_count = same * math.comb(people, 2) + (unlike - same) * _unlike_pairs(people)
    log_total, smokes = _by_count(habit * [1, 3] * seen.sum(2), by_count)
    marginals = {f"smokes{p}": smokes[p] for p in range(people)}
    marginals |= {f"cancer{p}": smokes[p] / causes.sum(1) @ causes for p in range(people) if p not in known}
    model = _field(rng, sorted({name for factor in factors for name in factor.variables}), factors)
    return _case("smokers", model, {f"cancer{p}": OFF_ON[state] for p, state in known.items()}, log_total, marginals)


def _multipartite(rng, weights, edge):
    """A complete multipartite graph with `weights` [part, vertex, state], and its vertices' names in that order."""
    names = {vertex: "v{}_{}".format(*vertex) for vertex in np.ndindex(weights.shape[:2])}
    factors = [si.Factor([name], weights[vertex]) for vertex, name in names.items()]
    factors += [si.Factor([names[a], names[b]], edge) for a, b in combinations(names, 2) if a[0] != b[0]]
    return _field(rng, names.values(), factors, [str(state) for state in range(len(edge))]), list(names.values())


def colouring(seed, parts, size, colours):
    """Weighted proper colourings of a complete multipartite graph, whose parts use disjoint sets of colours."""
    rng = np.random.default_rng(seed)
    weights = rng.lognormal(0, 0.5, (parts, size, colours))
    model, names = _multipartite(rng, weights, 1 - np.eye(colours))
    sets = np.arange(2**colours)
    holds = (sets[:, None] >> np.arange(colours)) & 1
    moebius = reduce(np.kron, [np.array([[1, 0], [-1, 1]])] * colours)
    allowed = weights @ holds.T  # [part, vertex, set]
    exactly = allowed.prod(1) @ moebius.T  # the weight of a part's colourings that use all of a set and no more
    disjoint, rows = (sets[:, None] & sets) == 0, []
    for part in range(parts):
        others = 1.0 * (sets == 0)
        for own in np.delete(exactly, part, axis=0):
            others = np.bincount((sets[:, None] | sets)[disjoint], np.outer(others, own)[disjoint])
        by_set = disjoint @ others @ moebius
        rows += [weights[part, v] * (by_set * np.delete(allowed[part], v, 0).prod(0) @ holds) for v in range(size)]
    marginals = {name: row / row.sum() for name, row in zip(names, rows, strict=True)}
    return _case("colouring", model, {}, math.log(rows[0].sum()), marginals)


def independent_sets(seed, parts, size):
    """The hard-core model on a complete multipartite graph: a mode for each part, joined only by the empty set."""
    rng = np.random.default_rng(seed)
    activity = rng.lognormal(0, 0.25, (parts, size))
    model, names = _multipartite(rng, np.stack([np.ones_like(activity), activity], -1), np.array([[1, 1], [1, 0]]))
    within = (1 + activity).prod(1, keepdims=True)
    total = 1 + (within - 1).sum()
    marginals = _coin((within / total * activity / (1 + activity)).ravel())
    return _case("independent-sets", model, {}, math.log(total), dict(zip(names, marginals, strict=True)))


def _moves(targets, weights):
    """The matrix that takes each state to its target, with its weight."""
    count = len(targets)
    return sparse.csr_array((weights * np.ones(count), targets, np.arange(count + 1)), shape=(count, count))


def matching(seed, workers, jobs):
    """Weighted matchings of a complete bipartite graph, with a bit for each edge. By the set of busy workers."""
    rng = np.random.default_rng(seed)
    weights = rng.lognormal(0, 1, (jobs, workers))
    names = {edge: "e{}_{}".format(*edge) for edge in np.ndindex(jobs, workers)}
    clashes = [(a, b) for a, b in combinations(names, 2) if a[0] == b[0] or a[1] == b[1]]
    factors = [si.Factor([name], [1, weights[edge]]) for edge, name in names.items()]
    factors += [si.Factor([names[a], names[b]], [[1, 1], [1, 0]]) for a, b in clashes]
    busy = np.arange(2**workers)
    hires = [_moves(busy | 1 << worker, (busy >> worker) & 1 == 0) for worker in range(workers)]
    steps = [[*(weight * hire for weight, hire in zip(row, hires, strict=True)), _moves(busy, 1)] for row in weights]
    log_total, shares = _forward_backward(busy == 0, steps, np.ones(len(busy)))
    marginals = {name: _coin(shares[edge]) for edge, name in names.items()}
    return _case("matching", _field(rng, names.values(), factors), {}, log_total, marginals)


def _kronecker(matrices):
    """The Kronecker product, which is never formed."""

    def apply(factors, vector):
        for matrix in factors:
            vector = (matrix @ vector.reshape(len(matrix), -1)).T
        return vector.ravel()

    size = math.prod(map(len, matrices))
    transposed = [matrix.T for matrix in matrices]
    return LinearOperator((size, size), partial(apply, matrices), partial(apply, transposed), dtype=float)


def _explains(effect, grade, size):
    """How one cause raises the number, among `size` like findings, that have reached their grade, passing none."""
    if grade == 0:
        return np.array([[effect[0] ** size]])
    before, after = np.indices((size + 1, size + 1))
    below, reach = effect[:grade].sum(), effect[grade]
    gained = np.maximum(after - before, 0)
    return comb(size - before, after - before) * reach**gained * below ** (size - after) * (below + reach) ** before


def diagnosis(seed, diseases, positive, negative, size, grades=2):
    """Diseases under noisy-OR findings, or noisy-MAX with more `grades`.

    There are `positive` and `negative` groups of `size` findings. Those of a group have the same gate and the same
    outcome, so it is enough to count how many of each group are explained.
    """
    rng, groups = np.random.default_rng(seed), positive + negative
    priors, states = 10 ** rng.uniform(-3.3, -1.7, diseases), [str(grade) for grade in range(grades)]
    observed = [*rng.integers(1, grades, positive), *[0] * negative]
    linked = rng.random((diseases, groups)) < max(0.15, 2 / diseases)
    strengths = np.vstack([linked * rng.beta(1, 2, linked.shape), 10 ** rng.uniform(-3, -2, groups)])[..., None]
    effects = np.concatenate([1 - strengths, strengths * rng.dirichlet([2] * (grades - 1), strengths.shape[:2])], -1)
    nodes, evidence = [si.Node(f"d{d}", OFF_ON, table=_coin(prior)) for d, prior in enumerate(priors)], {}
    for group, copy in np.ndindex(groups, size):
        causes, leak = {f"d{d}": effects[d, group] for d in _mixed(rng, linked[:, group].nonzero()[0])}, effects[-1]
        if grades == 2:
            gate = si.NoisyOr({name: row[1] for name, row in causes.items()}, leak[group, 1])
        else:
            gate = si.NoisyMax(causes, leak[group])
        nodes.append(si.Node(f"f{group}_{copy}", states, table=gate))
        evidence[nodes[-1].name] = states[observed[group]]
    *present, leaks = (
        _kronecker([_explains(*pair, size) for pair in zip(row, observed, strict=True)]) for row in effects
    )
    counts = np.arange(leaks.shape[0])
    steps = [(_moves(counts, 1 - prior), prior * matrix) for prior, matrix in zip(priors, present, strict=True)]
    log_total, shares = _forward_backward(leaks.T @ (1.0 * (counts == 0)), steps, 1.0 * (counts == counts[-1]))
    marginals = {f"d{d}": row for d, row in enumerate(shares)}
    return _case("noisy-or" if grades == 2 else "noisy-max", _network(rng, nodes), evidence, log_total, marginals)


def k_out_of_n(seed, k, n):
    """A system that failed, as it does when any k of n parts do: an AND for each cut set, under a tree of ORs."""
    rng, names = np.random.default_rng(seed), [f"part{at}" for at in range(n)]
    priors = _coin(10 ** rng.uniform(-5, -3, n))
    cuts = [_logic(f"cut{at}", cut, lambda on: on == k) for at, cut in enumerate(combinations(names, k))]
    nodes = [si.Node(name, OFF_ON, table=prior) for name, prior in zip(names, priors, strict=True)]
    nodes += cuts + _logic_tree("top", _mixed(rng, (cut.name for cut in cuts)), lambda on: on > 0, 4)
    log_total, marginals = _by_count(priors, np.where(np.arange(n + 1) >= k, 0, -np.inf))
    return _case("k-out-of-n", _network(rng, nodes), {"top": "on"}, log_total, dict(zip(names, marginals, strict=True)))


def appliances(seed, each, steps):
    """A factorial hidden Markov model: `each` appliances of load 1 and of load 2, and a noisy meter of their total."""
    rng, on = np.random.default_rng(seed), np.arange(each + 1)
    switching = {1: (0.1, 0.85), 2: (0.05, 0.9)}  # by load: the chance of being on, after off and after on
    first, levels = 0.35, np.arange(3 * each + 1)
    meter = softmax(-1.5 * abs(levels[:, None] - levels), axis=1)
    moves = [
        [np.convolve(binom.pmf(on[: each - k + 1], each - k, rise), binom.pmf(on[: k + 1], k, stay)) for k in on]
        for rise, stay in switching.values()
    ]
    move, totals = np.kron(*moves), np.add.outer(on, 2 * on).ravel()
    chances = np.kron(*[binom.pmf(on, each, first)] * 2)
    nodes, evidence, likelihoods, forward, log_total = [], {}, [], [], 0.0
    state, belief = rng.choice(len(chances), p=chances), chances
    for t in range(steps):
        terms = []  # each a name, and the value of each of its states
        for load, unit in _mixed(rng, product(switching, range(each))):
            past = ([f"a{load}_{unit}_{t - 1}"], _coin(switching[load])) if t else ([], _coin(first))
            nodes.append(si.Node(f"a{load}_{unit}_{t}", OFF_ON, *past))
            terms.append((nodes[-1].name, np.array([0, load])))
        while len(terms) > 1:
            (left, left_values), (right, right_values), *terms = terms
            sums = np.add.outer(left_values, right_values)
            values = levels[: sums.max() + 1]
            nodes.append(si.Node(f"sum{len(terms)}_{t}", values.tolist(), [left, right], np.eye(len(values))[sums]))
            terms.append((nodes[-1].name, values))
        nodes.append(si.Node(f"meter{t}", levels.tolist(), [f"sum0_{t}"], meter))
        reading = rng.choice(levels, p=meter[totals[state]])
        evidence[f"meter{t}"], state = str(reading), rng.choice(len(move), p=move[state])
        likelihoods.append(meter[totals, reading])
        log_total += math.log(belief @ likelihoods[t])
        forward.append(belief * likelihoods[t] / (belief @ likelihoods[t]))
        belief = forward[t] @ move
    marginals, backward = {}, np.ones(len(move))
    for t in range(steps - 1, -1, -1):
        backward /= forward[t] @ backward
        counts = (forward[t] * backward).reshape(each + 1, -1)
        marginals[f"sum0_{t}"] = np.bincount(totals, counts.ravel())
        marginals |= {f"a{load}_0_{t}": _coin(counts.sum(2 - load) @ on / each) for load in switching}
        backward = move @ (likelihoods[t] * backward)
    return _case("appliances", _network(rng, nodes), evidence, log_total, marginals)


def code(seed, bits, checks, noise):
    """A parity-check code, each bit in three checks, over a Gaussian channel. By the trellis of its syndromes."""
    rng, names = np.random.default_rng(seed), [f"b{at}" for at in range(bits)]
    member = np.array([rng.permutation(checks) < 3 for _ in names])
    sent = rng.integers(2, size=bits)
    heard = 2 * sent - 1 + rng.normal(0, noise, bits)
    priors = softmax(np.outer(heard, [-1, 1]) / noise**2, axis=1)
    nodes = [si.Node(name, OFF_ON, table=prior) for name, prior in zip(names, priors, strict=True)]
    for check in range(checks):
        inputs = _mixed(rng, (names[at] for at in member[:, check].nonzero()[0]))
        nodes += _logic_tree(f"check{check}", inputs, lambda on: on % 2, 6)
    parities, powers, syndromes = sent @ member % 2, 2 ** np.arange(checks), np.arange(2**checks, dtype=np.int32)
    steps = [
        (_moves(syndromes, off), _moves(syndromes ^ int(column), on))
        for (off, on), column in zip(priors, member @ powers, strict=True)
    ]
    log_total, marginals = _forward_backward(syndromes == 0, steps, 1.0 * (syndromes == parities @ powers))
    evidence = {f"check{check}": OFF_ON[parity] for check, parity in enumerate(parities)}
    return _case("code", _network(rng, nodes), evidence, log_total, dict(zip(names, marginals, strict=True)))


def mixture(seed, kinds, copies, features):
    """Two clusters with unknown rates, whose labels can swap. The items repeat, so count each kind's labels."""
    rng, rates, share = np.random.default_rng(seed), np.array([0.2, 0.5, 0.8]), 0.5 + 0.25 / copies
    items = (rng.random((kinds, features)) < 0.5).astype(int)
    emission = _coin(np.stack(np.meshgrid(rates, rates, indexing="ij")))  # [label, rate 0, rate 1, feature]
    names = {at: "rate{}_{}".format(*at) for at in np.ndindex(2, features)}
    nodes, evidence = [si.Node(name, ["low", "even", "high"], table=[1 / 3] * 3) for name in names.values()], {}
    for kind, copy in np.ndindex(kinds, copies):
        nodes.append(si.Node(label := f"label{kind}_{copy}", OFF_ON, table=_coin(share)))
        for f in range(features):
            nodes.append(si.Node(f"x{kind}_{copy}_{f}", OFF_ON, [label, names[0, f], names[1, f]], emission))
            evidence[nodes[-1].name] = OFF_ON[items[kind, f]]
    counts = np.indices([copies + 1] * kinds).reshape(kinds, -1).T
    members = np.stack([copies - counts, counts])  # [cluster, split, kind]
    logs = (members @ items)[..., None] * np.log(rates) + (members @ (1 - items))[..., None] * np.log(1 - rates)
    by_split = binom.logpmf(counts, copies, share).sum(1) + (logsumexp(logs, -1) - math.log(3)).sum((0, 2))
    posterior = softmax(by_split)
    by_rate = np.einsum("s,csfr->cfr", posterior, softmax(logs, -1))
    marginals = {name: by_rate[at] for at, name in names.items()}
    marginals |= {f"label{kind}_0": _coin(on) for kind, on in enumerate(posterior @ counts / copies)}
    return _case("mixture", _network(rng, nodes), evidence, logsumexp(by_split), marginals)


def parity_grid(seed, side, observed):
    """A grid network with likely evidence. A cell is the XOR of those above and to its left, and a quarter are noisy.

    Each cell is then the XOR of a set of independent flips, so its Walsh transform is a product.
    """
    rng, cells = np.random.default_rng(seed), list(np.ndindex(side, side))
    noisy = rng.permutation(len(cells)) < len(cells) / 4
    flips = noisy * rng.uniform(0.1, 0.5, len(cells)) / side
    nodes, sources = [], {}
    for at, (x, y) in enumerate(cells):
        above = [cell for cell in ((x - 1, y), (x, y - 1)) if cell in sources]
        sources[x, y] = reduce(np.logical_xor, [sources[cell] for cell in above], np.arange(len(cells)) == at)
        odd = np.indices([2] * len(above)).sum(0) % 2
        nodes.append(si.Node(f"c{x}_{y}", OFF_ON, [f"c{a}_{b}" for a, b in above], _coin(abs(odd - flips[at]))))
    seen = [cells[-1], *_mixed(rng, cells[len(cells) // 2 : -1])][:observed]
    subsets = np.array(list(product([0, 1], repeat=observed))) @ np.array([sources[cell] for cell in seen]) % 2

    def transform(extra):
        return np.where(subsets ^ extra, 1 - 2 * flips, 1).prod(1).mean()

    total = transform(0)
    marginals = {f"c{x}_{y}": _coin(max(0, 1 - transform(sources[x, y]) / total) / 2) for x, y in cells}
    evidence = {f"c{x}_{y}": "off" for x, y in seen}
    marginals = {name: row for name, row in marginals.items() if name not in evidence}
    return _case("parity-grid", _network(rng, nodes), evidence, math.log(total), marginals)


def _one_hot(name, chances):
    """A boolean for each value, of which the first that comes on is the only one."""
    nodes, left = [], np.cumsum(chances[::-1])[::-1]
    for value, chance in enumerate(chances):
        none_yet = np.indices([2] * value).sum(0) == 0
        earlier = [node.name for node in nodes]
        nodes.append(si.Node(f"{name}_{value}", OFF_ON, earlier, _coin(none_yet * chance / left[value])))
    return nodes


def _counter(name, inputs, most):
    """Nodes `name`_k that are on if at least k of the `inputs` are, for k up to `most`."""
    nodes, counts = [], inputs[:1]
    for at, new in enumerate(inputs[1:], 2):
        before, counts = counts, [f"{name}_{k}" + f"_of_{at}" * (at < len(inputs)) for k in range(1, min(at, most) + 1)]
        for k, own in enumerate(counts):
            needed, enough = [new, *before[k - 1 : k]], before[k : k + 1]
            bits = np.indices([2] * (len(needed) + len(enough)))
            on = bits[: len(needed)].all(0) | bits[len(needed) :].any(0)
            nodes.append(si.Node(own, OFF_ON, needed + enough, _coin(on)))
    return nodes


def mastermind(seed, pegs, colours, rounds):
    """A hidden code and hidden guesses, with a boolean for each colour of each peg. Only the scores are seen.

    Given the code the rounds are independent, so the answer is a sum over pairs of rows of pegs.
    """
    rng, rows = np.random.default_rng(seed), np.array(list(product(range(colours), repeat=pegs)))
    has = rows[..., None] == np.arange(colours)  # [row, peg, colour]
    chances = rng.dirichlet(np.full(colours, 2.0), (rounds + 1, pegs))
    priors = chances[:, np.arange(pegs), rows].prod(-1)
    black = sum(np.equal.outer(own, own).astype(np.int8) for own in rows.T)
    common = sum(np.minimum.outer(own, own) for own in has.sum(1).T.astype(np.int8))
    nodes, evidence, fits, code = [], {}, [], rng.integers(len(rows))
    for row in range(rounds + 1):  # row 0 is the code
        nodes += [node for peg in range(pegs) for node in _one_hot(f"r{row}_p{peg}", chances[row, peg])]
        for colour in range(colours):
            nodes += _counter(f"r{row}_c{colour}", [f"r{row}_p{peg}_{colour}" for peg in range(pegs)], pegs)
    for row in range(1, rounds + 1):
        places = [f"p{peg}_{colour}" for peg, colour in product(range(pegs), range(colours))]
        amounts = [f"c{colour}_{k}" for colour, k in product(range(colours), range(1, pegs + 1))]
        nodes += [
            _logic(f"both{row}_{own}", [f"r0_{own}", f"r{row}_{own}"], lambda on: on == 2) for own in places + amounts
        ]
        guess = rng.integers(len(rows))
        for name, inputs, scores in (("black", places, black), ("common", amounts, common)):
            nodes += _counter(f"{name}{row}", [f"both{row}_{own}" for own in inputs], pegs)
            evidence |= {f"{name}{row}_{k}": OFF_ON[int(scores[code, guess] >= k)] for k in range(1, pegs + 1)}
        fits.append((black == black[code, guess]) & (common == common[code, guess]))
    likelihoods = np.array([fit @ prior for fit, prior in zip(fits, priors[1:], strict=True)])
    joints = [priors[0] * likelihoods.prod(0)]
    for at, fit in enumerate(fits):
        joints.append(priors[at + 1] * (priors[0] * np.delete(likelihoods, at, 0).prod(0) @ fit))
    shares = np.tensordot(np.array(joints) / joints[0].sum(), has, 1)
    marginals = {
        f"r{row}_p{peg}_{colour}": _coin(min(shares[row, peg, colour], 1))
        for row, peg, colour in np.ndindex(shares.shape)
    }
    return _case("mastermind", _network(rng, nodes), evidence, math.log(joints[0].sum()), marginals)


FAMILIES = {
    "torus": partial(torus, side=32, coupling=0.44),
    "mean-field": partial(mean_field, count=120, strength=1.6),
    "pinned": partial(pinned, count=70),
    "smokers": partial(smokers, people=60),
    "colouring": partial(colouring, parts=4, size=8, colours=8),
    "independent-sets": partial(independent_sets, parts=4, size=30),
    "matching": partial(matching, workers=12, jobs=16),
    "noisy-or": partial(diagnosis, diseases=400, positive=4, negative=4, size=11),
    "noisy-max": partial(diagnosis, diseases=300, positive=4, negative=3, size=8, grades=3),
    "k-out-of-n": partial(k_out_of_n, k=3, n=24),
    "appliances": partial(appliances, each=14, steps=30),
    "code": partial(code, bits=120, checks=15, noise=0.6),
    "mixture": partial(mixture, kinds=5, copies=7, features=12),
    "parity-grid": partial(parity_grid, side=50, observed=4),
    "mastermind-3": partial(mastermind, pegs=3, colours=8, rounds=5),
    "mastermind-4": partial(mastermind, pegs=4, colours=6, rounds=5),
}

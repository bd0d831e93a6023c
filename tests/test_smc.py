"""Every path of sequential Monte Carlo gives an unbiased total and properly weighted particles."""

import math

import numpy as np
import pytest
from generated import FAMILIES, family_question, mostly_zeros, pinned_field, queens
from naive import log_joint, scopes_of
from particles import STANDARD_ERRORS, Case, case
from scipy.special import logsumexp
from scipy.stats import norm, t

import sampinf as si
from sampinf.estimates.resampling import systematic
from sampinf.kernels.streams import Stream
from sampinf.planning import registry
from sampinf.problem.belief_propagation import BeliefPropagation
from sampinf.samplers.moves.clusters import Clusters
from sampinf.samplers.moves.exact_blocks import ExactBlocks
from sampinf.samplers.moves.mixture import Moves
from sampinf.samplers.smc.annealing import FROM_UNARY_TABLES, ZEROS_FIRST, Annealing, PilotAnnealing, refined
from sampinf.samplers.smc.fitted_twisting import fit_twisting
from sampinf.samplers.smc.look_ahead import LookAhead
from sampinf.samplers.smc.population import follow
from sampinf.samplers.smc.sequential import Sequential
from sampinf.samplers.smc.sequential_proposal import SequentialProposal, in_order, ratio_tables

SEEDS, RUNS, PARTICLES = range(4), 16, 512
WILDEST = 10  # variance of a weight
LIMIT = t.isf(norm.sf(STANDARD_ERRORS), RUNS - 1)  # as rare as so many known standard errors


def sequential(own, guide="", cap=0):
    """In a shuffled order, so that the weights spread and the particles are resampled."""
    core, rng = own.model.chained.core, np.random.default_rng(0)
    order, cavities = rng.permutation(len(core.cards)), None
    factors = in_order(core, order)
    if guide == "beliefs":
        propagation = BeliefPropagation(factors)
        cavities = propagation.cavities(propagation.run(20 * propagation.round_cost))
    elif guide == "noise":
        cavities = rng.normal(0, 0.7, factors.cards[factors.scopes].sum())
    tables, constant = ratio_tables(factors, cavities)
    if cap and len(order) and (fit := fit_twisting(tables, order, cap, np.ones(core.cards.sum()))):
        tables, constant = fit[0], constant + fit[1]
    path = Sequential(own.model, SequentialProposal.of(tables, order, constant), guide)
    is_small = np.log2(core.cards).sum() <= 16  # chains of gates may have too many helpers to enumerate
    path.exact_variance = exact_variance(tables, order) if is_small else math.inf
    return path


def exact_variance(tables, order):
    """Of one weight without resampling, over its mean squared. Runs cannot show the part that is due to rare draws."""
    last, logs = np.array([scope[-1] for scope in scopes_of(tables)]), log_joint(tables)
    possible, log_weights = logs > -np.inf, np.zeros(tables.cards)
    for variable in order:
        log_weights += logsumexp(log_joint(tables.taken(np.flatnonzero(last == variable))), variable, keepdims=True)
    return np.expm1(min(logsumexp(logs[possible] + log_weights[possible]) - 2 * logsumexp(logs), 100))


def merged(own):
    path = sequential(own, "noise")
    return path.merged(follow(path, PARTICLES, Stream.of(-1)).losses)


def annealing(own, route):
    model, moves = own.model, Moves(own.model)
    if not len(model.circuit.free):
        return None
    moves.joint += [(move, 2) for move in (Clusters(model), ExactBlocks(model, 16)) if move.cost < math.inf]
    pilot = PilotAnnealing(model, moves, route, 1.0, 500)
    assert follow(pilot, PARTICLES, Stream.of(-1)).effective
    return Annealing(model, moves, refined(pilot.schedule[:-1:3] + pilot.schedule[-1:]))


PATHS = {
    "plain": sequential,
    "twisted": lambda own: sequential(own, "beliefs"),
    "twisted at random": lambda own: sequential(own, "noise"),
    "fitted": lambda own: sequential(own, cap=8),
    "merged": merged,
    "from unary tables": lambda own: annealing(own, FROM_UNARY_TABLES),
    "zeros first": lambda own: annealing(own, ZEROS_FIRST),
}


def marginals(own, joint):
    joint = joint.reshape(own.cards)
    return np.concatenate([np.einsum(joint, range(joint.ndim), [axis]) for axis in range(joint.ndim)])


def check_path(own, path):
    """Returns whether any run resampled; None if the path has no moves, or its weights may be too wild to judge."""
    if not path or (variance := max(getattr(path, "exact_variance", 0), 0)) > WILDEST:
        return None
    estimates, has_resampled = np.zeros((RUNS, 1 + sum(own.cards))), False
    for number in range(RUNS):
        if (run := follow(path, PARTICLES, Stream.of(number))).effective:
            cells = own.cells(path.states(run.particles, systematic(run.weights, PARTICLES, number)), number)
            assert own.joint[cells].all()
            shares = marginals(own, np.bincount(cells, minlength=len(own.joint)) / PARTICLES)
            estimates[number] = math.exp(path.log_base + run.log_total - own.log_total) * np.append(1, shares)
            has_resampled |= run.losses.sum() > math.log(2)
    truth = np.append(1, marginals(own, own.joint))
    stderr = np.sqrt(
        np.maximum(estimates.var(axis=0, ddof=1), variance / PARTICLES) / RUNS + (RUNS * PARTICLES) ** -2.0
    )
    assert np.all(abs(estimates.mean(axis=0) - truth) <= LIMIT * stderr)
    return has_resampled


@pytest.mark.parametrize("name", PATHS)
def test_a_path_is_properly_weighted(name):
    resampled = [check_path(own := case(family, seed), PATHS[name](own)) for family in FAMILIES for seed in SEEDS]
    assert any(resampled) and resampled.count(None) < len(resampled) / 4


@pytest.mark.parametrize("is_cautious", [None, False, True])
def test_looking_ahead_is_properly_weighted(is_cautious):
    """The weights are mild, since no formula gives the variance by which to pass over the wild ones."""
    models = [mostly_zeros(np.random.default_rng(seed), weights=[0.5, 2]) for seed in range(30)]
    cases = [Case(model, {}) for model in models if si.probability(model, method="enumeration").value]
    resampled = []
    for own in [*cases, Case(queens(4, np.random.default_rng(0)), {}), *(case("constrained", seed) for seed in SEEDS)]:
        path = LookAhead(own.model, np.random.default_rng(0).permutation(len(own.model.chained.core.cards)))
        path = path if is_cautious is None else path.fitted(follow(path, PARTICLES, Stream.of(-1)), is_cautious)
        resampled.append(check_path(own, path))
    assert (any(resampled) or is_cautious) and len(resampled) > 15


@pytest.mark.parametrize("family", FAMILIES)
def test_a_forgetful_path_gives_the_same_total(family):
    for seed in range(10):
        path = sequential(case(family, seed), "noise")
        full, forgetful = (follow(own, PARTICLES, Stream.of(0)) for own in (path, path.forgetful()))
        assert forgetful.log_total == full.log_total


def assert_close(result, truth):
    value, stderr, *_ = result.estimate
    assert np.all(abs(value - truth.estimate.value) <= STANDARD_ERRORS * stderr + 1e-11)


@pytest.fixture
def local_gibbs(monkeypatch):
    """`method="gibbs"` runs the chains of shared moves alone."""
    method = registry.METHODS["gibbs"]
    monkeypatch.setitem(registry.METHODS, "gibbs", method._replace(sampler=method.alternative, alternative=""))


@pytest.mark.filterwarnings("ignore::sampinf.SampinfWarning")
@pytest.mark.parametrize("method, task", [("smc", si.marginals), ("smc", si.probability), ("gibbs", si.marginals)])
def test_the_samplers_agree_with_enumeration(method, task, local_gibbs):
    reliable = 0
    for model, evidence in (family_question(family, seed) for family in FAMILIES for seed in SEEDS):
        result = task(model, evidence, method=method, max_table=1, draws=20_000, seed=0)
        if result.reliable:
            assert_close(result, task(model, evidence, method="enumeration"))
            reliable += 1
    assert reliable >= 0.8 * len(FAMILIES) * len(SEEDS)


@pytest.mark.filterwarnings("ignore::sampinf.SampinfWarning")
@pytest.mark.parametrize("family, seed", [("constrained", 9), ("constrained", 15), ("markov", 17), ("markov", 19)])
def test_overconfident_beliefs_are_not_followed(family, seed, monkeypatch):
    """In each of these, belief propagation all but rules out states that matter. No fit is there to make up for it."""
    monkeypatch.setattr("sampinf.samplers.smc.exploration.fit_twisting", lambda *_: None)
    model, evidence = family_question(family, seed)
    for task in (si.marginals, si.probability):
        if (result := task(model, evidence, method="smc", draws=20_000, seed=0)).reliable:
            assert_close(result, task(model, evidence))


def test_tables_that_cancel_hide_no_state():
    tables = [[1, 3e-200], [1e-280, 1e-250]], [[5e-228, 1e-30], [1, 1]], [[1, 1], [1e20, 1e20]]
    model = si.MarkovNetwork(dict.fromkeys("ab", ["0", "1"]), [si.Factor(["a", "b"], table) for table in tables])
    assert_close(si.probability(model, method="smc", draws=10**5, seed=0), si.probability(model))


@pytest.mark.filterwarnings("ignore::sampinf.SampinfWarning")
@pytest.mark.parametrize("method", ["smc", "gibbs"])
def test_a_query_of_observed_variables_leaves_nothing_to_move(method, local_gibbs):
    model, _ = family_question("potts", 0)
    factors = [si.Factor(["seen"], [1, 2]), *model.factors]
    model = si.MarkovNetwork({"seen": ["0", "1"], **model.states}, factors)
    assert si.marginals(model, {"seen": "1"}, "seen", method=method, draws=1000, seed=0)["seen"]["1"] == 1


@pytest.mark.parametrize("coupling, pull", [(0.01, 12.0), (-0.01, 800.0), (-0.02, 12.0)])
def test_a_separate_mode_gets_its_weight(coupling, pull):
    result = si.marginals(pinned_field(30, coupling, pull), None, "cause", method="smc", draws=60_000, seed=0)
    assert result.reliable
    assert abs(result["cause"]["1"] - 0.3) < STANDARD_ERRORS * result.stderr["cause"]["1"]


def side_by_side(*models):
    states = {f"{name}.{number}": own for number, model in enumerate(models) for name, own in model.states.items()}
    factors = [
        si.Factor([f"{name}.{number}" for name in factor.variables], factor.table)
        for number, model in enumerate(models)
        for factor in model.factors
    ]
    return si.MarkovNetwork(states, factors)


@pytest.mark.filterwarnings("ignore::sampinf.SampinfWarning")
@pytest.mark.parametrize("copies, coupling, pull", [(2, -0.02, 800.0), (3, -0.02, 800.0), (2, 0.01, 12.0)])
def test_separate_modes_can_hold_together(copies, coupling, pull):
    causes = [f"cause.{number}" for number in range(copies)]
    model = side_by_side(*[pinned_field(30, coupling, pull)] * copies)
    result = si.marginals(model, None, causes, method="smc", draws=20_000, seed=0)
    assert result.reliable or pull > 100  # there, belief propagation does not settle
    for name in causes if result.reliable else ():
        assert abs(result[name]["1"] - 0.3) < STANDARD_ERRORS * result.stderr[name]["1"]


@pytest.mark.filterwarnings("ignore::sampinf.SampinfWarning")
def test_chains_start_in_the_lighter_mode_too(local_gibbs):
    result = si.marginals(pinned_field(30, -0.02, 800.0), None, "cause", method="gibbs", draws=8192, seed=0)
    assert not result.reliable or abs(result["cause"]["1"] - 0.3) < STANDARD_ERRORS * result.stderr["cause"]["1"]


@pytest.mark.parametrize("directed", [True, False])
def test_the_error_allows_for_single_precision(directed):
    """Every weight is the same, but it comes from logarithms in the hundreds, which keep only four decimals."""
    for tiny in 1e-300 * np.arange(1, 6):
        rows = [[tiny, 1 - tiny], [1 / 3, 2 / 3]], [[1 / 7, 6 / 7], [tiny, 1 - tiny]]
        if directed:
            signs = [si.Node(f"y{number}", ["0", "1"], ["x"], table) for number, table in enumerate(rows)]
            model, evidence = (
                si.BayesianNetwork([si.Node("x", ["0", "1"], table=[0.5, 0.5]), *signs]),
                {"y0": 0, "y1": 0},
            )
        else:
            model, evidence = (
                si.MarkovNetwork({"x": ["0", "1"]}, [si.Factor(["x"], np.array(own)[:, 0]) for own in rows]),
                None,
            )
        for task in (si.probability, si.marginals):
            assert_close(task(model, evidence, method="smc", draws=10**6, seed=0), task(model, evidence))


@pytest.mark.filterwarnings("ignore::sampinf.SampinfWarning")
@pytest.mark.parametrize("method", ["smc", "gibbs"])
@pytest.mark.parametrize("memory_mb", [0.5, 4])
def test_little_memory_is_enough_for_a_small_model(method, memory_mb, local_gibbs):
    for model, evidence in (family_question(family, 1) for family in ("gated", "potts")):
        result = si.marginals(model, evidence, method=method, draws=20_000, memory_mb=memory_mb, seed=0)
        assert result.reliable
        assert_close(result, si.marginals(model, evidence))

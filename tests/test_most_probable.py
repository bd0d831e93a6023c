import gzip
import inspect
import itertools
import json
import math
import pickle
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import generated
import numpy as np
import pytest
from generated import markov

import sampinf as si
from sampinf.kernels.streams import Stream
from sampinf.planning import maxima
from sampinf.problem.merging import merged
from sampinf.problem.reduction import reduce
from sampinf.problem.target import Target
from sampinf.search import portfolio
from sampinf.search.annealing import MoveSweeps, softened
from sampinf.search.guided_local_search import GuidedLocalSearch
from sampinf.search.objective import Objective


def exactly(value):
    """To within the rounding of sums taken in another order."""
    return pytest.approx(value, rel=1e-13, abs=1e-12)


def true_score(model, evidence, assignment, method="enumeration"):
    """By the probability of the evidence, which shares no code with the search."""
    evidence, weight = dict(evidence or {}), 1.0
    for name, state in assignment.items():
        if isinstance(given := evidence.get(name), si.Likelihood):
            weight *= given.weights[state]
        else:
            assert given is None or state in (given if isinstance(given, set) else {given})
    return si.probability(model, evidence | dict(assignment), method=method).log10 + math.log10(weight)


def some_query(seed, model):
    rng = np.random.default_rng(seed)
    return rng.permutation(model.variables)[: rng.integers(1, 7)].tolist() if seed % 2 else None


def ranked(result):
    return [(result.assignment, result.log10), *((entry.assignment, entry.log10) for entry in result.alternatives)]


def assert_same_ranking(result, expected, model, evidence):
    assert [score for _, score in ranked(result)] == pytest.approx([score for _, score in ranked(expected)], abs=1e-11)
    assert len({tuple(assignment.items()) for assignment, _ in ranked(result)}) == len(ranked(expected))
    for assignment, score in ranked(result):
        assert list(assignment) == list(expected.assignment)
        assert score == pytest.approx(true_score(model, evidence, assignment), abs=1e-11)
    assert result.log10_bound >= expected.log10 - 1e-11


def glass(seed, edges, count, card=2, strength=1.0):
    rng = np.random.default_rng(seed)
    states = {f"v{number}": [f"s{state}" for state in range(card)] for number in range(count)}
    factors = [si.Factor([name], np.exp(rng.normal(0, 0.3, card))) for name in states]
    factors += [si.Factor([f"v{a}", f"v{b}"], np.exp(rng.normal(0, strength, (card, card)))) for a, b in edges]
    return si.MarkovNetwork(states, factors)


def grid(seed, side, **kinds):
    edges = [(at, at + 1) for at in range(side * side) if (at + 1) % side]
    return glass(seed, edges + [(at, at + side) for at in range(side * (side - 1))], side * side, **kinds)


def dense(seed, count, **kinds):
    return glass(seed, list(itertools.combinations(range(count), 2)), count, **kinds)


def colouring(edges, count, colours):
    states = {f"v{number}": list("rgbyw"[:colours]) for number in range(count)}
    return si.MarkovNetwork(states, [si.Factor([f"v{a}", f"v{b}"], 1 - np.eye(colours)) for a, b in edges])


def planted_colouring():
    rng = np.random.default_rng(0)
    hidden, pairs = rng.integers(3, size=150), rng.integers(150, size=(700, 2))
    return colouring([(a, b) for a, b in pairs if hidden[a] != hidden[b]], 150, 3)


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize(
    "options",
    [{}, {"method": "elimination"}, {"method": "annealing"}, {"method": "annealing", "max_table": 1, "draws": 2000}],
    ids=["auto", "elimination", "annealing", "annealing-by-single-variables"],
)
def test_every_method_agrees_with_enumeration(directed, options):
    for seed in range(24):
        model, evidence = generated.question(seed, directed)
        query, top = some_query(seed, model), (1, 1, 5, 40)[seed // 2 % 4]
        expected = si.most_probable(model, evidence, query, top=top, method="enumeration")
        result = si.most_probable(model, evidence, query, top=top, seed=seed, threads=1, **options)
        assert_same_ranking(result, expected, model, evidence)
        assert result.method == options.get("method", "elimination")
        assert result.optimal or "max_table" in options
        assert result.log10_stderr == 0


@pytest.mark.parametrize("query", [None, [f"v{number}" for number in range(0, 16, 2)]], ids=["map", "mmap"])
def test_branch_and_bound_ranks_what_elimination_cannot_hold(query):
    for seed in range(3):
        model = dense(seed, 16)
        expected = si.most_probable(model, query=query, top=4, method="enumeration")
        result = si.most_probable(model, query=query, top=4, memory_mb=0.2, seed=seed)
        assert "would need" in result.reason
        assert_same_ranking(result, expected, model, None)


def test_annealing_reaches_the_optimum_of_a_frustrated_grid_without_proving_it():
    model = grid(0, 14)
    result = si.most_probable(model, method="annealing", max_table=2, draws=4000, seed=0)
    assert (result.method, result.draws, result.optimal, result.exact) == ("annealing", 4000, False, False)
    assert result.log10 == exactly(si.most_probable(model, method="elimination").log10)
    assert result.log10_bound > result.log10
    assert "not proved" in str(result)
    assert result.history[-1].value[0] == exactly(result.log10)


def test_marginal_map_is_not_read_off_the_map():
    model = si.MarkovNetwork({name: ["0", "1"] for name in "ab"}, [si.Factor(["a", "b"], [[0.4, 0], [0.3, 0.3]])])
    for method in ("auto", "enumeration", "annealing"):
        assert si.most_probable(model, method=method).assignment == {"a": "0", "b": "0"}
        result = si.most_probable(model, query="a", method=method)
        assert (result.assignment, result.posterior) == ({"a": "1"}, exactly(0.6))


@pytest.fixture
def wide_sums(monkeypatch):
    """A grid whose marginal MAP is no part of its MAP, with nothing summed out beforehand, and its best two."""
    query = [f"v{number}" for number in range(4, 81, 5)]
    for model in map(grid, itertools.count(), itertools.repeat(9)):
        expected = si.most_probable(model, query=query, top=2, method="elimination")
        if not expected.assignment.items() <= si.most_probable(model).assignment.items():
            break
    monkeypatch.setattr(maxima, "_WHOLE_SUM_ENTRIES", 1)
    monkeypatch.setattr(maxima, "_PART_SUM_ENTRIES", 1)
    return model, query, expected


def test_local_search_finds_the_marginal_map_with_exact_scores(wide_sums):
    model, query, expected = wide_sums
    result = si.most_probable(model, query=query, top=2, method="annealing", max_table=16, draws=3000, seed=0)
    assert [assignment for assignment, _ in ranked(result)] == [assignment for assignment, _ in ranked(expected)]
    assert (result.log10, result.log10_stderr) == (exactly(expected.log10), 0)


def test_a_sampled_score_has_an_honest_error():
    model, query = dense(1, 22, strength=0.25), ["v0", "v1", "v2", "v3"]
    expected = si.most_probable(model, query=query, method="elimination")
    errors = []
    for seed in range(4):
        result = si.most_probable(model, query=query, memory_mb=1, draws=1000, seed=seed)
        assert result.log10_stderr > 0 and not result.optimal and result.log10_bound >= expected.log10
        assert result.assignment == expected.assignment
        errors.append((result.log10 - expected.log10) / result.log10_stderr)
    assert max(map(abs, errors)) < 4 and abs(np.mean(errors)) < 2


def test_helpers_of_noisy_gates_are_summed_out():
    causes = [si.Node(f"c{number}", ["no", "yes"], table=[0.7, 0.3]) for number in range(8)]
    names = [cause.name for cause in causes]
    gate = si.Node("effect", ["no", "yes"], names, table=si.NoisyOr(np.linspace(0.1, 0.6, 8), leak=0.05))
    model, evidence = si.BayesianNetwork([*causes, gate]), {"effect": "yes"}
    expected = si.most_probable(model, evidence, top=3, method="enumeration")
    for method in ("auto", "annealing"):
        assert_same_ranking(si.most_probable(model, evidence, top=3, method=method, seed=0), expected, model, evidence)


def test_a_gate_of_200_causes_is_never_expanded():
    causes = [si.Node(f"c{number}", ["no", "yes"], table=[0.99, 0.01]) for number in range(200)]
    strengths = np.linspace(0.1, 0.9, 200)
    gate = si.Node("effect", ["no", "yes"], [cause.name for cause in causes], table=si.NoisyOr(strengths, leak=0.001))
    result = si.most_probable(si.BayesianNetwork([*causes, gate]), {"effect": "yes"}, draws=2000, seed=0)
    assert [name for name, state in result.assignment.items() if state == "yes"] == ["c199"]
    assert result.log10 == exactly(math.log10(0.99**199 * 0.01 * (1 - 0.999 * 0.1)))


def test_soft_findings_are_assigned_and_observed_ones_only_on_request():
    net = si.load(generated.__file__.replace("tests/generated.py", "examples/asia.bif"))
    evidence = {"xray": si.Likelihood({"yes": 0.9, "no": 0.1}), "smoke": {"yes", "no"}, "dysp": "yes"}
    assert set(net.variables) - set(si.most_probable(net, evidence).assignment) == {"dysp"}
    assert si.most_probable(net, evidence, ["dysp"]).assignment == {"dysp": "yes"}
    everything = dict.fromkeys(net.variables, "no")
    for method in ("auto", "enumeration", "elimination", "annealing"):
        result = si.most_probable(net, everything, top=3, method=method)
        assert (result.assignment, result.alternatives, result.method != "auto") == ({}, (), True)
        assert result.log10 == exactly(si.probability(net, everything).log10)


@pytest.mark.parametrize("method", ["auto", "enumeration", "elimination", "annealing"])
@pytest.mark.parametrize("query", [None, ["v0"]])
def test_an_impossible_model_raises(method, query):
    with pytest.raises(si.ImpossibleEvidenceError):
        si.most_probable(colouring(itertools.combinations(range(4), 2), 4, 3), query=query, method=method)


def test_a_search_that_finds_nothing_raises():
    pigeons = colouring(itertools.combinations(range(40), 2), 40, 5)
    with pytest.raises((si.NotConvergedError, si.ImpossibleEvidenceError)):
        si.most_probable(pigeons, method="annealing", max_table=1, draws=300, seed=0)


def test_annealing_crosses_hard_constraints():
    model = planted_colouring()
    result = si.most_probable(model, method="annealing", seed=0)
    assert (result.log10, result.optimal) == (0, True)
    assert true_score(model, None, result.assignment, "elimination") == 0


def test_a_possible_assignment_is_kept_though_sampling_cannot_score_it(monkeypatch):
    model = planted_colouring()
    monkeypatch.setattr("sampinf.planning.maxima.final_scores", lambda *_: [])
    with pytest.warns(si.SampinfWarning, match="only a lower bound"):
        result = si.most_probable(model, query=["v0", "v7"], method="annealing", draws=2500, max_table=3, seed=3)
    assert (result.reliable, result.optimal, result.log10_stderr) == (False, False, np.inf)
    assert 0 <= result.log10 < result.log10_bound
    assert si.most_probable(model, result.assignment, method="annealing", seed=0).log10 == 0


def test_guided_search_repairs_what_greedy_moves_cannot():
    model = planted_colouring()
    factors = reduce(model.indexed, {}, None).factors
    objective = Objective(factors, np.ones(len(factors.cards), np.bool_))
    start = np.zeros(len(factors.cards), np.uint16)
    repaired = GuidedLocalSearch(objective, softened(factors)).run(start, 1e8, 0.3, Stream.of(0), lambda: False)
    assert (objective.score(start), objective.score(repaired)) == (-np.inf, 0)


def test_fusion_takes_the_better_of_each_separate_difference():
    factors = reduce(grid(0, 8).indexed, {}, None).factors
    objective = Objective(factors, np.ones(64, np.bool_))
    optimum = np.array(si.most_probable(grid(0, 8)).best[0][0], np.uint16)
    one, other = optimum.copy(), optimum.copy()
    one[[0, 1, 9]] ^= 1
    other[[54, 62, 63]] ^= 1
    assert objective.fused(one, [other]).tolist() == optimum.tolist()


def test_tables_over_the_same_variables_are_merged():
    model = glass(0, [(0, 1), (1, 2), (0, 1), (1, 0), (0, 1), (1, 2)], 3, card=3)
    factors = reduce(model.indexed, {}, None).factors
    before, after = (Objective(own, np.ones(3, np.bool_)) for own in (factors, merged(factors)))
    assert len(after.every_factor) == len(before.every_factor) - 3
    for codes in np.array(list(np.ndindex(3, 3, 3)), np.uint16):
        assert after.score(codes) == exactly(before.score(codes))


@pytest.mark.parametrize("query", [None, [f"v{number}" for number in range(0, 1600, 37)]], ids=["map", "mmap"])
@pytest.mark.filterwarnings("ignore::sampinf.SampinfWarning")
def test_a_budget_too_short_for_the_model_still_gives_an_assignment(query):
    result = si.most_probable(grid(0, 40), query=query, seconds=1e-4, seed=0)
    assert -np.inf < result.log10 <= result.log10_bound and not result.optimal


@pytest.mark.parametrize("method", ["auto", "annealing"])
def test_the_reference_networks(shared, method):
    with gzip.open(shared / "cases" / "bn.json.gz") as file:
        cases = [case for case in json.load(file) if case["id"].endswith("-few")][:7]
    for case in cases:
        model = si.load(shared / case["model"])
        for query, key in ((None, "log10_map"), (case["query"], "log10_mmap")):
            result = si.most_probable(model, case["evidence"], query, method=method, seed=0)
            assert result.log10 == pytest.approx(case[key], abs=1e-6)


@pytest.mark.parametrize("query", [None, [f"v{number}" for number in range(0, 40, 2)] + ["v1", "v3", "v5", "v7"]])
def test_the_same_seed_and_draws_give_the_same_bits_anywhere(query):
    model = dense(2, 40)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        places = [{"threads": 1}, {"threads": 3}, {"executor": pool}]
        results = [si.most_probable(model, query=query, top=3, draws=3000, seed=5, **place) for place in places]
    assert len({repr((ranked(result), result.log10_bound, result.draws)) for result in results}) == 1


def test_ctrl_c_gives_the_best_so_far(monkeypatch):
    calls, real = itertools.count(), portfolio.run_job

    def interrupting(*job):
        if next(calls) == 3:
            raise KeyboardInterrupt
        return real(*job)

    monkeypatch.setattr(portfolio, "run_job", interrupting)
    model = dense(0, 60)
    with pytest.raises(si.Interrupted) as caught:
        si.most_probable(model, threads=1, seed=0)
    result = caught.value.result
    assert result.interrupted
    assert result.log10 == exactly(true_score(model, None, result.assignment, "elimination"))


def interrupted_at(number, ask):
    """Press Ctrl-C as the package's function call of this `number` begins. Returns the outcome and the calls made."""
    calls = itertools.count()

    def trace(frame, *_):
        is_ours = frame.f_globals.get("__name__", "").startswith("sampinf.")
        # An error in a generator that is being discarded goes nowhere.
        if is_ours and not frame.f_code.co_flags & inspect.CO_GENERATOR and next(calls) == number:
            raise KeyboardInterrupt

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        return ask(), next(calls)
    except KeyboardInterrupt as error:
        return error, number
    finally:
        sys.settrace(previous)


@pytest.mark.parametrize(
    ("count", "query", "options"),
    [
        (8, None, {}),
        (45, None, {"draws": 100, "memory_mb": 2}),
        (22, ["v0", "v1", "v2", "v3"], {"draws": 30, "memory_mb": 1}),
    ],
    ids=["elimination", "map", "sampled-mmap"],
)
@pytest.mark.filterwarnings("ignore::sampinf.SampinfWarning")
def test_ctrl_c_at_any_point_raises_interrupted(count, query, options):
    model = dense(1, count, strength=0.25)
    ask = partial(si.most_probable, model, query=query, threads=1, seed=0, **options)
    ask()
    _, calls = interrupted_at(None, ask)
    # The first and last few calls check the options and leave the call, with nothing to lose.
    numbers = {*np.geomspace(20, calls - 5, 15).astype(int), *np.linspace(20, calls - 5, 15).astype(int)}
    errors = [interrupted_at(number, ask)[0] for number in sorted(numbers)]
    assert {type(error) for error in errors} == {si.Interrupted}
    results = [error.result for error in errors if error.result is not None]
    assert results or not options
    for result in results:
        assert result.interrupted
        if not query:
            assert result.log10 == exactly(true_score(model, None, result.assignment, "elimination"))


@pytest.mark.parametrize("parent", [lambda at: at - 1, lambda at: (at - 1) // 2], ids=["chain", "tree"])
@pytest.mark.parametrize("query", [None, ["v0", "v1", "v2"]], ids=["map", "mmap"])
def test_a_budget_too_short_to_set_up_a_search_gives_the_exact_answer_if_that_is_cheaper(parent, query):
    model = glass(0, [(parent(at), at) for at in range(1, 5000)], 5000)
    result = si.most_probable(model, query=query, seconds=1e-4, seed=0)
    assert (result.method, result.exact, result.optimal) == ("elimination", True, True)
    assert result.log10 == exactly(si.most_probable(model, query=query, method="elimination").log10)


@pytest.mark.parametrize("method", ["auto", "enumeration", "elimination", "annealing"])
def test_rounding_never_takes_a_probability_above_one(method):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        causes = [si.Node(name, list("xyz"), table=rng.dirichlet(np.ones(3))) for name in "ab"]
        certain = si.Node("c", ["no", "yes"], ["a", "b"], table=np.broadcast_to([0.0, 1.0], (3, 3, 2)))
        result = si.most_probable(si.BayesianNetwork([*causes, certain]), query="c", method=method, seed=0)
        assert -1e-12 < result.log10 <= result.log10_bound <= 0


def test_a_loose_bound_on_a_bayesian_network_is_at_most_zero():
    rng, nodes = np.random.default_rng(0), []
    for number in range(300):
        parents = [f"v{parent}" for parent in rng.permutation(number)[:3]]
        nodes.append(si.Node(f"v{number}", ["no", "yes"], parents, table=rng.dirichlet([5, 5], [2] * len(parents))))
    query = [f"v{number}" for number in range(280, 300)]
    result = si.most_probable(si.BayesianNetwork(nodes), query=query, method="annealing", max_table=2, draws=50, seed=0)
    assert result.log10 < result.log10_bound <= 0 and not result.optimal


def test_a_result_pickles_before_its_posterior_is_known():
    model, evidence = generated.question(1, True)
    result = pickle.loads(pickle.dumps(si.most_probable(model, evidence)))
    assert result.log10_posterior == exactly(result.log10 - si.probability(model, evidence).log10)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"top": 0}, si.OptionError, "top must be"),
        ({"top": 1.5}, si.OptionError, "top must be"),
        ({"top": 10**9}, si.TooLargeError, "top=1000000000 needs"),
        ({"method": "gibbs"}, si.OptionError, "enumeration, elimination, counting, annealing"),
        ({"query": []}, si.EvidenceError, "names no variable"),
        ({"method": "elimination"}, si.TooLargeError, "elimination needs"),
        ({"method": "enumeration"}, si.TooLargeError, "enumeration needs"),
    ],
)
def test_refusals(arguments, error, message):
    with pytest.raises(error, match=message):
        si.most_probable(dense(0, 50), **arguments)


def test_belief_propagation_finds_a_codeword_that_annealing_misses():
    rng, count = np.random.default_rng(0), 1200
    word, is_flipped = rng.integers(2, size=count), rng.permutation(count) < 0.07 * count
    parity = np.indices([2] * 6).sum(axis=0) % 2
    rows = np.vstack([rng.permutation(count).reshape(-1, 6) for _ in range(3)])
    factors = [si.Factor([f"x{bit}" for bit in row], 1.0 * (parity == word[row].sum() % 2)) for row in rows]
    factors += [si.Factor([f"x{bit}"], np.roll([0.93, 0.07], heard)) for bit, heard in enumerate(word ^ is_flipped)]
    model = si.MarkovNetwork({f"x{bit}": ["0", "1"] for bit in range(count)}, factors)
    result = si.most_probable(model, method="annealing", draws=200, seed=0)
    assert list(result.assignment.values()) == list(map(str, word))


def test_the_shared_moves_cool_chains_to_the_best_assignment():
    model = markov(np.random.default_rng(1), "zeros", 12)
    factors = Target(model.indexed, {}, []).problem.factors
    objective = Objective(factors, np.ones(len(factors.cards), np.bool_))
    codes = np.zeros((len(factors.cards), 40), np.uint16)
    MoveSweeps(objective).sweep(codes, Stream(0), np.geomspace(5, 0.01, 400))
    best = max(map(objective.score, np.indices(factors.cards, np.uint16).reshape(len(codes), -1).T.copy()))
    scores = np.array([objective.score(lane) for lane in codes.T.copy()])
    assert scores.max() == pytest.approx(best) and np.isfinite(scores).all()

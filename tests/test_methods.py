"""Every method of the summing tasks against enumeration, on generated models and on every kind of evidence."""

import warnings

import numpy as np
import pytest
from generated import pinned_field, question

import sampinf as si
from sampinf.planning.race import Race

STANDARD_ERRORS = 5
SEEDS = range(18)
SAMPLERS = [
    ("forward", None),
    ("likelihood_weighting", None),
    ("importance", None),
    ("importance", 1),
    ("importance", 8),
    ("smc", None),
    ("gibbs", None),
    ("gibbs", 1),
    ("gibbs", 16),
]
EXACT = [("auto", None), ("elimination", None), ("counting", None)]


def kinds(method):
    return [True] if method in ("forward", "likelihood_weighting") else [True, False]


def reliable_runs(method, max_table, task):
    """Each reliable result of `task` beside the enumerated one. Most results must be reliable."""
    pairs, asked = [], 0
    for directed in kinds(method):
        for seed in SEEDS:
            model, evidence = question(seed, directed)
            asked += 1
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", si.SampinfWarning)
                try:
                    result = task(model, evidence, method=method, max_table=max_table, draws=20_000, seed=seed)
                except si.NotConvergedError:
                    assert (method, max_table) not in EXACT
                    continue
            assert result.method == ("elimination" if method == "auto" else method)
            if result.reliable:
                pairs.append((result, task(model, evidence, method="enumeration", draws=1)))
    assert len(pairs) >= (asked if max_table is None and kinds(method) != [True] else 0.6 * asked)
    return pairs


def assert_close(result, truth):
    value, stderr, low, high = result.estimate
    assert np.all(abs(value - truth.estimate.value) <= STANDARD_ERRORS * stderr + 1e-11)
    assert np.all((low <= value) & (value <= high))
    assert not result.exact or not stderr.any()


@pytest.mark.parametrize("method, max_table", EXACT + SAMPLERS)
def test_marginals(method, max_table):
    for result, truth in reliable_runs(method, max_table, si.marginals):
        assert_close(result, truth)
        assert np.all(result.estimate.high[truth.estimate.value > 1e-300] > 0)
        assert np.all(result.estimate.value[truth.estimate.value == 0] == 0)


@pytest.mark.parametrize("method, max_table", EXACT + SAMPLERS)
def test_marginals_of_a_query(method, max_table):
    def task(model, evidence, **options):
        return si.marginals(model, evidence, ["v5", "v1"], **options)

    for result, truth in reliable_runs(method, max_table, task):
        assert list(result) == ["v5", "v1"]
        assert_close(result, truth)


@pytest.mark.parametrize("method, max_table", EXACT + SAMPLERS)
def test_joint(method, max_table):
    def task(model, evidence, **options):
        return si.joint(model, ["v7", "v0", "v3"], evidence, **options)

    for result, truth in reliable_runs(method, max_table, task):
        assert_close(result, truth)


@pytest.mark.parametrize("method, max_table", EXACT + SAMPLERS[:6])
def test_probability(method, max_table):
    for result, truth in reliable_runs(method, max_table, si.probability):
        assert_close(result, truth)
        assert result.log10_bound is None or result.log10_bound >= truth.log10 - 1e-9


@pytest.mark.parametrize(
    "method, max_table", [("enumeration", None), *EXACT, *SAMPLERS[:4], ("smc", None), ("gibbs", 16)]
)
def test_sample(method, max_table):
    checked, rows = 0, 8000
    for directed, seed in ((directed, seed) for directed in kinds(method) for seed in SEEDS):
        model, evidence = question(seed, directed)
        if method == "forward" and si.probability(model, evidence).log10 < -3:
            continue
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", si.SampinfWarning)
            try:
                drawn = si.sample(model, rows, evidence, method=method, max_table=max_table, seed=seed)
            except si.NotConvergedError:
                continue
        assert drawn.states.shape == (rows, len(model.variables))
        assert (drawn.log_weights is not None) == (method in ("likelihood_weighting", "importance"))
        if not drawn.reliable:
            continue
        weights = np.ones(rows) if drawn.log_weights is None else np.exp(drawn.log_weights - drawn.log_weights.max())
        weights /= weights.sum()
        truth = si.joint(model, model.variables[:3], evidence, method="enumeration").estimate.value
        cards = [len(model.states[name]) for name in model.variables[:3]]
        hits = np.ravel_multi_index(drawn.states[:, :3].T, cards)[:, None] == np.arange(len(truth))
        # Draws of one chain, or of one run with resampling, are not independent, so the error is that of 16 stretches.
        sums = (weights[:, None] * (hits - truth)).reshape(16, -1, len(truth)).sum(axis=1)
        stderr = np.sqrt(
            np.maximum(16 * sums.var(axis=0, ddof=1), (truth * (1 - truth) + 1 / rows) * (weights @ weights))
        )
        assert np.all(abs(weights @ hits - truth) <= STANDARD_ERRORS * stderr * (truth > 0))
        checked += 1
    assert checked >= 0.6 * len(SEEDS) * len(kinds(method))


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("rows", [2000, 60_000])
def test_exact_draws_follow_the_whole_joint_table(directed, rows):
    """Few rows are drawn through the buckets, and many from the posterior written out as a network."""
    for seed in SEEDS:
        model, evidence = question(seed, directed, count=6)
        truth = si.joint(model, model.variables, evidence, method="enumeration").estimate.value
        states = si.sample(model, rows, evidence, seed=seed).states
        cells = np.ravel_multi_index(states.T, [len(labels) for labels in model.states.values()])
        counts = np.bincount(cells, minlength=len(truth))
        assert np.all(abs(counts - rows * truth) <= STANDARD_ERRORS * (np.sqrt(rows * truth) + (truth > 0)))


def spin_glass(count, strength, seed=0):
    rng, names = np.random.default_rng(seed), [f"s{number}" for number in range(count)]
    pairs = [(a, b) for a in names for b in names if a < b]
    factors = [si.Factor(pair, np.exp(rng.normal(0, strength) * np.array([[1, -1], [-1, 1]]))) for pair in pairs]
    return si.MarkovNetwork(
        dict.fromkeys(names, ["a", "b"]), factors + [si.Factor([n], rng.uniform(1, 3, 2)) for n in names]
    )


def test_smc_answers_on_a_dense_model():
    model = spin_glass(18, 0.6)
    for task in (si.marginals, si.probability):
        result = task(model, method="smc", max_table=2, draws=8000, seed=0)
        assert result.reliable and not result.exact
        assert_close(result, task(model, method="enumeration"))


def test_auto_samples_what_is_too_wide_to_eliminate():
    model, names = spin_glass(20, 0.15), ["s0", "s1"]
    result = si.marginals(model, memory_mb=1, seed=0)
    assert not result.exact and "elimination would need" in result.reason
    assert (result.estimate.high - result.estimate.value).max() <= 0.005
    assert_close(result, si.marginals(model))

    drawn = si.sample(model, 5000, memory_mb=1, seed=0)
    assert "resampling" in drawn.reason and drawn.log_weights is None
    truth = si.joint(model, names).estimate.value
    shares = np.bincount(2 * drawn.states[:, 0] + drawn.states[:, 1], minlength=4) / 5000
    assert np.all(abs(shares - truth) <= STANDARD_ERRORS * np.sqrt(2 * truth * (1 - truth) / 5000))


def test_auto_turns_away_from_a_proposal_whose_weights_degenerate():
    """With no fields, each spin of a grid is up half of the time."""
    side, rng = 50, np.random.default_rng(0)
    names = np.array([f"s{number}" for number in range(side * side)]).reshape(side, side)
    pairs = [*zip(names[1:].flat, names[:-1].flat, strict=True), *zip(names.T[1:].flat, names.T[:-1].flat, strict=True)]
    factors = [si.Factor(pair, np.exp(rng.choice([-0.35, 0.35]) * np.array([[1, -1], [-1, 1]]))) for pair in pairs]
    model = si.MarkovNetwork(dict.fromkeys(names.flat, ["up", "down"]), factors)
    result = si.marginals(model, max_table=2, tolerance=0.02, seed=0)
    assert result.method in ("gibbs", "smc")
    assert np.all(abs(result.estimate.value - 0.5) <= STANDARD_ERRORS * result.estimate.stderr)


def test_independent_parts_are_weighted_apart():
    """Weighted together, forty parts would leave a few draws with all the weight."""
    part = spin_glass(5, 0.8)
    states = {f"{name}.{copy}": ["a", "b"] for name in part.variables for copy in range(40)}
    factors = [
        si.Factor([f"{name}.{copy}" for name in f.variables], f.table) for f in part.factors for copy in range(40)
    ]
    model = si.MarkovNetwork(states, factors)
    for task in (si.marginals, si.probability):
        assert_close(task(model, method="importance", max_table=1, draws=40_000, seed=0), task(model))


@pytest.mark.parametrize("method", ["elimination", "forward", "likelihood_weighting", "importance", "gibbs", "smc"])
def test_noisy_gates_and_interventions(method):
    causes = [si.Node(f"c{n}", ["no", "yes"], table=[0.9 - 0.1 * n, 0.1 + 0.1 * n]) for n in range(5)]
    gate = si.NoisyOr([0.9, 0.7, 0.5, 0.3, 0.1], leak=0.02)
    effect = si.Node("effect", ["no", "yes"], [cause.name for cause in causes], table=gate)
    sign = si.Node("sign", ["no", "yes"], ["effect"], table=[[0.9, 0.1], [0.2, 0.8]])
    model = si.BayesianNetwork([*causes, effect, sign]).do({"c4": "yes"})
    for evidence in (None, {"sign": "yes"}, {"effect": si.Likelihood({"no": 1, "yes": 4})}):
        result = si.marginals(model, evidence, method=method, draws=20_000, seed=1)
        assert list(result) == list(model.variables)
        assert_close(result, si.marginals(model, evidence, method="enumeration"))
        assert si.sample(model, 5000, evidence, method=method, seed=1).states.shape == (5000, 7)


over_fields = pytest.mark.parametrize(
    "method, coupling, max_table", [("importance", 0.015, 1), ("gibbs", -0.01, None), ("smc", -0.01, None)]
)


@pytest.mark.filterwarnings("ignore::sampinf.SampinfWarning")
@pytest.mark.parametrize("pull", [12.0, 800.0])  # the second makes zeros
@over_fields
def test_a_narrow_mode_is_found_or_the_result_is_unreliable(method, coupling, max_table, pull):
    model = pinned_field(coupling=coupling, pull=pull)
    for seed in range(2):
        result = si.marginals(model, None, "cause", method=method, max_table=max_table, draws=8192, seed=seed)
        assert not result.reliable or abs(result["cause"]["1"] - 0.3) < STANDARD_ERRORS * result.stderr["cause"]["1"]


@over_fields
def test_a_broad_mode_of_the_same_field_is_reliable(method, coupling, max_table):
    model = pinned_field(coupling=coupling, pull=0.1)
    result = si.marginals(model, None, "cause", method=method, max_table=max_table, draws=8192, seed=0)
    assert result.reliable and abs(result["cause"]["1"] - 0.3) < STANDARD_ERRORS * result.stderr["cause"]["1"]


def test_chains_give_rows_however_short_the_time():
    with pytest.warns(si.SampinfWarning):
        assert len(si.sample(pinned_field(), 10_000, method="gibbs", seconds=1e-6, seed=1)) > 0


def test_ctrl_c_between_attempts_keeps_the_answer_so_far(monkeypatch):
    def interrupt_after_an_answer(race):
        if any(own.answer and own.answer.numbers is not None for own in race.contenders):
            raise KeyboardInterrupt
        return go_on(race)

    go_on = Race._next
    monkeypatch.setattr(Race, "_next", interrupt_after_an_answer)
    with pytest.raises(KeyboardInterrupt) as caught:
        si.marginals(pinned_field(coupling=0.015), None, "cause", max_table=1, tolerance=1e-4, seed=1)
    assert caught.value.result.interrupted and caught.value.result.draws > 0

import math

import numpy as np
import pytest
from handmade import EXACT, SAMPLED, marginals, unconnected, uniform_samples

import sampinf as si
from sampinf.estimates.diagnostics import diagnose, pareto_k, resampled_rows, weights_ess
from sampinf.estimates.report import Trace
from sampinf.tasks.results import Samples

pytestmark = pytest.mark.filterwarnings(r"ignore:\s*ArviZ is undergoing")

AWKWARD = unconnected({"chain": ["a", "b"], "draw": ["a", "b", "c"], "mg/l": ["1", "2"], "mg_l": ["x", "y"]})


def of_chains(*variables):
    return diagnose(Trace(np.arange(len(variables)), np.stack(variables, axis=-1).astype(np.uint8), None))


def independent(card, shape=(4, 1000)):
    return np.random.default_rng(card).integers(card, size=shape)


@pytest.mark.parametrize("shape", [(4, 1000), (1, 4001)])
def test_independent_draws_pass(shape):
    found = of_chains(independent(2, shape), independent(5, shape), np.zeros(shape))
    assert found["r_hat"] < 1.01
    assert found["ess"] > 3000


def test_trapped_chains_fail_although_the_mean_code_agrees():
    codes = 2 * independent(2)
    codes[0] = 1
    assert of_chains(independent(3), codes)["r_hat"] > 2


def test_chains_frozen_apart_fail():
    assert of_chains(np.repeat([[0], [1]], 100, axis=1))["r_hat"] > 100


def test_draws_that_prove_nothing_get_no_marks():
    assert of_chains(np.ones((4, 100))) == {}
    assert of_chains(independent(2, (4, 3))) == {}
    assert marginals(unconnected({"x": ["a"]}), [1], run=EXACT).diagnostics == {}


@pytest.mark.parametrize("shape", [0.2, 0.9])
def test_pareto_k_finds_the_shape_of_the_tail(shape):
    log_weights = shape * np.random.default_rng(0).exponential(size=40_000) - 2000
    stderr = (1 + shape) / math.sqrt(600)  # the fit uses 3 sqrt(n) weights
    assert pareto_k(log_weights) == pytest.approx(shape, abs=3 * stderr)


@pytest.mark.parametrize("counts", [(10_000, 0, 0), (5000, 4000, 1000), (9900, 0, 100), (9800, 150, 50)])
def test_tied_weights_whose_largest_is_common_have_a_light_tail(counts):
    assert pareto_k(np.repeat([-3.0, -1.0, 0.0, -np.inf], [*counts, 500])) < 0.7


def test_tied_weights_can_have_a_heavy_tail():
    assert pareto_k(np.floor(1.5 * np.random.default_rng(0).exponential(size=40_000))) > 0.7


def test_too_few_weights_are_never_nan():
    for log_weights in np.full(100, -np.inf), np.zeros(3), np.empty(0):
        assert pareto_k(log_weights) == math.inf
    assert weights_ess(np.full(100, -np.inf)) == 0
    assert weights_ess(np.log([1, 1, 2]) - 5000) == pytest.approx(16 / 6)


def test_resampling_copies_each_draw_in_proportion_to_its_weight():
    weights = np.random.default_rng(0).random(1000) * (np.arange(1000) % 3 > 0)
    with np.errstate(divide="ignore"):
        copies = np.bincount(resampled_rows(np.log(weights), 1), minlength=1000)
    assert copies.sum() == 1000
    assert np.all(np.abs(copies - 1000 * weights / weights.sum()) < 1)


def test_rows_are_dealt_to_their_chains():
    states = (np.arange(31) % 3).astype(np.uint8)[:, None]
    data = Samples(unconnected({"x": ["a", "b", "c"]}), {}, states, None, 3, SAMPLED).to_arviz()
    assert data["x"].shape == (3, 10, 3)
    assert np.array_equal(data["x"].mean("draw"), np.eye(3))


def test_weighted_draws_are_resampled_for_arviz():
    samples = uniform_samples(unconnected({"x": ["a", "b"]}), 4000)
    samples.log_weights = np.where(samples.states[:, 0], 0.0, -np.inf)
    data = samples.to_arviz()
    assert data["x"].sel(x_state="b").all()
    assert data.attrs["weights_ess"] == samples.diagnostics["ess"] == samples.states.sum()


@pytest.mark.parametrize("chains", [1, 4])
def test_arviz_reads_the_draws_whatever_their_names(chains):
    import arviz as az

    samples = uniform_samples(AWKWARD, 2000, chains)
    data = samples.to_arviz()
    assert [array.attrs["name"] for array in data.values()] == list(AWKWARD.variables)
    means = az.summary(data, round_to="none")["mean"]
    assert means["chain_[b]"] == pytest.approx(samples.states[:, 0].mean())
    assert float(az.rhat(data)["draw_"].max()) < 1.02
    assert float(az.ess(data)["mg_l_"].min()) > 1000


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::DeprecationWarning", "ignore::UserWarning:arviz")
@pytest.mark.parametrize("method", ["gibbs", "likelihood_weighting"])
@pytest.mark.parametrize("plot", ["plot_trace", "plot_rank"])
def test_arviz_plots_real_draws_with_an_observed_variable_and_an_impossible_state(plot, method):
    pytest.importorskip("matplotlib").use("agg")
    import arviz as az
    from matplotlib import pyplot

    nodes = [
        si.Node("chain", ["a", "b"], table=[0.4, 0.6]),
        si.Node("draw", ["a", "b", "never"], ["chain"], [[0.3, 0.7, 0], [0.6, 0.4, 0]]),
        si.Node("mg/l", ["low", "high"], ["chain"], [[0.3, 0.7], [0.6, 0.4]]),
    ]
    data = si.sample(si.BayesianNetwork(nodes), 800, {"mg/l": "low"}, method=method, seed=1).to_arviz()
    assert az.summary(data, round_to="none")["mean"]["mg_l[low]"] == 1
    getattr(az, plot)(data)
    assert any(axes.has_data() for axes in pyplot.gcf().axes)
    pyplot.close("all")

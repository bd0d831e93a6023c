"""Clauses, and the search with cached components, against enumeration."""

import math
import sys
from itertools import product

import numpy as np
import pytest
from generated import FAMILIES, family_question, findings, mostly_zeros, pigeons, queens
from naive import log_joint
from particles import assert_drawn_from

import sampinf as si
from sampinf.exact import ganak
from sampinf.planning import counting
from sampinf.problem.clauses import encode
from sampinf.problem.reduction import whole_of


def questions():
    """With evidence that is possible."""
    yield from (family_question(family, seed) for family in FAMILIES for seed in range(4))
    for rng in map(np.random.default_rng, range(60)):
        model = mostly_zeros(rng)
        if si.probability(model, evidence := findings(rng, model, 1), method="enumeration").value:
            yield model, evidence


QUESTIONS = list(questions())


def log_weights(clauses, truths):
    """Of each row of booleans."""
    holds = truths[:, clauses.literals >> 1] == clauses.literals & 1
    broken = np.add.reduceat(holds, clauses.start[:-1], axis=1) == 0
    literals = 2 * np.arange(truths.shape[1]) + truths
    return clauses.log_constant + clauses.weights[literals].sum(1) + np.where(broken, clauses.penalties, 0).sum(1)


def test_clauses_weigh_each_assignment_as_the_tables_do():
    checked = 0
    for seed in range(60):
        factors = whole_of(mostly_zeros(np.random.default_rng(seed), 4).indexed).factors
        for clauses in (plain := encode(factors), plain.hardened()):
            if (booleans := len(clauses.weights) // 2) <= 14:
                truths = np.array(list(product([0, 1], repeat=booleans)))
                weights, found = log_weights(clauses, truths), np.full(factors.cards, -np.inf)
                codes = clauses.codes(truths[weights > -np.inf].T)
                found[tuple(codes)] = weights[weights > -np.inf]
                assert np.count_nonzero(found > -np.inf) == codes.shape[1]
                np.testing.assert_allclose(found, log_joint(factors), atol=1e-9)
                checked += 1
    assert checked > 60


def test_exactly_one_becomes_pairs_and_one_long_clause():
    names = list("abcdefgh")
    model = si.MarkovNetwork(dict.fromkeys(names, [0, 1]), [si.Factor(names, 1.0 * (np.indices([2] * 8).sum(0) == 1))])
    assert sorted(np.diff(encode(whole_of(model.indexed).factors).start)) == [2] * 28 + [8]


@pytest.mark.parametrize(
    "task", [si.probability, si.marginals, lambda m, e, **o: si.joint(m, ["v2", "v0", "v1"], e, **o)]
)
def test_sums(task):
    for model, evidence in QUESTIONS:
        result, truth = (task(model, evidence, method=method) for method in ("counting", "enumeration"))
        assert result.exact and result.method == "counting"
        np.testing.assert_allclose(
            result.estimate.value, truth.estimate.value, rtol=1e-9, atol=1e-12 * (task is si.probability)
        )


@pytest.mark.parametrize("query", [None, ["v2", "v0"]])
def test_best_assignments(query):
    for model, evidence in QUESTIONS:
        result, truth = (si.most_probable(model, evidence, query, top=5, method=m) for m in ("counting", "enumeration"))
        assert result.optimal and len({tuple(codes) for codes, *_ in result.best}) == len(truth.best)
        assert [own[1] for own in result.best] == pytest.approx([own[1] for own in truth.best], abs=1e-9)
        if not evidence:
            assert si.probability(model, result.assignment, method="enumeration").log10 == pytest.approx(
                truth.log10, abs=1e-9
            )


def test_draws():
    for model, evidence in QUESTIONS[::3]:
        drawn, cards = (
            si.sample(model, 4000, evidence, method="counting", seed=0),
            list(map(len, model.states.values())),
        )
        joint = si.joint(model, model.variables, evidence, method="enumeration").estimate.value
        assert_drawn_from(np.ravel_multi_index(drawn.states.T, cards), joint)


def test_a_count_of_zero_is_a_proof():
    assert si.probability(pigeons(6, 5), method="counting").value == 0
    assert si.probability(pigeons(6, 6), method="counting").value == pytest.approx(720)


def test_auto_counts_a_wide_model_with_few_feasible_states():
    model = queens(9)
    total, posterior = si.probability(model), si.marginals(model)
    assert (total.method, total.exact, total.value) == ("counting", True, pytest.approx(352))
    assert (posterior.method, posterior["q0_0"]["yes"]) == ("counting", pytest.approx(28 / 352))
    drawn = si.sample(model, 5000, seed=0)
    assert drawn.exact and len(np.unique(drawn.states, axis=0)) == 352
    assert si.predict(model, [{"q0_0": "yes"}], "q1_2")["log10_probability"][0] == pytest.approx(math.log10(28))


def test_auto_proves_the_best_assignments_by_counting():
    model = queens(9, np.random.default_rng(0))
    result, rows = si.most_probable(model, top=3), np.unique(si.sample(model, 20_000, seed=0).states, axis=0)
    scores = rows @ np.log10([factor.table[1] for factor in model.factors[-81:]])
    assert result.exact and [own[1] for own in result.best] == pytest.approx(np.sort(scores)[:-4:-1])


def test_auto_gives_up_a_count_that_is_too_long():
    result = si.probability(pigeons(11, 24), tolerance=0.02, seed=0)
    assert not result.exact and abs(result.log10 - math.log10(math.perm(24, 11))) < 5 * result.log10_stderr + 1e-5


@pytest.mark.parametrize("limit, cause", [({"memory_mb": 1}, "memory_mb is 1"), ({"seconds": 0.05}, "time is up")])
def test_named_counting_keeps_to_its_limits(limit, cause):
    with pytest.raises(si.TooLargeError, match=cause):
        si.marginals(pigeons(11, 24), method="counting", **limit)


def test_passes_over_the_graph_keep_to_the_time_limit(monkeypatch):
    monkeypatch.setattr("sampinf.runtime.budget.Budget.is_over", lambda _: True)
    with pytest.warns(si.SampinfWarning, match="after the best 1 of the 5"):
        assert not si.most_probable(pigeons(4, 4), method="counting", top=5).alternatives
    with pytest.raises(si.TooLargeError, match="time is up"):
        si.joint(pigeons(4, 4), ["p0", "p1"], method="counting")


FAKE_GANAK = """
import itertools, math
class WeightedCounter:
    weights = {}
    def new_vars(self, count): self.booleans = range(1, count + 1)
    def add_clauses(self, clauses): self.clauses = clauses
    def set_lit_weight(self, literal, weight): self.weights[literal] = weight
    def count(self):
        rows = map(set, itertools.product(*((-boolean, boolean) for boolean in self.booleans)))
        return sum(math.prod(map(self.weights.get, row)) for row in rows if all(map(row.intersection, self.clauses)))
"""


@pytest.fixture
def fake_ganak(tmp_path, monkeypatch):
    """A stand-in with pyganak's interface, which counts by brute force."""
    (path := tmp_path / "pyganak.py").write_text(FAKE_GANAK)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("SAMPINF_GANAK_PYTHON", sys.executable)
    return path


def check_ganak(size, most_booleans):
    checked = 0
    for seed in range(200):
        factors = whole_of(mostly_zeros(np.random.default_rng(seed), size).indexed).factors
        clauses, logs = encode(factors), log_joint(factors)
        if (
            checked < 4
            and logs.max() > -np.inf
            and len(clauses.sources) < len(clauses.hardened().weights) / 2 <= most_booleans
        ):
            found, checked = ganak.log_total(ganak.interpreter(), clauses, logs.max(), 60), checked + 1
            assert found == pytest.approx(np.logaddexp.reduce(logs, axis=None), abs=1e-9)
    assert checked == 4


def test_the_weights_that_ganak_is_given(fake_ganak):
    check_ganak(4, 12)


@pytest.mark.skipif(not ganak.interpreter(), reason="pyganak is not installed, and SAMPINF_GANAK_PYTHON is not set")
def test_ganak_itself():
    check_ganak(8, 100)


@pytest.fixture
def stuck(monkeypatch):
    """PR of a model on which the search gives up at once, and whose turn for Ganak comes before any sampler's."""
    monkeypatch.setattr(counting, "_SLICE", 1e5)
    monkeypatch.setattr(counting, "_ALONE_WORK", 1e5)
    monkeypatch.setattr(counting, "_GANAK_AFTER", 0)
    return lambda **options: si.probability(queens(9), seed=0, **options)


def test_auto_turns_to_ganak(stuck, fake_ganak):
    fake_ganak.write_text(FAKE_GANAK + "        return 0\n    def count(self): return 352 * self.weights[1] ** 81\n")
    result = stuck()
    assert (result.value, result.exact) == (pytest.approx(352), True) and "Ganak" in result.reason


def test_a_failure_of_ganak_is_reported(stuck, fake_ganak):
    fake_ganak.write_text("raise ImportError('no libgmp')")
    with pytest.warns(si.SampinfWarning, match="Ganak failed.*no libgmp"):
        assert stuck(tolerance=0.05).reliable


def test_ganak_is_ended_at_its_deadline(fake_ganak):
    fake_ganak.write_text("import time; time.sleep(600)")
    assert ganak.log_total(sys.executable, encode(whole_of(queens(4).indexed).factors), 0.0, 0.2) is None


def test_the_extra_is_suggested_where_it_is_missing(stuck, monkeypatch):
    monkeypatch.setattr(ganak, "interpreter", lambda: None)
    with pytest.warns(si.SampinfWarning, match=r"sampinf\[counting\]"):
        stuck(draws=10)

"""Scoring tables of cases, against enumeration of each row."""

import warnings

import generated
import numpy as np
import pandas as pd
import pytest

import sampinf as si
from sampinf.tasks.scoring import solver

ASIA = si.load("examples/asia.bif")


@pytest.fixture(params=["together", "singly"])
def route(request, monkeypatch):
    if request.param == "singly":
        monkeypatch.setattr(solver, "_MOST_LANE_COST", -1)


def quietly(*arguments, **options):
    with warnings.catch_warnings(action="ignore", category=si.SampinfWarning):
        return si.predict(*arguments, **options)


def generated_table(seed, rows=25):
    """Some columns are full, some have gaps and some are empty."""
    rng = np.random.default_rng(seed)
    model = (generated.bayesian, generated.markov)[seed % 2](rng, generated.KINDS[seed % 3])
    columns = {}
    for name in rng.permutation(model.variables)[: rng.integers(1, 10)].tolist():
        gaps = rng.random(rows) < rng.choice([0, 0.4, 0.4, 0.4, 1])
        columns[name] = np.where(gaps, None, rng.choice(model.states[name], rows))
    return model, pd.DataFrame(columns), rng.permutation(model.variables)[: rng.integers(1, 4)].tolist()


def enumerated(model, cases, query):
    """Each row's posteriors and log10 probability, or NaN."""
    rows = np.full((len(cases), sum(len(model.states[name]) for name in query) + 1), np.nan)
    for row, case in zip(rows, cases.to_dict("records"), strict=True):
        evidence = {name: value for name, value in case.items() if name not in query}
        if (log10 := si.probability(model, evidence, method="enumeration").log10) > -np.inf:
            posterior = si.marginals(model, evidence, query, method="enumeration")
            row[:] = [*(p for name in query for p in posterior[name].values()), log10]
    return rows


def numbers(answer):
    return answer[[name for name in answer if not name.endswith(("stderr", "status"))]].to_numpy()


def check_exact(model, cases, query, **options):
    answer, expected = quietly(model, cases, query, **options), enumerated(model, cases, query)
    np.testing.assert_allclose(numbers(answer), expected, rtol=1e-9, atol=1e-12)
    assert answer.status.tolist() == np.where(np.isnan(expected[:, -1]), "impossible", "ok").tolist()
    assert (answer[answer.status == "ok"].filter(like="stderr") == 0).all(axis=None)


@pytest.mark.parametrize("seed", range(36))
def test_exact_rows_agree_with_enumeration(seed, route):
    check_exact(*generated_table(seed))


@pytest.mark.parametrize("method", ["enumeration", "elimination"])
@pytest.mark.parametrize("seed", range(4))
def test_exact_methods_by_name(method, seed):
    check_exact(*generated_table(seed), method=method)


@pytest.mark.parametrize("method", ["forward", "likelihood_weighting", "importance", "gibbs"])
def test_samplers_agree_with_enumeration(method):
    answered = 0
    for seed in range(0, 12, 1 if method in ("importance", "gibbs") else 2):
        model, cases, query = generated_table(seed, rows=4)
        cap = {"max_table": 4} if method == "importance" else {}
        answer, expected = (
            quietly(model, cases, query, method=method, draws=20_000, seed=seed, **cap),
            enumerated(model, cases, query),
        )
        ok = (answer.status == "ok").to_numpy()
        errors = abs(numbers(answer) - expected)[ok]
        assert (errors[:, :-1] <= 5 * answer[ok].filter(like="stderr").to_numpy() + 1e-12).all()
        assert (errors[:, -1] < 5 * 0.1 / np.log(10)).all()  # a reliable row has at least 100 effective draws
        assert np.isnan(expected[answer.status == "impossible"]).all()
        assert np.isnan(numbers(answer)[~ok]).all()
        answered += ok.sum()
    assert answered >= 8

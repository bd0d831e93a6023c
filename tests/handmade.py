"""Results built from chosen numbers, for the tests of how results are shown."""

import numpy as np

import sampinf as si
from sampinf.estimates.report import Estimate, Run
from sampinf.model.evidence import resolve_evidence
from sampinf.tasks.results import Marginals, Samples

EXACT = Run("elimination", 0, 0.001, 1, True, reason="the largest table has 4 entries")
SAMPLED = Run("forward", 1000, 0.5, 7, False)


def unconnected(states):
    return si.BayesianNetwork(
        [si.Node(name, labels, table=np.full(len(labels), 1 / len(labels))) for name, labels in states.items()]
    )


def sampled(values, stderr=0.01):
    values = np.array(values, float)
    errors = np.full(len(values), stderr)
    return Estimate(values, errors, np.maximum(values - 2 * errors, 0), np.minimum(values + 2 * errors, 1))


def marginals(model, values, evidence=None, run=SAMPLED):
    estimate = Estimate.exactly(np.array(values, float)) if run.exact else sampled(values)
    return Marginals(model, resolve_evidence(model, evidence), range(len(model.variables)), estimate, run)


def uniform_samples(model, draws, chains=1, log_weights=None):
    rng = np.random.default_rng(0)
    cards = [len(states) for states in model.states.values()]
    states = np.array([rng.integers(card, size=draws) for card in cards], np.min_scalar_type(max(cards) - 1)).T
    return Samples(model, {}, states, log_weights, chains, SAMPLED)

"""Check that learning is calibrated and unbiased, and time it beside pyAgrum and pgmpy.

    python validation/learning.py coverage [--networks 200] [--rows 200]
    python validation/learning.py errors [--repeats 100]
    python validation/learning.py bias [--repeats 100]
    python validation/learning.py complete alarm.bif [--rows 1000000]
    python validation/learning.py em alarm.bif [--rows 10000]

Times are CPU times on one thread, and include reading the cases. The exit status is 1 if a target is missed.
"""

import argparse
import logging
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import sampinf as si

COVERAGE, STANDARD_ERRORS, COMPLETE_RATIO, EM_RATIO = (0.93, 0.97), 4, 2, 200


def random_network(rng, count=6):
    """Every row of its tables is drawn from the prior that `learn` has by default."""
    cards, nodes = rng.integers(2, 4, count), []
    for number, card in enumerate(cards):
        parents = rng.permutation(number)[: rng.integers(1, 3)]
        table = rng.dirichlet(np.ones(card), cards[parents])
        nodes.append(si.Node(f"v{number}", list(range(card)), [f"v{parent}" for parent in parents], table))
    return si.BayesianNetwork(nodes)


def draw_cases(rng, network, rows, gaps=0.0):
    cases = si.sample(network, rows, seed=int(rng.integers(2**31))).to_dataframe()
    return cases.mask(rng.random(cases.shape) < gaps) if gaps else cases


def entries(network):
    return np.concatenate([network.table(name).ravel() for name in network.variables])


def coverage(rng, args):
    """How often 95% credible intervals hold the truth: of an entry, and of a query given one more case's evidence."""
    of_entries, of_queries = [], []
    for seed in range(args.networks):
        network = random_network(rng)
        fit = si.learn(network, draw_cases(rng, network, args.rows or 200, 0.3), seed=seed)
        table, truth = fit.to_dataframe(), entries(network)
        of_entries.append(np.mean((table.credible_low <= truth) & (truth <= table.credible_high)))
        evidence = draw_cases(rng, network, 1).iloc[0, -2:]
        answer, true = (
            fit.marginals(evidence, draws=2000).to_dataframe(),
            si.marginals(network, evidence).estimate.value,
        )
        inside = (answer.credible_low <= true) & (true <= answer.credible_high)
        of_queries.append(inside[~answer.variable.isin(evidence.index)].mean())
    for name, shares in (("entries", of_entries), ("queries", of_queries)):
        print(f"{name}: {np.mean(shares):.1%} covered, give or take {np.std(shares) / np.sqrt(len(shares)):.1%}")
    return all(COVERAGE[0] <= np.mean(shares) <= COVERAGE[1] for shares in (of_entries, of_queries))


def errors(rng, args):
    """Whether the Monte Carlo intervals of short runs hold the mean of all the runs."""
    network = random_network(rng)
    cases, evidence = draw_cases(rng, network, args.rows or 200, 0.3), {"v5": 0}
    fits = [si.learn(network, cases, draws=2000, seed=seed) for seed in range(args.repeats)]
    of_entries = [(table["mean"], table.stderr) for table in (fit.to_dataframe() for fit in fits)]
    of_queries = [fit.marginals(evidence, "v0", draws=100).estimate[:2] for fit in fits]
    shares = []
    for name, runs in (("entries", of_entries), ("queries", of_queries)):
        values, stderrs = np.moveaxis(runs, 1, 0)
        scores = (values - values.mean(axis=0)) / stderrs
        shares.append(np.mean(abs(scores) <= 2))
        print(f"{name}: {shares[-1]:.1%} within 2 standard errors; the scores' deviation is {scores.std():.2f}")
    return min(shares) >= 0.9


def bias(rng, args):
    """The middle of a chain goes missing far more often in one state of its parent."""
    network = si.BayesianNetwork(
        [
            si.Node("a", [0, 1], table=[0.4, 0.6]),
            si.Node("b", [0, 1], ["a"], [[0.8, 0.2], [0.3, 0.7]]),
            si.Node("c", [0, 1], ["b"], [[0.7, 0.3], [0.25, 0.75]]),
        ]
    )
    found = {"mean": [], "mle": [], "complete rows only": []}
    for seed in range(args.repeats):
        cases = draw_cases(rng, network, args.rows or 20_000)
        cases.loc[rng.random(len(cases)) < np.where(cases.a == "1", 0.8, 0.1), "b"] = None
        fit = si.learn(network, cases, seed=seed)
        networks = fit.network(), fit.network("mle"), si.learn(network, cases.dropna()).network()
        for runs, learned in zip(found.values(), networks, strict=True):
            runs.append(entries(learned) - entries(network))
    scores = {}
    for name, runs in found.items():
        scores[name] = (abs(np.mean(runs, axis=0)) / np.std(runs, axis=0, ddof=1)).max() * np.sqrt(len(runs))
        print(
            f"{name}: the worst bias is {abs(np.mean(runs, axis=0)).max():.4f}, and {scores[name]:.1f} standard errors"
        )
    return max(scores["mean"], scores["mle"]) < STANDARD_ERRORS


def timed(function, *arguments):
    began = time.process_time()
    result = function(*arguments)
    return time.process_time() - began, result


def agrum_learner(network, cases):
    import pyagrum

    template = si.to_pyagrum(network)
    learner = pyagrum.BNLearner(cases, template, ["?"])
    learner.setNumberOfThreads(1)
    learner.useSmoothingPrior(1)
    return learner, template.dag()


def by_pyagrum(network, cases):
    learner, dag = agrum_learner(network, cases)
    return si.from_pyagrum(learner.learnParameters(dag))


def by_pgmpy(network, cases):
    from pgmpy.models import DiscreteBayesianNetwork

    model = DiscreteBayesianNetwork([(parent, name) for name, above in network.parents.items() for parent in above])
    model.add_nodes_from(network.variables)
    return model.fit(pd.read_csv(cases, dtype="category", keep_default_na=False) if isinstance(cases, str) else cases)


def by_sampinf(network, cases):
    return si.learn(network, cases, threads=1).network()


def complete(rng, args):
    logging.disable(logging.INFO)
    network, ratios = si.load(args.model), []
    cases = draw_cases(rng, network, args.rows or 1_000_000)
    for learner in (by_sampinf, by_pgmpy, by_pyagrum):  # imports are not timed
        learner(network, cases[:1000])
    with tempfile.TemporaryDirectory() as folder:
        cases.to_csv(path := str(Path(folder, "cases.csv")), index=False)
        # pyAgrum writes a DataFrame to a file and reads that, so it is given the file.
        agrum, theirs = timed(by_pyagrum, network, path)
        for kind, source in (("categories", cases), ("text", cases.astype(str)), ("CSV file", path)):
            (ours, learned), (pgmpy, _) = timed(by_sampinf, network, source), timed(by_pgmpy, network, source)
            ratios.append(min(agrum, pgmpy) / ours)
            print(f"{kind}: sampinf {ours:.2f} s, pyAgrum {agrum:.2f} s, pgmpy {pgmpy:.2f} s: {ratios[-1]:.1f} times")
    difference = 0.0
    for name, parents in network.parents.items():
        table = theirs.table(name).transpose([*map(theirs.parents[name].index, parents), len(parents)])
        difference = max(difference, abs(learned.table(name) - table).max())
    print(f"the tables differ from pyAgrum's by at most {difference:.1g}")
    return min(ratios) >= COMPLETE_RATIO and difference < 1e-6


def em(rng, args):
    network = si.load(args.model)
    cases = draw_cases(rng, network, args.rows or 10_000, 0.2)
    si.learn(network, cases[:50]).network("mle")  # compiles
    ours, peak = timed(si.learn(network, cases, threads=1).optimum)
    with tempfile.TemporaryDirectory() as folder:
        cases.to_csv(path := str(Path(folder, "cases.csv")), index=False, na_rep="?")
        learner, dag = agrum_learner(network, path)
    learner.useEM(1e-12)
    learner.EMsetMaxIter(2)
    theirs, _ = timed(learner.learnParameters, dag)
    ours, theirs = ours / peak.iterations, theirs / learner.EMnbrIterations()
    rises = bool((np.diff(peak.log_likelihoods) >= 0).all())
    print(f"an iteration: sampinf {ours:.4f} s, pyAgrum {theirs:.1f} s: {theirs / ours:,.0f} times")
    print(f"the log-likelihood {'never fell' if rises else 'FELL'} in {peak.iterations} iterations")
    return rises and theirs / ours >= EM_RATIO


def main():
    checks = {check.__name__: check for check in (coverage, errors, bias, complete, em)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("check", choices=checks)
    parser.add_argument("model", nargs="?")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--networks", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.check in ("complete", "em") and args.model is None:
        parser.error(f"{args.check} needs a model file")
    return 0 if checks[args.check](np.random.default_rng(args.seed), args) else 1


if __name__ == "__main__":
    sys.exit(main())

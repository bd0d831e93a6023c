"""Time sampinf beside its peers, in one run. Use an idle machine.

    python validation/speed.py sample examples/asia.bif

sample     forward draws beside bnlearn's rbn, on one thread and on two, at about 1e8 values
weighting  likelihood-weighted marginals beside bnlearn's cpdist, per draw
exact      a default marginals call beside pyAgrum's LazyPropagation, with a fresh engine and a reused one
gibbs      mean squared error times seconds, at max_table=16, beside JAGS
threads    each sampler on two threads beside one, and what the machine allows: two separate processes
"""

import multiprocessing
import warnings
from functools import partial

import numpy as np
from peers import Agrum, bnlearn_marginals, bnlearn_sample, jags_marginals, seconds_of
from questions import cases, geometric_mean, parser

import sampinf as si


def sample(case):
    draws = int(1e8 / len(case.model.variables))
    peer = bnlearn_sample(case.model, draws)
    ours = (
        seconds_of(lambda threads=threads: si.sample(case.model, draws, threads=threads).states) for threads in (1, 2)
    )
    return dict(zip(("one thread", "two threads"), (peer / seconds for seconds in ours), strict=True))


def weighting(case):
    draws = int(5e7 / len(case.model.variables))
    ours = partial(si.marginals, case.model, case.evidence, method="likelihood_weighting", draws=draws, threads=1)
    return {"per draw": bnlearn_marginals(case.model, case.evidence, draws)[0] / seconds_of(ours)}


def exact(case):
    agrum = Agrum(case.model, case.evidence)
    ours = seconds_of(lambda: dict(si.marginals(case.model, case.evidence, threads=1)))
    fresh = seconds_of(agrum.marginals, 1)
    if fresh > 0.05:
        return {"where it takes over 50 ms": fresh / ours}
    return {"fresh engine": fresh / ours, "reused engine": seconds_of(partial(agrum.marginals, agrum.engine())) / ours}


def gibbs(case, runs=8):
    def squared_error(estimates):
        return np.mean(
            [np.mean(np.concatenate([(e[n] - p) ** 2 for n, p in case.marginals.items()])) for e in estimates]
        )

    seconds, theirs = jags_marginals(case.model, case.evidence, 20_000, runs)
    options = {"method": "gibbs", "max_table": 16, "threads": 1, "seconds": 1}
    results = [si.marginals(case.model, case.evidence, seed=seed, **options) for seed in range(runs)]
    ours = [{name: result.estimate_of(name).value for name in case.marginals} for result in results]
    return {"efficiency": squared_error(theirs) * seconds / squared_error(ours) / np.mean([r.seconds for r in results])}


def threads(case):
    ratios = {}
    for method in ("forward", "likelihood_weighting", "importance", "gibbs"):
        run = partial(si.marginals, case.model, case.evidence, method=method, max_table=64, seed=0)
        draws = run(seconds=1.5, threads=1).draws
        one, two = (seconds_of(partial(run, draws=draws, threads=count), 2) for count in (1, 2))
        ratios[method] = one / two
    alone = partial(run, draws=draws, threads=1)
    return ratios | {"two processes": 2 * one / seconds_of(partial(_side_by_side, alone), 2)}


def _side_by_side(job):
    other = multiprocessing.get_context("fork").Process(target=job)
    other.start()
    job()
    other.join()


def main():
    comparisons = {function.__name__: function for function in (sample, weighting, exact, gibbs, threads)}
    arguments = parser(__doc__, comparisons)
    args, found = arguments.parse_args(), {}
    warnings.simplefilter("ignore", si.SampinfWarning)
    for case in cases(args):
        try:
            ratios = comparisons[args.what](case)
        except si.NotConvergedError:
            print(f"{case.id:20} no draw agreed with the evidence")
            continue
        print(f"{case.id:20}", ", ".join(f"{name} {ratio:,.2f}x" for name, ratio in ratios.items()), flush=True)
        for name, ratio in ratios.items():
            found.setdefault(name, []).append(ratio)
    for name, ratios in found.items():
        print(f"{name}: geometric mean {geometric_mean(ratios):,.2f}x over {len(ratios)}, lowest {min(ratios):,.2f}x")


if __name__ == "__main__":
    main()

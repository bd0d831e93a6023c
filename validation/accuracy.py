"""Score a method against exact or reference answers, and plot its error against draws and time.

    python validation/accuracy.py examples/asia.bif --method gibbs --seconds 1
    python validation/accuracy.py examples/asia.bif --method forward gibbs --draws 1e3 1e4 1e5 1e6 --plot error.png
    python validation/accuracy.py examples/asia.bif --method importance --seconds 1 --threads 1 --peers

Runs that were exact are marked, and summed up apart from the sampled ones. `--peers` gives the samplers of bnlearn,
pyAgrum and pgmpy the same seconds.
"""

import multiprocessing
import os
import warnings
from itertools import product
from typing import NamedTuple

import numpy as np
import peers
from questions import cases, geometric_mean, parser

import sampinf as si

AGRUM_SAMPLERS = ("WeightedSampling", "ImportanceSampling", "GibbsSampling", "LoopyWeightedSampling")


class Score(NamedTuple):
    case: str
    method: str
    exact: bool
    reliable: bool
    draws: int
    seconds: float
    hellinger: float
    largest: float
    log10_pr: float  # its error
    peer: float  # the best peer sampler's Hellinger error


def peer_error(case, seconds):
    """Each peer runs in a process of its own, because some hang or crash on hard evidence."""
    model, evidence = case.model, case.evidence

    def bnlearn():
        draws = int(1e7 / len(model.variables))
        draws = int(draws * seconds / peers.bnlearn_marginals(model, evidence, draws)[0])
        return peers.bnlearn_marginals(model, evidence, draws)[1]

    jobs = [bnlearn, lambda: peers.pgmpy_marginals(model, evidence, seconds)]
    jobs += [lambda kind=kind: peers.Agrum(model, evidence).sampled(kind, seconds) for kind in AGRUM_SAMPLERS]
    forks = multiprocessing.get_context("fork")
    errors = forks.Array("d", [np.nan] * len(jobs))

    def record(number):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        estimates = jobs[number]()
        if estimates and all(abs(row.sum() - 1) < 1e-3 for row in estimates.values()):
            errors[number] = case.hellinger(estimates)

    for number in range(len(jobs)):
        process = forks.Process(target=record, args=(number,))
        process.start()
        process.join(10 * seconds + (60 if number == 0 else 5))
        process.kill()
    return np.fmin.reduce(errors[:])


def score(case, options, with_peers):
    result = si.marginals(case.model, case.evidence, **options)
    total = np.nan if options["method"] == "gibbs" else si.probability(case.model, case.evidence, **options).log10
    peer = peer_error(case, options["seconds"] or 1) if with_peers else np.nan
    run = result.exact, result.reliable, result.draws, result.seconds
    return Score(case.id, options["method"], *run, *case.errors(result), abs(total - case.log10_pr), peer)


def summarise(label, scores):
    if scores:
        worst = max(scores, key=lambda score: score.hellinger)
        gains = [score.peer / score.hellinger for score in scores if score.peer > 0 and not score.exact]
        print(
            f"{label}: {len(scores)} runs, {sum(not s.reliable for s in scores)} unreliable;",
            f"Hellinger mean {np.mean([s.hellinger for s in scores]):.2g}, worst {worst.hellinger:.2g} ({worst.case});",
            f"largest error {max(s.largest for s in scores):.2g};",
            f"log10 PR mean error {np.mean([s.log10_pr for s in scores]):.2g};",
            f"longest {max(s.seconds for s in scores):.2f} s",
            *[f"; {geometric_mean(gains):.0f}x below the best peer, least {min(gains):.0f}x"] if gains else [],
        )


def plot(scores, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4), layout="constrained")
    axes, sampled = figure.subplots(1, 2, sharey=True), [score for score in scores if not score.exact]
    names, methods = (list(dict.fromkeys(getattr(s, key) for s in sampled)) for key in ("case", "method"))
    for (name, method), (panel, across) in product(
        product(names, methods), zip(axes, ("draws", "seconds"), strict=True)
    ):
        line = [score for score in sampled if (score.case, score.method) == (name, method)]
        style = {"color": f"C{methods.index(method)}", "marker": "os^vD"[names.index(name) % 5]}
        if line:
            panel.loglog(
                [getattr(s, across) for s in line], [s.hellinger for s in line], label=f"{name}, {method}", **style
            )
        panel.set_xlabel(across)
    axes[0].set_ylabel("Hellinger error")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    figure.savefig(path, dpi=90)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--method", nargs="+", default=["auto"])
    arguments.add_argument("--draws", nargs="+", type=float, default=[None])
    arguments.add_argument("--seconds", nargs="+", type=float, default=[None])
    for flag in ("--memory-mb", "--max-table", "--threads", "--seed"):
        arguments.add_argument(flag, type=int)
    arguments.add_argument("--peers", action="store_true")
    arguments.add_argument("--plot", metavar="FILE")
    args, scores = arguments.parse_args(), []
    fixed = {name: getattr(args, name) for name in ("memory_mb", "max_table", "threads", "seed")}
    warnings.simplefilter("ignore", si.SampinfWarning)
    print(f"{'case':20} {'method':20} {'':10} {'draws':>11} seconds Hellinger  largest log10 PR best peer")
    for case, method, draws, seconds in product(cases(args), args.method, args.draws, args.seconds):
        try:
            s = score(case, {"method": method, "draws": draws, "seconds": seconds, **fixed}, args.peers)
        except (si.NotConvergedError, si.TooLargeError, si.OptionError) as error:
            print(f"{case.id:20} {method:20} no answer: {error}")
            continue
        scores.append(s)
        kind = "exact" if s.exact else "sampled" if s.reliable else "unreliable"
        errors = " ".join(f"{'-' if np.isnan(error) else format(error, '.1e'):>9}" for error in s[-4:])
        print(f"{s.case:20} {method:20} {kind:10} {s.draws:11,} {s.seconds:7.2f} {errors}", flush=True)
    for method in args.method:
        own = [score for score in scores if score.method == method]
        summarise(f"{method}, exact", [score for score in own if score.exact])
        summarise(f"{method}, sampled", [score for score in own if not score.exact])
    if args.plot:
        plot(scores, args.plot)


if __name__ == "__main__":
    main()

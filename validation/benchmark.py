"""One table: every task and method, loading, predict, learn and the exports, beside the fastest peer, with peak memory.

    python validation/benchmark.py tiny.bif medium.bif huge.bif

A cell holds sampinf's time on one thread, how many times faster that is than the peer, and its peak memory above the
loaded model. A peer that is stopped at the time limit gives a lower bound. It needs Linux, bnlearn, JAGS and pyAgrum.
"""

import ctypes
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import peers
from peers import seconds_of
from questions import cases, parser

import sampinf as si

VALUES = 2e7  # drawn in each run of a sampler
CELLS = 2e6  # in a table of cases

AGRUM_PROGRAM = """
import sys, pyagrum as gum
gum.setNumberOfThreads(1); net = gum.loadBN("model.bif"); engine = gum.LazyPropagation(net); evidence = {evidence!r}
engine.setEvidence(evidence)
{}
"""
AGRUM_PREDICT = """
import csv
engine.addTarget({target!r}); out = csv.writer(open("out.csv", "w"))
for row in csv.DictReader(open("gaps.csv")):
    engine.setEvidence({{name: state for name, state in row.items() if state}})
    out.writerow([*row.values(), *engine.posterior({target!r}).tolist()])
"""
AGRUM_LEARN = """
learner = gum.BNLearner("cases.csv", net); learner.useSmoothingPrior(1)
gum.saveBN(learner.learnParameters(net.dag()), "out.bif")
"""


def megabytes(key):
    return (
        next(int(line.split()[1]) for line in Path("/proc/self/status").read_text().splitlines() if key in line) / 1024
    )


def apart(job, limit):
    """The numbers that `job` returns in a process of its own: NaN if it fails, and None if it passes the limit."""
    forks = multiprocessing.get_context("fork")
    numbers = forks.Array("d", [np.nan] * 2)

    def run():
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        numbers[:] = np.resize(job(), 2)

    process = forks.Process(target=run)
    process.start()
    process.join(limit)
    if process.is_alive():
        os.killpg(process.pid, signal.SIGKILL)
        return None
    return numbers[:]


def measured(job):
    """Seconds and peak megabytes. The first call loads the kernels."""
    job()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    return seconds_of(job, 2), megabytes("VmHWM") - before


def process(*arguments):
    """Seconds and peak megabytes of a whole Python process."""
    began = time.perf_counter()
    watcher = "import os, sys; _, status, use = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0); "
    watcher += "print(use.ru_maxrss, file=sys.stderr); sys.exit(status > 0)"
    run = subprocess.run([sys.executable, "-Sc", watcher, sys.executable, *arguments], capture_output=True, check=True)
    return time.perf_counter() - began, int(run.stderr.split()[-1]) / 1024


def rows(case):
    """Each row's name, our measurement, the peer's name and its measurement. Files go to the current folder."""
    model, evidence, one = case.model, case.evidence, {"threads": 1, "seed": 0}
    agrum, draws = peers.Agrum(model, evidence), int(VALUES / len(model.variables))
    query, target = agrum.hidden[:2], agrum.hidden[0]
    complete = si.sample(model, int(CELLS / len(model.variables)), seed=0).to_dataframe()
    gaps = complete[[name for name in model.variables if name != target][-30:]]
    gaps = gaps.mask(np.random.default_rng(0).random(gaps.shape) < 0.3)
    si.save(model, "model.bif")
    complete.to_csv("cases.csv", index=False)
    gaps.to_csv("gaps.csv", index=False)

    def ours(task, *arguments, **options):
        return partial(measured, partial(task, model, *arguments, **one, **options))

    def theirs(job):
        return "pyAgrum", partial(seconds_of, job, 1)

    def cpdist(method):
        return "bnlearn", lambda: peers.bnlearn_marginals(model, evidence, draws, method)[0]

    def loop():
        engine, some = agrum.engine(), gaps[:20].to_dict("records")
        engine.addTarget(target)
        cells = [{name: state for name, state in row.items() if isinstance(state, str)} for row in some]
        return (
            seconds_of(lambda: [(engine.setEvidence(row), engine.posterior(target)) for row in cells], 1)
            / 20
            * len(gaps)
        )

    def learner():
        engine = agrum.gum.BNLearner("cases.csv", agrum.network)
        engine.useSmoothingPrior(1)
        engine.learnParameters(agrum.network.dag())

    def command(*arguments):
        job = partial(process, "-m", "sampinf", arguments[0], "model.bif", *arguments[1:], "--threads=1")
        return lambda: min(job(), job())

    def script(body):
        return "pyAgrum", partial(process, "-c", AGRUM_PROGRAM.format(body, evidence=agrum.evidence))

    rbn, marginals = ("bnlearn", partial(peers.bnlearn_sample, model, draws)), theirs(agrum.marginals)
    best, sweeps = theirs(lambda: agrum.engine().mpe()), draws // 10
    jags = "JAGS", lambda: peers.jags_marginals(model, evidence, sweeps, 0)[0]
    flags = [f"-e{name}={state}" for name, state in evidence.items()]
    yield "`load`", partial(measured, partial(si.load, "model.bif")), *theirs(partial(agrum.gum.loadBN, "model.bif"))
    yield "`sample`", ours(si.sample, draws), *rbn
    yield "and `to_dataframe`", ours(lambda *given, **options: si.sample(*given, **options).to_dataframe(), draws), *rbn
    yield "and `to_arviz`", ours(lambda *given, **options: si.sample(*given, **options).to_arviz(), draws), *rbn
    yield "`sample` given evidence", ours(si.sample, draws, evidence), *cpdist("lw")
    yield "`probability`", ours(si.probability, evidence), *theirs(lambda: agrum.engine().evidenceProbability())
    yield "`marginals`", ours(si.marginals, evidence), *marginals
    yield "by `enumeration`", ours(si.marginals, evidence, method="enumeration"), *marginals
    yield "by `forward`", ours(si.marginals, evidence, method="forward", draws=draws), *cpdist("ls")
    for method in ("likelihood_weighting", "importance"):
        yield f"by `{method}`", ours(si.marginals, evidence, method=method, draws=draws), *cpdist("lw")
    yield "by `gibbs`", ours(si.marginals, evidence, method="gibbs", draws=sweeps), *jags
    yield "`joint`", ours(si.joint, query, evidence), *theirs(partial(agrum.joint, query))
    yield "MAP", ours(si.most_probable, evidence), *best
    yield "by `annealing`", ours(si.most_probable, evidence, method="annealing"), *best
    yield "MMAP", ours(si.most_probable, evidence, query), *theirs(lambda: agrum.joint(query).argmax())
    yield "`predict`", ours(si.predict, gaps, target), "pyAgrum", loop
    yield (
        "`learn`",
        ours(lambda *given, **options: si.learn(*given, **options).network(), "cases.csv"),
        *theirs(learner),
    )
    yield "`sampinf mar`", command("mar", *flags), *script("print([engine.posterior(n) for n in net.names()])")
    yield "`sampinf pr`", command("pr", *flags), *script("print(engine.evidenceProbability())")
    yield "`sampinf map`", command("map", *flags), *script("print(engine.mpe())")
    to_csv = partial(peers.bnlearn_sample, model, draws, to_csv=True)
    yield "`sampinf sample`", command("sample", f"--draws={draws}", "-oout.csv"), "bnlearn", to_csv
    predict = command("predict", "gaps.csv", f"-q{target}", "-oout.csv")
    yield "`sampinf predict`", predict, *script(AGRUM_PREDICT.format(target=target))
    yield "`sampinf learn`", command("learn", "cases.csv", "-oout.bif"), *script(AGRUM_LEARN)


def cell(ours, peer, limit):
    seconds, peak = apart(ours, 120) or (np.nan, np.nan)
    if np.isnan(seconds):
        return "refused"
    ratio = ((theirs := apart(peer, limit)) or [limit])[0] / seconds
    versus = "peer fails" if np.isnan(ratio) else f"{'' if theirs else '>'}{float(f'{ratio:.2g}'):g}×"
    duration = f"{seconds:.1f} s" if seconds >= 1 else f"{float(f'{seconds * 1000:.2g}'):g} ms"
    return f"{duration}, **{versus}**, {peak:.0f} MB"


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--peer-seconds", type=float, default=30)
    arguments.add_argument("--rows", default="", metavar="TEXT", help="keep the rows whose name holds this")
    args, table = arguments.parse_args(), {}
    warnings.simplefilter("ignore", si.SampinfWarning)
    asked = cases(args)
    for case in asked:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            for name, ours, peer_name, peer in rows(case):
                if args.rows in name:
                    table.setdefault(name, [name, peer_name]).append(cell(ours, peer, args.peer_seconds))
                    print(case.id, name, table[name][-1], file=sys.stderr)
    header = ["Call", "Peer", *(f"{case.id} ({len(case.model.variables):,} variables)" for case in asked)]
    for line in [header, ["---"] * len(header), *table.values()]:
        print(f"| {' | '.join(line)} |")


if __name__ == "__main__":
    main()

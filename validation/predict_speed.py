"""Time `predict` beside a pyAgrum loop that reuses its engine, on one thread each, and compare their answers.

    python validation/predict_speed.py hepar2.bif alarm.bif andes.bif
    python validation/predict_speed.py hepar2.bif --command-line 1000000

Times are CPU times, and ours include reading the table and building the answer. The second form measures the peak
memory of `sampinf predict` instead, on Linux. The exit status is 1 if the answers differ, or the memory reaches 1 GB.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import sampinf as si

AGREEMENT, MOST_MEGABYTES = 1e-6, 1000


def make_cases(net, rows, args):
    """Draws from the network with cells hidden at random, and a target that is not among their columns."""
    rng = np.random.default_rng(args.seed)
    target, *others = rng.permutation(net.variables).tolist()
    if args.leaves:
        others.sort(key=set().union(*net.parents.values()).__contains__)
    cases = si.sample(net, rows, seed=args.seed).to_dataframe()[others[: args.columns]]
    return cases.mask(rng.random(cases.shape) < args.gaps), target


def peer_loop(net, cases, target, seconds):
    """The posteriors of as many rows as fit in the time, and the seconds for each."""
    import pyagrum

    engine = pyagrum.LazyPropagation(si.to_pyagrum(net))
    engine.setNumberOfThreads(1)
    engine.addTarget(target)
    rows = [{k: v for k, v in row.items() if isinstance(v, str)} for row in cases[:20_000].to_dict("records")]
    posteriors, started = [], time.process_time()
    for evidence in rows:
        engine.setEvidence(evidence)
        engine.makeInference()
        posteriors.append(engine.posterior(target).tolist())
        if time.process_time() - started > seconds:
            break
    return np.array(posteriors), (time.process_time() - started) / len(posteriors)


def compare(path, args, folder):
    net = si.load(path)
    cases, target = make_cases(net, args.rows, args)
    expected, peer_seconds = peer_loop(net, cases, target, args.peer_seconds)
    print(f"{path.name}: {cases.shape[0]:,} rows ({len(cases.drop_duplicates()):,} distinct), {cases.shape[1]} columns")
    print(f"  {'pyAgrum':<12}{peer_seconds * 1e6:10.1f} us a row, over {len(expected):,} rows")
    cases.to_csv(folder / "cases.csv", index=False)
    sources = {"categorical": cases, "strings": cases.astype("string"), "objects": cases.astype(object)}
    si.predict(net, cases, target, threads=1)  # compile
    agrees = True
    for label, source in (sources | {"CSV file": folder / "cases.csv"}).items():
        started = time.process_time()
        answer = si.predict(net, source, target, threads=1)
        seconds = (time.process_time() - started) / len(cases)
        error = abs(answer.iloc[: len(expected), : expected.shape[1]].to_numpy() - expected).max()
        agrees &= error <= AGREEMENT
        print(f"  {label:<12}{seconds * 1e6:10.1f} us a row, {peer_seconds / seconds:6.0f} times, error {error:.0e}")
    return agrees


def write_cases(path, args, file):
    cases, target = make_cases(si.load(path), args.command_line, args)
    cases.to_csv(file, index_label="id")
    return target


def command_line(path, args, folder):
    # A child's peak memory starts at its parent's, so the table is made elsewhere.
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        target = pool.apply(write_cases, (path, args, folder / "cases.csv"))
    command = [sys.executable, "-m", "sampinf", "predict", path, folder / "cases.csv", "-q", target]
    _, status, usage = os.wait4(subprocess.Popen([*command, "-o", folder / "answer.csv"]).pid, 0)
    with open(folder / "answer.csv", "rb") as answer:
        rows = sum(1 for _ in answer) - 1
    megabytes = usage.ru_maxrss / 1024
    print(f"{path.name}: {rows:,} rows in {usage.ru_utime + usage.ru_stime:.1f} s of CPU time and {megabytes:.0f} MB")
    return not status and rows == args.command_line and megabytes < MOST_MEGABYTES


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path, help="files of Bayesian networks")
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--columns", type=int, default=30)
    parser.add_argument("--gaps", type=float, default=0.3, help="the share of cells that are empty")
    parser.add_argument("--leaves", action="store_true", help="observe variables with no children first")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peer-seconds", type=float, default=3)
    parser.add_argument("--command-line", type=int, metavar="ROWS")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        passed = [(command_line if args.command_line else compare)(path, args, Path(folder)) for path in args.models]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

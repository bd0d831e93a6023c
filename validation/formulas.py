"""PR of models that are mostly zeros, by `auto` with and without Ganak, beside Ganak alone. One thread.

    SAMPINF_GANAK_PYTHON=PATH python validation/formulas.py CASES.json --seconds 20

Each entry of the case file has an `id`, a `model`, its `evidence` and the true `log10_pr`. The path of a model is taken
from the folder above the file's. Ganak alone is given the model's own clauses, and its time leaves out their making.
"""

import argparse
import json
import math
import time
import warnings
from pathlib import Path
from unittest.mock import patch

from wide import row

import sampinf as si
from sampinf.exact import ganak
from sampinf.model.evidence import resolve_evidence
from sampinf.problem.clauses import encode
from sampinf.problem.reduction import reduce


def by_auto(model, case, seconds):
    start = time.perf_counter()
    try:
        result = si.probability(model, case["evidence"], seconds=seconds, threads=1, seed=0, progress=False)
    except si.SampinfError as error:
        return type(error).__name__
    method = "Ganak" if "Ganak" in result.reason else result.method
    error = f"{abs(result.log10 - case['log10_pr']):.1g}" + ", unreliable" * (not result.reliable)
    return f"{method}, {time.perf_counter() - start:.1f} s, {error}"


def by_ganak(model, case, seconds):
    problem, truth = reduce(model.indexed, resolve_evidence(model, case["evidence"]), []), case["log10_pr"]
    clauses, start = encode(problem.factors), time.perf_counter()
    found = ganak.log_total(ganak.interpreter(), clauses, truth * math.log(10) - problem.log_constant, seconds)
    if found is None:
        return "no answer"
    return f"{time.perf_counter() - start:.1f} s, {abs((found + problem.log_constant) / math.log(10) - truth):.1g}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--seconds", type=float, default=20)
    args = parser.parse_args()
    warnings.simplefilter("ignore", si.SampinfWarning)
    row(["case", "without the extra: method, time, error in log10", "with it", "Ganak alone"])
    row(["---"] * 4)
    for case in json.loads(args.cases.read_text()):
        model, cells = si.load(args.cases.parent.parent / case["model"]), ["not installed"] * 2
        with patch.object(ganak, "interpreter", lambda: None):
            by_auto(model, case, 2)  # so that the kernels are loaded
            without = by_auto(model, case, args.seconds)
        if ganak.interpreter():
            cells = [run(model, case, args.seconds) for run in (by_auto, by_ganak)]
        row([case["id"], without, *cells])


if __name__ == "__main__":
    main()

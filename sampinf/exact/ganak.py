"""The total weight by the model counter Ganak (Sharma, Roy, Soos and Meel 2019), if the extra `counting` is installed.

Ganak cannot be interrupted, so it runs in a process of its own, which is ended at the deadline. That process is of the
Python that SAMPINF_GANAK_PYTHON names, or else of this one.
"""

import json
import math
import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np

from sampinf.problem.clauses import Clauses
from sampinf.problem.satisfiability import listed

_PROGRAM = """
import json, sys, pyganak
clauses, weights = json.load(sys.stdin)
counter = pyganak.WeightedCounter()
counter.new_vars(len(weights))
counter.add_clauses(clauses)
for boolean, (false, true) in enumerate(weights, 1):
    counter.set_lit_weight(-boolean, false)
    counter.set_lit_weight(boolean, true)
print("\\n", counter.count())
"""
_RANGE = 690.0  # ln of the largest double that is used, and of 1 over the smallest


def interpreter() -> str | None:
    """None if Ganak is not installed."""
    return os.environ.get("SAMPINF_GANAK_PYTHON") or (sys.executable if find_spec("pyganak") else None)


def log_total(python: str, clauses: Clauses, log_floor: float, seconds: float) -> float | None:
    """None if time ran out, or if the count did not fit a double. The total is at least e^`log_floor`, which may be 0.

    Raises CalledProcessError if Ganak fails.
    """
    clauses = clauses.hardened()
    logs = clauses.weights.reshape(-1, 2)
    largest = logs.max(axis=1, keepdims=True)
    # The weights are scaled so that the floor comes near the least double.
    log_scale = min(log_floor - clauses.log_constant - largest.sum() + _RANGE, len(logs) * math.log(2))
    log_scale = log_scale if log_floor > -math.inf else 0.0
    logs = logs - largest - log_scale / len(logs)
    if abs(logs).max() > _RANGE:
        return None
    problem = json.dumps([listed(clauses), np.exp(logs).tolist()])
    try:
        done = subprocess.run(
            [python, "-P", "-c", _PROGRAM], input=problem, capture_output=True, text=True, timeout=seconds, check=True
        )
    except subprocess.TimeoutExpired:
        return None
    count = float(done.stdout.split()[-1])
    is_sound = math.exp(-_RANGE - 1) < count < math.inf
    return math.log(count) + log_scale + largest.sum() + clauses.log_constant if is_sound else None

"""Show by brute force that forward sampling draws a probability of 1e-9 at its true rate, and 0 never.

    python validation/rare_draws.py [--draws 2e10] [--seed 0]

It exits with status 1 if a count is further from its expectation than chance allows.
"""

import argparse
import sys

import numpy as np
from scipy.stats import binom, norm

import sampinf as si

RARE = 1e-9
CHUNK = 2**24
STANDARD_ERRORS = 4

# Every row of a variable is the same, so its states' true rates are plain. The parent only selects how rows are read.
ROWS = {
    "rare first": ([RARE, 1 - RARE, 0], []),
    "rare last": ([0, 1 - RARE, RARE], []),
    "rare between": ([0.3, 0, RARE, 0, 0.7 - RARE], ["left"]),
    "large table": ([0.5, RARE, 0, 0.5 - RARE], ["left", "right"]),
}


def network() -> si.BayesianNetwork:
    nodes = [si.Node(name, list(range(32)), table=np.full(32, 1 / 32)) for name in ("left", "right")]
    for name, (row, parents) in ROWS.items():
        table = np.broadcast_to(row, [*[32] * len(parents), len(row)])
        nodes.append(si.Node(name, list(range(len(row))), parents, table=table))
    return si.BayesianNetwork(nodes)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=float, default=2e10)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    model, chunks = network(), max(round(options.draws / CHUNK), 1)
    counts = {(name, state): 0 for name, (row, _) in ROWS.items() for state, rate in enumerate(row) if rate <= RARE}
    for seed in np.random.default_rng(options.seed).integers(2**62, size=chunks).tolist():
        states = si.sample(model, CHUNK, seed=seed, progress=False).states
        for name, state in counts:
            counts[name, state] += int(np.count_nonzero(states[:, model.variables.index(name)] == state))

    draws, passed = chunks * CHUNK, True
    lines = [(name, str(state), ROWS[name][0][state], draws, count) for (name, state), count in counts.items()]
    lines.append(("all rare states", "", RARE, draws * len(ROWS), sum(line[-1] for line in lines if line[2])))
    print(f"{draws:,} draws\n{'variable':16}{'state':>6}{'probability':>13}{'expected':>10}{'drawn':>7}")
    for name, state, rate, trials, count in lines:
        likely = min(binom.cdf(count, trials, rate), binom.sf(count - 1, trials, rate)) > norm.sf(STANDARD_ERRORS)
        print(f"{name:16}{state:>6}{rate:>13g}{trials * rate:>10.1f}{count:>7}{'' if likely else '  FAILED'}")
        passed &= likely
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())

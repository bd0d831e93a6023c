"""How time and memory grow from 10,000 to 100,000 variables at constant width. Linear growth is 10x.

python validation/scaling.py
"""

import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

from loading import many_variables
from peers import seconds_of

import sampinf as si


def steps(count, folder):
    model, path = many_variables(count), folder / f"{count}.bif"
    evidence, one = dict.fromkeys(model.variables[5::10], "yes"), {"threads": 1, "seed": 0}
    si.save(model, path)
    return {
        "build": partial(many_variables, count),
        "load": partial(si.load, path),
        "sample, 1,000 rows": partial(si.sample, model, 1000, **one),
        "gibbs, 2,000 draws": partial(si.marginals, model, evidence, method="gibbs", draws=2000, **one),
        "default MAR": partial(si.marginals, model, evidence, **one),
        "default MAP": partial(si.most_probable, model, evidence, **one),
    }


def measured(job):
    """Seconds, and the peak of the megabytes allocated."""
    seconds = seconds_of(job)
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 2**20


def main():
    with tempfile.TemporaryDirectory() as folder:
        small, large = (steps(count, Path(folder)) for count in (10_000, 100_000))
        print(f"{'at 100,000 variables':22} seconds  growth      MB  growth")
        for name in small:
            (short, less), (long, more) = (measured(jobs[name]) for jobs in (small, large))
            print(f"{name:22} {long:7.2f} {long / short:6.1f}x {more:7.0f} {more / less:6.1f}x", flush=True)


if __name__ == "__main__":
    main()

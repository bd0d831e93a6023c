"""Time whole commands on ASIA: the first ever, which compiles, and a later one beside a bare numba process.

python validation/startup.py
"""

import compileall
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from peers import seconds_of

import sampinf

QUESTION = [str(Path(__file__).parents[1] / "examples" / "asia.bif"), "-exray=yes", "-edysp=yes"]
COMMANDS = [
    "mar",
    "mar --method=likelihood_weighting",
    "mar --method=gibbs",
    "mar --method=importance --max-table=2",
    "map",
    "map --method=annealing",
    "mmap -qlung --method=annealing",
    "sample",
]
BARE = "import numba; numba.njit(lambda: None)()"


def python(cache, *arguments):
    subprocess.run(
        [sys.executable, *arguments], env=os.environ | {"NUMBA_CACHE_DIR": cache}, capture_output=True, check=True
    )


def main():
    compileall.compile_dir(Path(sampinf.__file__).parent, quiet=1)
    print(f"{'command':40} first s  later s  later / bare numba")
    for command in COMMANDS:
        with tempfile.TemporaryDirectory() as cache:
            run = partial(python, cache, "-m", "sampinf", *command.split(), *QUESTION)
            first, later, bare = seconds_of(run, 1), seconds_of(run), seconds_of(partial(python, cache, "-c", BARE))
        print(f"{command:40} {first:7.1f} {later:8.2f} {later / bare:8.2f}", flush=True)


if __name__ == "__main__":
    main()

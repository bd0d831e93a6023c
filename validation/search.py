"""MAP and MMAP beside toulbar2, which gets twice the time and the better of two of its searches. One thread each.

python validation/search.py ../shared/cases/search.json.gz --plot search.png
python validation/search.py model.uai --tasks map --seconds 2

Every assignment is scored again by `probability`. For MMAP, toulbar2's MAP is scored on the query: the case's, or else
a tenth of the variables. Scores are in log10, above the best known value or else above sampinf's.
"""

import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from questions import cases, parser

import sampinf as si

TIE = 1e-4
TOULBAR2 = """
import sys, pytoulbar2
solver = pytoulbar2.CFN(verbose=0, vns=-4 if sys.argv[2] == "vns" else None)
print("reading", flush=True)
solver.Read(sys.argv[1])
try:
    solver.Solve(showSolutions=1)
finally:
    sys.stdout.flush()
"""


class Row(NamedTuple):
    title: str
    ours: list  # of (seconds, log10), the answer last
    theirs: list
    known: float | None


def score(case, assignment):
    return si.probability(case.model, case.evidence | dict(assignment), seed=0).log10


def toulbar2_solutions(case, mode, seconds):
    """Each assignment that it prints, with the time."""
    model, found = case.model, []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.uai"
        si.save(model, path)
        pairs = [f"{model.number(name)} {model.states[name].index(state)}" for name, state in case.evidence.items()]
        Path(f"{path}.evid").write_text(" ".join([str(len(pairs)), *pairs]) + "\n")
        command = [sys.executable, "-c", TOULBAR2, str(path), mode]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
            if not any(line.startswith("reading") for line in process.stdout):
                raise SystemExit("toulbar2 did not start: pip install pytoulbar2, or pass --recorded")
            started, timer = time.perf_counter(), threading.Timer(seconds, process.kill)
            timer.start()
            for line in process.stdout:
                if len(words := line.split()) == len(model.variables) and all(map(str.isdigit, words)):
                    found.append((time.perf_counter() - started, words))
            timer.cancel()
    picks = np.unique(np.linspace(0, len(found) - 1, min(len(found), 12)).astype(int))
    names = model.variables
    return [
        (found[at][0], {name: model.states[name][int(word)] for name, word in zip(names, found[at][1], strict=True)})
        for at in picks
    ]


def query_of(case):
    free = [name for name in case.model.variables if name not in case.evidence]
    return case.known.get("query") or np.random.default_rng(0).permutation(free)[: len(free) // 10 + 1].tolist()


def compare(case, args):
    runs = [] if args.recorded else [toulbar2_solutions(case, mode, 2 * args.seconds) for mode in ("hbfs", "vns")]
    for task in args.tasks:
        query = query_of(case) if task == "mmap" else None
        result = si.most_probable(case.model, case.evidence, query, seconds=args.seconds, threads=1, seed=args.seed)
        if abs((checked := score(case, result.assignment)) - result.log10) > 1e-6 and not result.log10_stderr:
            raise SystemExit(f"{case.id}: sampinf reports {result.log10} for an assignment that scores {checked}")
        curves = [
            [(seconds, score(case, {name: states[name] for name in query or states})) for seconds, states in run]
            for run in ([run[-1:] for run in runs] if query else runs)
        ]
        if (recorded := case.known.get("peers", {}).get(f"toulbar2_log10_{task}")) is not None and args.recorded:
            curves = [[(10.0, recorded)]]
        theirs = max(filter(None, curves), key=lambda curve: curve[-1][1], default=[(2 * args.seconds, -np.inf)])
        ours = [(step.seconds, step.value[0]) for step in result.history] + [(result.seconds, checked)]
        known = case.known.get(f"best_log10_{task}", case.known.get(f"log10_{task}"))
        base = checked if known is None else known
        first = next(seconds for seconds, value in ours if value >= checked - TIE)
        print(
            f"{case.id:20} {task:4} {base:12.4f} {checked - base:+9.4f} {theirs[-1][1] - base:+9.4f} {first:8.2f}",
            "proved" if result.optimal else "",
            flush=True,
        )
        yield Row(f"{case.id} {task.upper()}", ours, theirs, known)


def plot(rows, path):
    from matplotlib.figure import Figure

    columns = min(len(rows), 6)
    lines = -(-len(rows) // columns)
    figure = Figure(figsize=(max(3 * columns, 5), 2.3 * lines + 0.6), layout="constrained")
    for number, row in enumerate(rows, 1):
        axes, best = figure.add_subplot(lines, columns, number), max(row.ours[-1][1], row.theirs[-1][1])
        for name, curve in (("sampinf", row.ours), ("toulbar2", row.theirs)):
            seconds, values = np.array(curve).T
            axes.plot(np.maximum(seconds, 1e-3), values - best, ".-", drawstyle="steps-post", label=name)
        lowest = min(value for _, value in row.ours + row.theirs if value > -np.inf)
        axes.set_yscale("symlog", linthresh=0.01)
        axes.set(xscale="log", xlim=(1e-2, 30), ylim=(min(2 * (lowest - best), -0.1), 0.005))
        axes.set_title(row.title, fontsize=10, parse_math=False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=2)
    figure.supxlabel("seconds")
    figure.supylabel("log10 below the best")
    figure.savefig(path, dpi=90)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--tasks", nargs="+", choices=("map", "mmap"), default=("map", "mmap"))
    arguments.add_argument("--seconds", type=float, default=5.0, help="sampinf's budget (default 5)")
    arguments.add_argument("--seed", type=int, default=0)
    arguments.add_argument("--recorded", action="store_true", help="take toulbar2's values from the case file")
    arguments.add_argument("--plot", type=Path, help="save the best value against time")
    args = arguments.parse_args()
    print(f"{'case':20} task {'reference':>12} {'sampinf':>9} {'toulbar2':>9} found at")
    rows = [row for case in cases(args) for row in compare(case, args)]
    print(f"at or above toulbar2: {sum(row.ours[-1][1] >= row.theirs[-1][1] - TIE for row in rows)} of {len(rows)}")
    if leads := {row.title: row.ours[-1][1] - row.known for row in rows if row.known is not None}:
        print(f"at or above the best known: {sum(lead >= -TIE for lead in leads.values())} of {len(leads)}")
        print("beyond it:", ", ".join(title for title, lead in leads.items() if lead > TIE) or "none")
    if args.plot:
        plot(rows, args.plot)


if __name__ == "__main__":
    main()

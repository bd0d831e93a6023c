"""What the SAT solver is used for: forced states, proofs, conflicts and starts."""

import math
import pickle
import signal
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from generated import bayesian, findings, gated, mostly_zeros, pigeons, queens
from naive import log_joint

import sampinf as si
from sampinf.cli import main
from sampinf.model.evidence import resolve_evidence
from sampinf.planning.conflict import minimal_conflict
from sampinf.problem.reduction import whole_of
from sampinf.problem.satisfiability import Feasibility
from sampinf.problem.target import Target

ASIA = Path(__file__).parents[1] / "examples" / "asia.bif"
CLASH = {"smoke": "yes", "lung": "yes", "xray": {"yes"}, "either": si.Likelihood({"yes": 0, "no": 0.5})}


def is_possible(model, evidence):
    return si.probability(model, evidence, method="enumeration").log10 > -np.inf


def test_every_state_is_met_or_proved_impossible():
    outcomes = set()
    for seed in range(80):
        factors = whole_of(mostly_zeros(np.random.default_rng(seed)).indexed).factors
        feasibility, possible = Feasibility(factors, lambda: False), log_joint(factors) > -np.inf
        feasibility.explore(1e9, 1e9)
        assert feasibility.is_feasible == possible.any()
        outcomes.add(feasibility.is_feasible)
        if possible.any():
            solutions, every = feasibility.solutions(), np.nonzero(possible)
            states = [np.isin(range(card), own) for card, own in zip(factors.cards, every, strict=True)]
            assert feasibility.is_impossible.tolist() == (~np.concatenate(states)).tolist()
            assert possible[tuple(solutions)].all() and list(map(set, solutions)) == list(map(set, every))
    assert outcomes == {True, False}


def test_pruning_finds_what_arc_consistency_cannot():
    """Six queens have four solutions, which leave a third of the squares empty."""
    target = Target(queens(6).indexed, {}, range(36))
    assert len(target.problem.source) == 36
    target.feasibility(lambda: False).explore(1e9, 1e9)
    assert target.prune() and len(target.problem.source) == 24 == np.count_nonzero(target.readout.numbers >= 0)
    assert (target.solutions(target.problem, 8, 1e9).sum(axis=0) == 6).all()


def test_a_conflict_is_impossible_and_minimal():
    sizes = []
    for rng in map(np.random.default_rng, range(150)):
        model = [mostly_zeros, gated, lambda rng: bayesian(rng, "zeros")][rng.integers(3)](rng)
        if is_possible(model, evidence := findings(rng, model, 7)):
            continue
        with pytest.raises(si.ImpossibleEvidenceError) as caught:
            si.marginals(model, evidence)
        conflict = caught.value.conflict
        assert all(evidence[name] is finding and name in str(caught.value) for name, finding in conflict.items())
        assert not is_possible(model, conflict)
        assert all(is_possible(model, conflict | {name: None}) for name in conflict)
        sizes.append(len(conflict))
    assert {0, 1, 2, 3} <= set(sizes)


@pytest.mark.parametrize(
    "task",
    [
        si.marginals,
        si.most_probable,
        lambda model, evidence: si.most_probable(model, evidence, top=2),
        lambda model, evidence: si.marginals(model, evidence, method="enumeration"),
        lambda model, evidence: si.joint(model, ["tub", "asia"], evidence),
        lambda model, evidence: si.sample(model, 10, evidence, method="forward"),
    ],
)
def test_every_task_names_the_conflict(task):
    with pytest.raises(si.ImpossibleEvidenceError, match="together: lung=yes, either ~ {yes: 0, no: 0.5}$") as caught:
        task(si.load(ASIA), CLASH)
    assert pickle.loads(pickle.dumps(caught.value)).conflict == {"lung": "yes", "either": CLASH["either"]}


def test_the_command_line_names_the_conflict(capsys):
    assert main(["mar", str(ASIA), "-e", "smoke=no", "-e", "tub=yes", "-e", "either=no"]) == 1
    assert "together: tub=yes, either=no" in capsys.readouterr().err


def test_a_conflict_that_is_cut_short_is_still_impossible():
    model = pigeons(14, 14)
    evidence = {name: set(model.states[name][1:]) for name in model.variables}
    variables, is_minimal = minimal_conflict(model.indexed, resolve_evidence(model, evidence), 0.05)
    assert (len(variables), is_minimal) == (14, False)


@pytest.mark.parametrize("method", ["auto", "smc", "gibbs", "importance"])
def test_wide_evidence_is_proved_impossible(method):
    """Eight queens have no solution with these two, which do not attack each other."""
    with pytest.raises(si.ImpossibleEvidenceError) as caught:
        si.marginals(queens(8), {"q0_0": "yes", "q1_2": "yes", "q7_7": "no"}, method=method, seed=0)
    assert caught.value.conflict == {"q0_0": "yes", "q1_2": "yes"}


def test_a_hard_proof_keeps_to_the_time_limit():
    with pytest.raises(si.NotConvergedError, match="no draw agreed"):
        si.probability(pigeons(17, 16), seconds=0.3)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_ctrl_c_stops_the_solver():
    feasibility = Feasibility(whole_of(pigeons(17, 16).indexed).factors, lambda: False)
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            feasibility.decide(np.inf)
    finally:
        signal.signal(signal.SIGALRM, before)


def test_the_solver_is_not_loaded_for_an_easy_question():
    code = "import sys, sampinf as si; si.marginals(si.load(sys.argv[1]), {'either': 'yes'}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code, ASIA], capture_output=True, text=True, check=True).stdout
    assert "sampinf.planning.planner" in loaded and "pysat" not in loaded


def planted(count=120, seed=0):
    """Random clauses of three literals near the threshold, which one assignment satisfies, and weights."""
    rng, names = np.random.default_rng(seed), [f"x{number}" for number in range(count)]
    hidden, factors = rng.integers(2, size=count), [si.Factor([name], [1, rng.uniform(0.5, 2)]) for name in names]
    while len(factors) < 5.5 * count:
        scope, row, table = rng.permutation(count)[:3], rng.integers(2, size=3), np.ones((2, 2, 2))
        table[tuple(row)] = 0
        if 0 < (row == hidden[scope]).sum() < 3:
            factors.append(si.Factor([names[number] for number in scope], table))
    return si.MarkovNetwork(dict.fromkeys(names, [0, 1]), factors)


def is_feasible(model, codes):
    return all(own.table[tuple(codes[model.number(name)] for name in own.variables)] for own in model.factors)


@pytest.fixture
def every_particle_dies(monkeypatch):
    monkeypatch.setattr("sampinf.samplers.smc.exploration.Exploration._noted", lambda *_: None)


@pytest.mark.parametrize("method", ["smc", "gibbs"])
def test_the_solvers_solutions_are_not_passed_off_as_draws(method, every_particle_dies):
    model = queens(7, np.random.default_rng(0))
    with pytest.warns(si.SampinfWarning, match="unreliable"):
        assert not si.marginals(model, method=method, draws=8192, seed=0).reliable
    with pytest.warns(si.SampinfWarning, match="unreliable"):
        drawn = si.sample(model, 200, method=method, seconds=1, seed=0)
    assert all(is_feasible(model, row) for row in drawn.states[:20])


def test_their_total_is_a_lower_bound(every_particle_dies):
    with pytest.warns(si.SampinfWarning, match="SAT solver"):
        assert 1 < si.probability(queens(8), method="smc", draws=4096, seed=0).value <= 92 + 1e-9


def test_particles_that_look_ahead_survive():
    model = queens(12, np.random.default_rng(0))
    result, truth = si.probability(model, method="smc", tolerance=0.02, seed=0), si.probability(model)
    assert "propagating" in result.reason and truth.exact
    assert abs(result.log10 - truth.log10) < 5 * result.log10_stderr


def test_annealing_starts_from_a_solution():
    result = si.most_probable(model := planted(), method="annealing", draws=100, seed=0)
    assert is_feasible(model, result.best[0][0])


def islands(count, share):
    """A switch makes some variables all differ or all agree. The few ways to agree have `share` of the weight."""
    names, same = [f"x{number}" for number in range(count)], np.eye(count)
    factors = [si.Factor(["switch", *pair], [1 - same, same]) for pair in combinations(names, 2)]
    factors.append(si.Factor(["switch"], [1, share / (1 - share) * math.factorial(count - 1)]))
    return si.MarkovNetwork({"switch": ["differ", "agree"]} | dict.fromkeys(names, range(count)), factors)


@pytest.mark.filterwarnings("ignore::sampinf.SampinfWarning")
@pytest.mark.parametrize("method, options", [("smc", {}), ("importance", {"max_table": 4096})])
def test_a_narrow_island_is_found_or_the_result_is_unreliable(method, options):
    result = si.marginals(islands(12, 0.3), method=method, draws=4096, seed=0, **options)
    assert not result.reliable or abs(result["switch"]["agree"] - 0.3) < 5 * result.stderr["switch"]["agree"]

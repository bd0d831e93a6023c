"""The formulas behind validation/families.py, at sizes that can be enumerated."""

import importlib
from pathlib import Path

import pytest

import sampinf as si

SMALL = [
    ("torus", (4, 0.3)),
    ("torus", (3, 0.6)),
    ("mean_field", (9, 1.6)),
    ("pinned", (5,)),
    ("smokers", (4,)),
    ("colouring", (3, 2, 4)),
    ("independent_sets", (3, 4)),
    ("matching", (3, 4)),
    ("diagnosis", (6, 2, 1, 3)),
    ("diagnosis", (5, 2, 1, 2, 4)),
    ("k_out_of_n", (2, 5)),
    ("k_out_of_n", (3, 5)),
    ("appliances", (1, 3)),
    ("appliances", (2, 1)),
    ("code", (11, 4, 0.8)),
    ("mixture", (2, 2, 3)),
    ("parity_grid", (4, 2)),
]


@pytest.fixture
def validation(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "validation")
    return importlib.import_module


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(("family", "sizes"), SMALL)
def test_a_family_knows_its_answers(validation, family, sizes, seed):
    case = getattr(validation("families"), family)(seed, *sizes)
    total = si.probability(case.model, case.evidence, method="enumeration")
    assert total.log10 == pytest.approx(case.log10_pr, abs=1e-11)
    assert case.errors(si.marginals(case.model, case.evidence, method="enumeration"))[1] < 1e-10


@pytest.mark.parametrize("sizes", [(2, 3, 2), (3, 3, 2)])
def test_mastermind_knows_its_answers(validation, sizes):
    """Even its smallest network has too many booleans to enumerate."""
    case = validation("families").mastermind(0, *sizes)
    assert si.probability(case.model, case.evidence, method="elimination").log10 == pytest.approx(case.log10_pr)
    assert case.errors(si.marginals(case.model, case.evidence, method="elimination"))[1] < 1e-10


def test_every_family_is_checked(validation):
    assert {make.func.__name__ for make in validation("families").FAMILIES.values()} == {*dict(SMALL), "mastermind"}


@pytest.mark.parametrize("task", [si.marginals, si.probability])
def test_a_run_is_wrong_only_against_a_wrong_answer(validation, task):
    right, other = (validation("families").pinned(0, 5) for _ in range(2))
    other.known["log10_pr"] += 0.02
    other.known["marginals"]["cause"] += [0.02, -0.02]
    options = {"method": "likelihood_weighting", "draws": 200_000, "seed": 0}
    assert [validation("wide").score(task, case, options).wrong for case in (right, other)] == [False, True]


def test_a_guided_path_that_strays_is_held_in_its_mode(validation):
    """Here belief propagation leaves the cause in doubt, so the paths that it guides fall back into the wide mode."""
    parts, nodes, evidence = (
        {"a": validation("families").pinned(6, 40), "b": validation("families").pinned(7, 40)},
        [],
        {},
    )
    for key, case in parts.items():
        nodes += [si.Node(key + n.name, n.states, [key + p for p in n.parents], n.table) for n in case.model.nodes]
        evidence |= {key + name: state for name, state in case.evidence.items()}
    result = si.marginals(si.BayesianNetwork(nodes), evidence, ["acause", "bcause"], method="smc", draws=20_000, seed=0)
    assert result.reliable
    for name in ("acause", "bcause"):
        assert abs(result[name]["on"] - 0.3) < 5 * result.stderr[name]["on"]

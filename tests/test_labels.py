from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sampinf as si
from sampinf.model.evidence import resolve_evidence, resolve_query
from sampinf.model.labels import find_label, is_missing

ASIA = si.load(Path(__file__).parents[1] / "examples" / "asia.bif")


def weights(evidence, model=ASIA):
    return {model.variables[v]: found.tolist() for v, found in resolve_evidence(model, evidence).items()}


@pytest.mark.parametrize(
    ("labels", "value", "position"),
    [
        (("1", "2", "0"), 0, 2),
        (("1", "2", "0"), 1.0, 0),
        (("1", "2", "0"), np.int8(2), 1),
        (("01", "1"), 1, 1),
        (("02", "01"), 1, 1),
        (("0.5", "0.10"), np.float32(0.1), 1),
        (("TRUE", "FALSE"), True, 0),
        (("TRUE", "FALSE"), np.False_, 1),
        (("no", "Yes"), " yES ", 1),
        (("a", "A"), "A", 1),
        (("NA", "None"), "None", 1),
        (("x", "fi\u00e8vre"), "fie\u0300vre", 1),
    ],
)
def test_a_value_finds_its_label_by_meaning(labels, value, position):
    assert find_label(labels, value, "state") == position


@pytest.mark.parametrize(
    ("labels", "value"),
    [
        (("yes", "no"), 1),
        (("a", "b"), True),
        (("0", "1"), True),
        (("None", "x"), None),
        (("nan", "x"), np.nan),
        (("1_5", "x"), 15),
        (("01", "x"), "1"),
    ],
)
def test_a_value_never_finds_a_label_by_position_or_by_accident(labels, value):
    with pytest.raises(si.EvidenceError, match="is not a state"):
        find_label(labels, value, "state")


def test_two_loose_matches_are_ambiguous():
    with pytest.raises(si.EvidenceError, match="ambiguous.*'low', 'LOW'"):
        find_label(("low", "LOW"), "Low", "state")


def test_gaps_are_missing_and_text_is_not():
    assert all(map(is_missing, [None, np.nan, np.float32("nan"), pd.NA, pd.NaT]))
    assert not any(map(is_missing, ["None", "NA", "", 0, False, 0.0]))


def test_every_kind_of_evidence_becomes_weights():
    evidence = {"XRAY": "no", "tub": {"yes", "no"}, "lung": ["Yes"], "dysp": si.Likelihood({"no": 3, "yes": 0.5})}
    assert weights(evidence | {"asia": None}) == {"xray": [0, 1], "tub": [1, 1], "lung": [1, 0], "dysp": [0.5, 3]}
    assert weights(pd.Series({"xray": "yes", "tub": np.nan, "lung": pd.NA})) == {"xray": [1, 0]}


def test_none_is_unobserved_beside_a_state_of_that_name():
    model = si.MarkovNetwork({"pain": ["None", "Mild"]}, [])
    assert weights({"pain": None}, model) == {}
    assert weights({"pain": "None"}, model) == {"pain": [1, 0]}


@pytest.mark.parametrize(
    ("evidence", "message"),
    [
        ({"xrey": "yes"}, "Did you mean 'xray'"),
        ({"xray": "yse"}, "state of 'xray'.*'yes', 'no'"),
        ({"xray": "yes", "XRAY": "no"}, "twice"),
        ({"xray": set()}, "empty"),
        ({"xray": {"yes": 0.9, "no": 0.1}}, "Likelihood"),
        ({"xray": si.Likelihood({"yes": 0.9})}, "lacks 'no'"),
        ({"xray": si.Likelihood({"yes": 0.9, "YES": 1})}, "twice"),
        (["xray"], "mapping"),
        (pd.DataFrame({"xray": ["yes"]}), "predict"),
    ],
)
def test_bad_evidence_is_refused_with_its_cause(evidence, message):
    with pytest.raises(si.EvidenceError, match=message):
        resolve_evidence(ASIA, evidence)


@pytest.mark.parametrize("weight", [-1, np.nan, np.inf, "1", None, pytest.param(10**400, id="huge")])
def test_a_likelihood_needs_finite_weights(weight):
    with pytest.raises(si.EvidenceError, match="'yes'"):
        si.Likelihood({"yes": weight})


def test_queries_keep_their_order_and_drop_repeats():
    assert resolve_query(ASIA, "lung") == [3]
    assert resolve_query(ASIA, ["dysp", "LUNG", "dysp"]) == [7, 3]
    assert resolve_query(ASIA, {"dysp", "asia", "lung"}) == [0, 3, 7]
    assert resolve_query(ASIA, None) == list(range(8))

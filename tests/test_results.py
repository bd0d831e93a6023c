import math
import pickle
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from handmade import EXACT, SAMPLED, marginals, sampled, unconnected, uniform_samples
from lxml import html

import sampinf as si
from sampinf.estimates.report import Estimate
from sampinf.tasks.results import Joint, MostProbable, Probability

NET = unconnected({"rain": ["yes", "no"], "level": ["1", "2", "0"]})
VALUES = [0.25, 0.75, 0.6, 0.4, 0.0]
MARKUP = "<script>alert(1)</script>"


def one_of_each(net=NET):
    best = [([1, 0], -0.5, 0.0), ([1, 1], -0.75, 0.0)]
    return [
        marginals(net, VALUES),
        Joint(net, {}, [1, 0], sampled([0.1, 0.2, 0.3, 0.4, 0, 0]), SAMPLED),
        Probability(net, {0: np.array([1.0, 0])}, Estimate.exactly(np.array([-400.5])), None, EXACT),
        MostProbable(net, {}, [0, 1], best, -0.5, True, partial(float, -0.25), EXACT),
        uniform_samples(net, 20),
    ]


def test_states_are_found_by_label_and_never_by_position():
    result = marginals(NET, VALUES)
    assert result["level"][1] == result["LEVEL"]["1"] == 0.6
    assert result.interval["rain"]["Yes"] == pytest.approx((0.23, 0.27))
    assert result == {"rain": {"yes": 0.25, "no": 0.75}, "level": {"1": 0.6, "2": 0.4, "0": 0.0}}
    assert "snow" not in result


def test_an_unknown_name_is_a_key_error_with_a_suggestion():
    with pytest.raises(KeyError, match="Did you mean 'rain'") as caught:
        marginals(NET, VALUES)["rian"]
    assert isinstance(caught.value, si.EvidenceError)


def test_a_joint_is_keyed_in_the_order_of_its_query():
    joint = one_of_each()[1]
    assert joint["2", "yes"] == 0.3
    assert joint.stderr[2, "yes"] == 0.01
    assert joint.to_dataframe().iloc[2][["level", "rain", "probability"]].tolist() == ["2", "yes", 0.3]
    with pytest.raises(KeyError, match="a state for each"):
        joint["2"]


def test_only_a_state_proved_impossible_prints_as_zero():
    assert "< 0.02" in repr(marginals(NET, VALUES))
    assert "<" not in repr(marginals(NET, VALUES, run=EXACT))


def test_the_printed_form_gives_the_reason_and_any_doubt():
    assert EXACT.reason in repr(marginals(NET, VALUES, run=EXACT))
    doubtful = marginals(NET, VALUES, run=replace(SAMPLED, doubt="chains disagree", interrupted=True))
    for shown in repr(doubtful), doubtful._repr_html_():
        assert "UNRELIABLE: chains disagree" in shown
        assert "PARTIAL" in shown


def test_a_probability_below_the_range_of_floats_still_prints():
    result = one_of_each()[2]
    assert result.value == 0
    assert "3.16228e-401" in repr(result)


def test_most_probable_labels_its_assignments():
    result = one_of_each()[3]
    assert result.assignment == {"rain": "no", "level": "1"}
    assert result.alternatives == (({"rain": "no", "level": "2"}, -0.75, 0.0),)
    assert result.posterior == pytest.approx(10**-0.25)


@pytest.mark.parametrize("result", one_of_each(), ids=lambda result: type(result).__name__)
def test_results_survive_pickling_after_use(result):
    shown, frame = repr(result), result.to_dataframe()
    copy = pickle.loads(pickle.dumps(result))
    assert repr(copy) == shown
    assert copy.to_dataframe().equals(frame)


def test_names_stay_text_in_a_notebook_and_a_terminal():
    for result in one_of_each(unconnected({MARKUP: ["a\x1b[2J", "b\nc"], "level": ["1", "2", "0"]})):
        page = html.fromstring(result._repr_html_().replace("\x1b", ""))
        assert MARKUP in page.text_content()
        assert not page.xpath("//script")
        assert "\x1b" not in repr(result)


@pytest.mark.parametrize("card", [1, 127, 128, 256, 300])
def test_a_frame_of_samples_has_the_labels_of_its_codes(card):
    labels = [f"s{number}" for number in range(card)]
    samples = uniform_samples(unconnected({"x": labels}), 3000)
    assert samples.to_dataframe()["x"].tolist() == [labels[code] for code in samples.states[:, 0]]


def test_the_weights_do_not_replace_a_variable_of_the_same_name():
    samples = uniform_samples(unconnected({"log_weights": ["a", "b"]}), 2, log_weights=np.array([-1.0, -math.inf]))
    frame = samples.to_dataframe()
    assert set(frame["log_weights"]) <= {"a", "b"}
    assert frame["log_weights_"].tolist() == [-1, -math.inf]

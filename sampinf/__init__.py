"""Inference by sampling in discrete Bayesian networks and Markov random fields, with error bars."""

from importlib import import_module
from typing import Any

# Names are imported on first use, so that reading and converting files does not wait for numba.
_EXPORTS = {
    "errors": "EvidenceError FormatError ImpossibleEvidenceError Interrupted ModelError NotConvergedError OptionError"
    " SampinfError SampinfWarning TooLargeError",
    "model.network": "BayesianNetwork MarkovNetwork Model Node",
    "model.factor": "Factor",
    "model.evidence": "Likelihood",
    "model.gates": "NoisyMax NoisyOr",
    "formats.models": "load save",
    "formats.evidence": "load_evidence load_query",
    "formats.peers": "from_pgmpy from_pyagrum to_pgmpy to_pyagrum",
    "tasks.marginals": "marginals",
    "tasks.joint": "joint",
    "tasks.probability": "probability",
    "tasks.most_probable": "most_probable",
    "tasks.sample": "sample",
    "tasks.predict": "predict",
    "learning.learn": "learn",
}
_MODULE_OF = {name: module for module, names in _EXPORTS.items() for name in names.split()}

__all__ = sorted(_MODULE_OF)
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("sampinf.plots")
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'sampinf' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"sampinf.{_MODULE_OF[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})

"""The most probable states of all the unobserved variables together."""

from argparse import ArgumentParser, Namespace
from typing import Any

from sampinf.cli.evidence import add_evidence, model_and_evidence
from sampinf.cli.options import add_model
from sampinf.cli.search import add_search, search
from sampinf.formats.uai_results import map_text


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_evidence(parser)
    add_search(parser)


def run(args: Namespace) -> None:
    search(args, *model_and_evidence(args), None, _uai)


def _uai(result: Any) -> str:
    observed = {variable: weights.argmax() for variable, weights in result.findings.items()}
    states = observed | dict(zip(result.query, result.best[0][0], strict=True))
    return map_text([states[variable] for variable in range(len(result.model.variables))])

"""The most probable states of the query variables, with the others summed out."""

from argparse import ArgumentParser, Namespace

from sampinf.cli.evidence import add_evidence, add_query, model_and_evidence, read_query
from sampinf.cli.options import add_model
from sampinf.cli.search import add_search, search
from sampinf.errors import OptionError
from sampinf.formats.uai_results import mmap_text


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    add_evidence(parser)
    add_query(parser, "a variable to maximise over")
    add_search(parser)


def run(args: Namespace) -> None:
    model, evidence = model_and_evidence(args)
    query = read_query(args, model)
    if query is None:
        raise OptionError("mmap needs a query: give -q or --query-file. For all the variables, use map")
    search(args, model, evidence, query, lambda result: mmap_text(result.query, result.best[0][0]))

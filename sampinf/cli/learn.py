"""Learn a network's tables from a table of cases, which may have gaps."""

from argparse import ArgumentParser, Namespace
from typing import Any

import sampinf
from sampinf.cli.answer import add_answer, answer, attributes, diagnostic_lines
from sampinf.cli.messages import say
from sampinf.cli.options import add_model, add_options, load_model, task_options
from sampinf.cli.paths import InputFile, partial_name
from sampinf.errors import FormatError, Interrupted, OptionError
from sampinf.formats.evidence import parse_json
from sampinf.formats.files import extension, read_text
from sampinf.formats.models import FORMATS as MODELS
from sampinf.formats.spreadsheet import KINDS


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        'MODEL gives the structure, and may also be a JSON file of {"name": ["parent", ...]}. '
        "With -o and a model's extension, such as .bif, the learned network is saved."
    )
    add_model(parser)
    parser.add_argument("cases", type=InputFile, metavar="CASES", help="a CSV, TSV, xlsx or Parquet file")
    add = parser.add_argument
    add("--estimate", choices=("mean", "mode", "mle"), default="mean", help="default: the posterior mean")
    add("--counts", metavar="COLUMN", help="the column that says how often each row occurred")
    add(
        "--prior",
        type=_prior,
        metavar="ALPHA",
        help="every entry's Dirichlet alpha (default 1); a JSON file of {name: alphas}; an expert's network; or bdeu",
    )
    add(
        "--equivalent-sample-size",
        type=float,
        metavar="N",
        help="how many cases the expert's network or bdeu is worth; with no --prior, MODEL is the expert's network",
    )
    add_options(parser, draws="a budget: stop after this many sweeps, over all chains")
    add_answer(parser, (), ("table", "json", *KINDS))


def _prior(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text if text.lower() == "bdeu" else InputFile(text)


def _json_object(file: str) -> dict[str, Any]:
    content = parse_json(file, read_text(file))
    if not isinstance(content, dict):
        raise FormatError(file, None, "this must be a JSON object, with a key for each variable")
    return content


def run(args: Namespace) -> None:
    structure = _json_object(args.model) if extension(args.model) == ".json" else load_model(args)
    prior: Any = args.prior
    if isinstance(prior, InputFile):
        prior = _json_object(prior) if extension(prior) == ".json" else sampinf.load(prior)
    elif prior is None:
        prior = structure if args.equivalent_sample_size and not isinstance(structure, dict) else 1.0

    def task(**options: Any) -> Any:
        keywords = attributes(args, "counts", "equivalent_sample_size")
        if args.estimate == "mean":
            return sampinf.learn(structure, args.cases, prior, **keywords, **options).sampled()
        fit = sampinf.learn(structure, args.cases, prior, **keywords, memory_mb=args.memory_mb)
        return fit.optimum(args.estimate, **options)  # a budget is for EM alone

    if args.output is not None and extension(args.output) in MODELS:
        _save(args, task)
    else:
        answer(args, task, _fields)


def _save(args: Namespace, task: Any) -> None:
    if args.format is not None:
        raise OptionError(f"{args.output} is a model's name, so the network is saved there; leave out --format")
    output, interruption = args.output, None
    try:
        with task_options(args) as options:
            result = task(**options)
    except Interrupted as caught:
        result, output, interruption = caught.result, partial_name(output), caught
    sampinf.save(result.model, output)
    for line in result.notes() + diagnostic_lines(args, result):
        say(line)
    if interruption is not None:
        say(f"PARTIAL: {output} is only the answer so far")
        raise interruption


def _fields(result: Any) -> dict[str, Any]:
    network = result.model
    fields = attributes(network, "states", "parents") | attributes(result, "cases", "unseen")
    fields["tables"] = {name: network.table(name) for name in network.variables}
    if result.method in ("em", "counting"):
        return fields | attributes(result, "estimate", "log_likelihood", "log_likelihoods")
    closed = ("alpha", "log_marginal_likelihood") if result.exact else ()
    return fields | attributes(result, "counts", "credible_interval", "stderr", "interval", *closed)

"""A model's size, and its variables with their states and parents."""

import os
from argparse import ArgumentParser, Namespace
from typing import Any

import sampinf
from sampinf.cli.answer import check_plot
from sampinf.cli.options import add_model, load_model
from sampinf.cli.output import add_output, json_text, output_format, write_text
from sampinf.cli.paths import OutputFile
from sampinf.formats.spreadsheet import KINDS, write_table
from sampinf.model.network import BayesianNetwork, Model
from sampinf.tasks.results.table import printable


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    group = add_output(parser, ("table", "json", *KINDS))
    group.add_argument("--plot", type=OutputFile, metavar="FILE", help="also draw the network, as .png, .svg or .pdf")


def run(args: Namespace) -> None:
    kind = output_format(args)
    check_plot(args.plot)
    model = load_model(args)
    if kind == "json":
        write_text(json_text({**_sizes(model), "variables": model.variables, **_lists(model)}), args.output)
    elif kind == "table":
        write_text(_text(os.path.basename(args.model), model), args.output)
    else:
        write_table([_columns(model)], args.output, kind)
    if args.plot is not None:
        sampinf.plots.save(sampinf.plots.network(model), args.plot)


def _sizes(model: Model) -> dict[str, Any]:
    entries = {"table_entries": model.indexed.factors.values.size}
    if isinstance(model, BayesianNetwork):
        return {"kind": "Bayesian network", "edges": sum(map(len, model.parents.values())), **entries}
    return {"kind": "Markov network", "factors": len(model.indexed.factors.scope_start) - 1, **entries}


def _lists(model: Model) -> dict[str, Any]:
    return {"states": model.states} | ({"parents": model.parents} if isinstance(model, BayesianNetwork) else {})


def _columns(model: Model) -> dict[str, Any]:
    lists = {name: [", ".join(labels) for labels in lists.values()] for name, lists in _lists(model).items()}
    return {"variable": model.variables, **lists}


def _text(file: str, model: Model) -> str:
    """A variable's lists are not aligned with the others', because one long list would push them all off the screen."""
    sizes = _sizes(model)
    kind = sizes.pop("kind")
    counts = (
        f"{count:,} {name.replace('_', ' ')}" for name, count in {"variables": len(model.variables), **sizes}.items()
    )
    width = min(32, max(map(len, model.variables)))
    lines = [f"{file}: {kind} with {', '.join(counts)}"]
    for name, states, *parents in zip(*_columns(model).values(), strict=True):
        lines.append(f"{name:{width}}  {{{states}}}" + (f"  <- {parents[0]}" if any(parents) else ""))
    return "\n".join(map(printable, lines))

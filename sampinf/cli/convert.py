"""Save a model in another format."""

from argparse import ArgumentParser, Namespace

import sampinf
from sampinf.cli.options import add_model, load_model
from sampinf.cli.paths import OutputFile


def add_arguments(parser: ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("output", type=OutputFile, metavar="OUTPUT", help="its extension picks the format")


def run(args: Namespace) -> None:
    sampinf.save(load_model(args), args.output)

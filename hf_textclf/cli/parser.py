"""The commands, and the arguments that several of them take."""

import argparse
import gc
import sys
from dataclasses import fields
from importlib import import_module
from types import ModuleType
from typing import Any

from hf_textclf.data.options import ReadOptions
from hf_textclf.flags import Parser

# Each is a module of this folder, with `add_arguments` and `main`.
COMMANDS = {
    "inspect": "show what training would see of the data",
    "audit": "list the rows whose labels are probably wrong",
    "compare": "train several models on one split, and rank them",
    "train": "train a model",
    "tune": "search for the best model within a time budget",
    "evaluate": "score a model on labelled data",
    "diff": "show what a new model changes, and whether it is worse than the old one",
    "predict": "print a JSON line for each text",
    "explain": "show how much each word adds to a label",
    "compress": "write a copy of a model that takes a few megabytes",
    "export": "write model.onnx, tokenizer.json and config.json",
    "push": "upload a model to the Hub, privately by default",
    "serve": "answer requests over HTTP",
}
ERROR_STATUS = {"diff": 2}  # its 1 is an answer. The other commands exit with 1 on an error
DATA_HELP = "a file, a folder of train.*, validation.* and test.*, or a Hub dataset id"
MODEL_HELP = "a model's folder or Hub id"
_READ_FIELDS = [each for each in fields(ReadOptions) if each.metadata]


def parse(arguments: list[str]) -> tuple[ModuleType, Any]:
    """The command's module and its arguments. No other command is imported, so that predict starts quickly."""
    name = arguments[0] if arguments and arguments[0] in COMMANDS else _overview().parse_args(arguments[:1]).command
    command = _imported(f"hf_textclf.cli.{name}")
    parser = Parser(prog=f"hf-textclf {name}", description=COMMANDS[name])
    command.add_arguments(parser)
    return command, parser.parse(arguments[1:])


def _imported(name: str) -> ModuleType:
    """Importing torch and transformers makes a million lasting objects, which the collector would keep searching."""
    if name in sys.modules:
        return sys.modules[name]
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()


def _overview() -> Parser:
    from importlib.metadata import version  # slow to import

    listing = "\n".join(f"  {name:<10}{help}" for name, help in COMMANDS.items())
    parser = Parser(prog="hf-textclf", description=f"Train and use small, fast text classifiers.\n\n{listing}")
    parser.add_argument("--version", action="version", version=version("hf-textclf"))
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="add --help to see its arguments")
    return parser


def add_overrides(parser: argparse.ArgumentParser) -> None:
    """The settings that a model stores, and that a flag may override."""
    parser.add_argument("--min-score", type=share, metavar="S", help="give no label that scores below S")
    parser.add_argument("--defer", type=share, metavar="SHARE", help="for a cascade, the share of texts to defer")


def overrides(given: argparse.Namespace) -> dict[str, Any]:
    return {"min_score": given.min_score, "defer": given.defer}


def add_read_options(parser: Any) -> None:
    parser.add_fields("reading the data", _READ_FIELDS)


def reading(given: argparse.Namespace) -> dict[str, Any]:
    return {each.name: getattr(given, each.name) for each in _READ_FIELDS}


def read_options(given: argparse.Namespace, as_trained: dict[str, Any] | None = None) -> ReadOptions:
    return ReadOptions(**reading(given), as_trained=as_trained or {})


def count(text: str) -> int:
    if not str(text).isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"give a whole number from 1 up, not {text}")
    return int(text)


def positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError(f"give a number above 0, not {text}")
    return float(text)


def share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"give a number from 0 to 1, not {text}")
    return float(text)

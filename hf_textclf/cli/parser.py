"""The command line's flags. Those for settings come from the dataclasses that define them."""

import argparse
from dataclasses import fields
from importlib import import_module
from importlib.metadata import version
from typing import Any, Literal, NoReturn, get_args, get_origin

from hf_textclf.data.options import ReadOptions
from hf_textclf.errors import UserError

DATA_HELP = "a file, a folder of train.*, validation.* and test.*, or a Hub dataset id"
COMMANDS = {
    "train": "train a model",
    "tune": "search for the best model within a time budget",
    "predict": "print a JSON line for each text",
    "evaluate": "score a model on labelled data",
    "inspect": "show what training would see of the data",
    "explain": "show how much each word adds to a label",
    "export": "write model.onnx, tokenizer.json and config.json",
    "push": "upload a model to the Hub, privately by default",
}
MODEL_HELP = "a model's folder or Hub id"


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See {self.prog} --help.")


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = _parser(arguments[0] if arguments else None)
    given, rest = parser.parse_known_args(_with_switches(arguments))
    if rest and "config" not in given:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    given.rest = rest
    return given


def read_options(given: argparse.Namespace, as_trained: dict[str, Any] | None = None) -> ReadOptions:
    return ReadOptions(**_values(given, ReadOptions), as_trained=as_trained or {})


def _parser(chosen: str | None) -> _Parser:
    parser = _Parser(prog="hf-textclf", description="Train and use small, fast text classifiers.")
    parser.add_argument("--version", action="version", version=version("hf-textclf"))
    commands = parser.add_subparsers(dest="command", required=True)

    for name, help in COMMANDS.items():
        command = commands.add_parser(name, help=help, description=help)
        if name == chosen:  # a command imports only what it needs, so that predict starts quickly
            import_module(f"hf_textclf.cli.{name}").add_arguments(command)
    return parser


def add_read_options(parser: argparse.ArgumentParser) -> None:
    add_fields(parser, ReadOptions)


def add_fields(parser: argparse.ArgumentParser, source: type) -> None:
    group = parser.add_argument_group("reading the data" if source is ReadOptions else "settings")
    for each in fields(source):
        if not each.metadata:
            continue
        kind = get_args(each.type)[0] if type(None) in get_args(each.type) else each.type
        options: dict[str, Any] = {"dest": f"{source.__name__}.{each.name}", "help": each.metadata["help"]}
        if get_origin(kind) is Literal:
            options["choices"] = get_args(kind)
        elif kind is bool:
            options["action"] = argparse.BooleanOptionalAction
        else:
            options |= {
                "type": kind if kind in (int, float) else str,
                "metavar": "N" if kind in (int, float) else "VALUE",
            }
        group.add_argument("--from" if each.name == "start_from" else f"--{each.name.replace('_', '-')}", **options)


def _values(given: argparse.Namespace, source: type) -> dict[str, Any]:
    values = {each.name: getattr(given, f"{source.__name__}.{each.name}", None) for each in fields(source)}
    return {name: value for name, value in values.items() if value is not None}


def _with_switches(words: list[str]) -> list[str]:
    """`--ngrams false` as `--no-ngrams`, since that is how TrainingArguments' switches are given."""
    switches = {"--ngrams", "--pretrained-layers", "--calibrate", "--header"}
    spelled: list[str] = []
    for word in words:
        if spelled and spelled[-1] in switches and word.lower() in ("true", "false"):
            spelled[-1] = spelled[-1] if word.lower() == "true" else f"--no-{spelled[-1][2:]}"
        else:
            spelled.append(word)
    return spelled


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"give a whole number from 1 up, not {text}")
    return int(text)


def positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError(f"give a number above 0, not {text}")
    return float(text)


def share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"give a score from 0 to 1, not {text}")
    return float(text)

"""The command line's flags. Those for settings come from the dataclasses that define them."""

import argparse
import re
from dataclasses import fields
from importlib.metadata import version
from typing import Any, Literal, NoReturn, get_args, get_origin

from hf_textclf.data.options import ReadOptions
from hf_textclf.errors import UserError, explained
from hf_textclf.training.settings import Settings, canonical_key, parse_yaml, read_yaml

_DATA = "a file, a folder of train.*, validation.* and test.*, or a Hub dataset id"
_MODEL = "a model's folder or Hub id"
_OPEN_ENDED = (
    "Any field of the model's config or of TrainingArguments is a flag too, with a YAML value: "
    "--kernel-sizes '[3, 4, 5]' --learning-rate 1e-3"
)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See {self.prog} --help.")


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = _parser()
    given, rest = parser.parse_known_args(_with_switches(arguments))
    if rest and "config" not in given:
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    given.rest = rest
    return given


def read_options(given: argparse.Namespace, as_trained: dict[str, Any] | None = None) -> ReadOptions:
    return ReadOptions(**_values(given, ReadOptions), as_trained=as_trained or {})


def flat_settings(given: argparse.Namespace) -> dict[str, Any]:
    """The YAML file's values under the flags'."""
    values = read_yaml(given.config) if given.config else {}
    run = {key: value for key in ("validation", "test", "output") if (value := getattr(given, key))}
    switches = {key: True for key in ("resume", "overwrite") if getattr(given, key)}
    return values | _other_flags(given.rest) | _values(given, Settings) | _values(given, ReadOptions) | run | switches


def _parser() -> _Parser:
    parser = _Parser(prog="hf-textclf", description="Train and use small, fast text classifiers.")
    parser.add_argument("--version", action="version", version=version("hf-textclf"))
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, help: str, **options: Any) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=help, description=help, **options)

    train = command("train", "train a model", epilog=_OPEN_ENDED)
    _add_training(train)

    tune = command("tune", "search for the best model within a time budget", epilog=_OPEN_ENDED)
    tune.add_argument("--minutes", type=_positive, default=10.0, metavar="M", help="the time budget (default: 10)")
    tune.add_argument("--max-megabytes", type=_positive, metavar="MB", help="the largest model to accept")
    tune.add_argument("--max-milliseconds", type=_positive, metavar="MS", help="the longest time for 1,000 texts")
    _add_training(tune)

    predict = command("predict", "print a JSON line for each text")
    predict.add_argument("model", help=_MODEL)
    predict.add_argument("file", nargs="?", help="a table or one text a line; - is standard input")
    predict.add_argument("--text", action="append", help="a text to classify; may be repeated")
    predict.add_argument("--top-k", type=_count, metavar="K", help="also list the K best labels")
    predict.add_argument("--min-score", type=_share, metavar="S", help="give no label that scores below S")
    predict.add_argument(
        "--output", metavar="FILE", help="write the input's columns and ours to a .jsonl, .csv, .xlsx or .parquet file"
    )
    predict.add_argument("--overwrite", action="store_true", help="let --output replace any file")
    _add_fields(predict, ReadOptions)

    evaluate = command("evaluate", "score a model on labelled data")
    evaluate.add_argument("model", help=_MODEL)
    evaluate.add_argument("data", help=_DATA)
    evaluate.add_argument("--json", action="store_true", help="print one JSON object")
    evaluate.add_argument("--report", metavar="FILE.html", help="also write a report")
    _add_fields(evaluate, ReadOptions)

    inspect = command("inspect", "show what training would see of the data")
    inspect.add_argument("data", help=_DATA)
    inspect.add_argument("--json", action="store_true", help="print one JSON object")
    _add_fields(inspect, ReadOptions)

    explain = command("explain", "show how much each word adds to a label")
    explain.add_argument("model", help=_MODEL)
    explain.add_argument("--text", required=True, help="the text to explain")
    explain.add_argument("--label", help="the label to explain (default: the predicted one)")
    explain.add_argument("--json", action="store_true", help="print one JSON object")
    explain.add_argument("--output", metavar="FILE.html", help="also write a page")

    export = command("export", "write model.onnx, tokenizer.json and config.json")
    export.add_argument("model", help=_MODEL)
    export.add_argument("--output", required=True, metavar="DIR", help="folder for the three files")
    export.add_argument("--overwrite", action="store_true", help="replace an earlier export")

    push = command("push", "upload a model to the Hub, privately by default")
    push.add_argument("model", help=_MODEL)
    push.add_argument("repo_id", help="such as owner/name")
    push.add_argument("--public", action="store_true", help="let anyone see the repository")
    return parser


def _add_training(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", help=_DATA)
    parser.add_argument("--output", metavar="DIR", help="folder for the finished model (required)")
    parser.add_argument("--config", metavar="FILE.yaml", help="settings in a file; a flag overrides it")
    parser.add_argument("--validation", metavar="FILE", help="rows for calibration (default: held out from the data)")
    parser.add_argument("--test", metavar="FILE", help="rows that are scored once, at the end")
    parser.add_argument("--resume", action="store_true", help="go on with the unfinished run in DIR")
    parser.add_argument(
        "--overwrite", action="store_true", help="replace the model in DIR once the new one is complete"
    )
    _add_fields(parser, Settings)
    _add_fields(parser, ReadOptions)


def _add_fields(parser: argparse.ArgumentParser, source: type) -> None:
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
    boolean = [each.name for each in (*fields(Settings), *fields(ReadOptions)) if each.type in (bool, bool | None)]
    switches = {f"--{name.replace('_', '-')}" for name in boolean}
    spelled: list[str] = []
    for word in words:
        if spelled and spelled[-1] in switches and word.lower() in ("true", "false"):
            spelled[-1] = spelled[-1] if word.lower() == "true" else f"--no-{spelled[-1][2:]}"
        else:
            spelled.append(word)
    return spelled


def _other_flags(words: list[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    key = None
    for word in (part for each in words for part in (each.split("=", 1) if each.startswith("--") else [each])):
        if word.startswith("--"):
            key = canonical_key(word[2:])
            values[key] = True
        elif key is None:
            raise UserError(f"{word!r} follows no flag. See hf-textclf train --help.")
        else:
            with explained(f"The value of --{key} cannot be read", "Write it as in a YAML file"):
                values[key], key = parse_yaml(f"[{word}]" if re.fullmatch(r"\d+(,\d+)+", word) else word), None
    return values


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"give a whole number from 1 up, not {text}")
    return int(text)


def _positive(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError(f"give a number above 0, not {text}")
    return float(text)


def _share(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise argparse.ArgumentTypeError(f"give a score from 0 to 1, not {text}")
    return float(text)

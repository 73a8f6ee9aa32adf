"""Flags, their help and their type checks, from the fields of a dataclass."""

import argparse
import difflib
import re
from collections.abc import Iterable
from dataclasses import Field
from functools import reduce
from operator import or_
from types import NoneType
from typing import Any, NoReturn, get_args

import jsonargparse

from hf_textclf.errors import UserError


class _Help(jsonargparse.DefaultHelpFormatter, argparse.RawDescriptionHelpFormatter):
    def _get_help_string(self, action: argparse.Action) -> str:
        return action.help if action.help != " " and action.help else ""  # most defaults follow from the data


class Parser(jsonargparse.ArgumentParser):
    """Raises a one-line UserError where argparse would print its usage and exit."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=_Help, **options)
        self._switches: list[str] = []

    def error(self, message: str, ex: Exception | None = None) -> NoReturn:
        if unknown := re.match(r"unrecognized arguments: (?:.* )??(--[\w-]+)", message):
            flags = {flag: action.dest for action in self._actions for flag in action.option_strings}
            flag = nearest(unknown[1], flags)
            raise UserError(f"There is no flag {unknown[1]}. Did you mean {flags[flag]!r} ({flag})?")
        message = re.sub(r'^Parser key "(\w+)":', lambda key: f"{key[1]} ({flag_of(key[1])}):", message)
        raise UserError(f"{' '.join(message.split()).rstrip('.')}. See {self.prog} --help.")

    def add_fields(self, title: str, fields: Iterable[Field], aliases: dict[str, str] | None = None) -> None:
        """A flag that is not given stays None. A field without help is left out of --help."""
        group = self.add_argument_group(title)
        for each in fields:
            names = [each.name, *(alias for alias, name in (aliases or {}).items() if name == each.name)]
            flag, *spellings = dict.fromkeys([*map(flag_of, names), *(f"--{name}" for name in names)])
            options: dict[str, Any] = {"dest": each.name, "type": _without_none(each.type)}
            if options["type"] is bool:
                self._switches += [flag, *spellings]
                options |= {"nargs": "?"}
                negative: dict[str, Any] = {
                    "dest": each.name,
                    "action": "store_false",
                    "default": None,
                    "help": argparse.SUPPRESS,
                }
                group.add_argument(flag_of(f"no_{each.name}"), **negative)
            group.add_argument(flag, **options, help=each.metadata.get("help", argparse.SUPPRESS))
            if spellings:
                group.add_argument(*spellings, **options, help=argparse.SUPPRESS)

    def parse(self, words: list[str]) -> Any:
        """A switch is --ngrams, --no-ngrams or --ngrams false. Any other word after it is not its value."""
        following = [word.lower() for word in [*words[1:], ""]]
        bare = (
            word in self._switches and after not in ("true", "false")
            for word, after in zip(words, following, strict=False)
        )
        return self.parse_args([f"{word}=true" if is_bare else word for word, is_bare in zip(words, bare, strict=True)])


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def nearest(name: str, known: Iterable[str]) -> str:
    return difflib.get_close_matches(name, sorted(known), n=1, cutoff=0)[0]


def checked(field: Field, value: Any) -> Any:
    """The value in the field's type, as its flag would read it."""
    parser = Parser(prog="hf-textclf train")
    parser.add_argument(f"--{field.name}", type=_without_none(field.type))
    return parser.parse_object({field.name: value})[field.name]


def parse_yaml(text: str) -> Any:
    """Unlike PyYAML's own loader, this one reads 1e-3 as a number."""
    return jsonargparse.get_loader("yaml")(text)


def _without_none(kind: Any) -> Any:
    """Or a column named "null" could not be given."""
    return (
        reduce(or_, (each for each in get_args(kind) if each is not NoneType)) if NoneType in get_args(kind) else kind
    )

"""The value of --labels: label names, each with a description for an encoder to read."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml

from hf_textclf.data.messages import quoted
from hf_textclf.data.options import MAX_LABELS
from hf_textclf.errors import UserError, explained
from hf_textclf.text.values import name_key, plain_value, split_camel_case

_FORM = "Give a list of label names, or a map from each name to its description"


def read_descriptions(given: Any) -> dict[str, str]:
    """Map each label to its description, from a YAML file's path, a list of names or a dict. None gives no labels.

    A label without a description is described by its name.
    """
    if given is None:
        return {}
    source = given if isinstance(given, str) else "--labels"
    descriptions: dict[str, str] = {}
    entries = [(_name(name, source), text) for name, text in _entries(given, source)]
    for name, text in entries:
        if not isinstance(text, str | None):
            raise UserError(f"In {source}, the description of {quoted(name)} is not text. {_FORM}.")
        if not (text := " ".join((text or "").split())) and not re.search(r"[^\W\d_]", name):
            raise UserError(f"In {source}, the name {quoted(name)} has no words to go by. Give it a description.")
        descriptions[name] = text or name_in_words(name)
    if not 0 < len(entries) <= MAX_LABELS:
        raise UserError(f"{source} has {len(entries):,} labels. Give up to {MAX_LABELS:,}, as a list or a map.")
    for what, values in (("label", [name for name, _ in entries]), ("description", descriptions.values())):
        value, count = Counter(map(name_key, values)).most_common(1)[0]
        if count > 1:
            raise UserError(f"{source} has the {what} {quoted(value)} more than once. Make each one different.")
    return descriptions


def name_in_words(name: str) -> str:
    """A label's name as a phrase: "card_notWorking" becomes "card not Working"."""
    return " ".join(split_camel_case(name).replace("_", " ").split())


def is_code(name: str) -> bool:
    """Whether a name is like "3", "B" or "class_2", which says nothing of its texts."""
    return bool(re.search(r"\d|^[a-zA-Z\W_]{0,2}$", name))


def _entries(given: Any, source: str) -> list[tuple[Any, Any]]:
    if isinstance(given, str):
        with explained(f"The labels in {source} cannot be read", f"{_FORM}, in a YAML file"):
            # Nodes keep each scalar as written, where a loader would turn `no` into False, and drop a repeated key.
            root = yaml.compose(Path(given).expanduser().read_text("utf-8-sig"), yaml.SafeLoader)
        if isinstance(root, yaml.MappingNode):
            return [(name.value, None if text.tag.endswith(":null") else text.value) for name, text in root.value]
        if isinstance(root, yaml.SequenceNode):
            return [(name.value, None) for name in root.value]
    elif isinstance(given, Mapping):
        return list(given.items())
    elif isinstance(given, Iterable) and not isinstance(given, set | frozenset):
        return [(name, None) for name in given]
    raise UserError(f"{source} holds neither a list nor a map. {_FORM}.")


def _name(value: Any, source: str) -> str:
    value = plain_value(value)
    if isinstance(value, bool | float | None):  # YAML outside a file of labels has lost the spelling
        raise UserError(f"In {source}, a label was read as the value {value}. Put its name in quotes.")
    if not isinstance(value, str | int) or not str(value).strip():
        raise UserError(f"In {source}, a label's name is empty or is not text. {_FORM}.")
    return str(value).strip()

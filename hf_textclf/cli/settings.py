"""Every training setting as a flag, for the commands that train."""

from typing import Any

from hf_textclf.training.settings import ALIASES, read_yaml, setting_fields

_TITLES = {"own": "settings", "reading": "reading the data"}
_OTHERS = """Any field of the model's config, and most of TrainingArguments, is a flag too:
  --kernel-sizes '[3, 4, 5]' --learning-rate 1e-3"""


def add_settings(parser: Any) -> None:
    parser.epilog = _OTHERS
    parser.usage = "%(prog)s DATA [options]"
    for group, fields in setting_fields().items():
        parser.add_fields(_TITLES.get(group, group), fields.values(), ALIASES)


def given_settings(given: Any, config: str | None = None) -> dict[str, Any]:
    """A YAML file's values under the flags', as `Settings.of` takes them."""
    names = (name for fields in setting_fields().values() for name in fields)
    flags = {name: value for name in names if (value := getattr(given, name)) is not None}
    return (read_yaml(config) if config else {}) | flags

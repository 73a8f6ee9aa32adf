"""What is known of a finished run. It is saved with the model, so it holds no texts, secrets or local paths."""

import base64
import json
import re
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from hf_textclf.storage.layout import HASHES_NAME, SUMMARY_NAME

HELD_OUT, CROSS_VALIDATION = "held-out", "cross-validation"  # the methods of scoring
ON_QUANTIZED = "quantized"  # marks scores that were measured on compressed weights
_SECRET_NAME = re.compile(r"(^|_)(token|password|secret|api_key)$")


@dataclass
class Summary:
    identity: dict[str, Any]  # the settings given, and a fingerprint of each split
    language: str  # en, zh or multilingual
    rows: dict[str, int]  # by split
    rows_cut: int
    epochs: int
    batch_size: int
    learning_rate: float
    seconds: float
    history: list[dict[str, float]]  # by epoch: epoch, loss, and eval_* if there were validation rows
    metrics: dict[str, dict[str, float]]  # by split
    teacher: dict[str, Any] = field(default_factory=dict)
    columns: dict[str, Any] = field(default_factory=dict)  # the names of those trained on, and the label separator
    # By split, how far `metrics` can be trusted: rows (those scored), intervals (metric: [low, high]), seen_rows (left
    # out because their text is also in training), whole (the metrics with those rows), and what `score_origin` reads.
    # With --from, starting_model has that model's metrics on the same rows, and how many are rows_of_new_labels.
    scores: dict[str, dict[str, Any]] = field(default_factory=dict)
    # Of a cascade: `curve`, its validation score and speed at several values of `defer`. Of a model that the encoder
    # taught: `encoder_score`, if that is clearly above its own. Either comes with the name of its `metric`.
    cascade: dict[str, Any] = field(default_factory=dict)
    labelled_by: str = ""  # the encoder that labelled its training texts, if they came without labels
    trained_texts: bytes = field(default=b"", repr=False)  # a 32-bit hash of each. They are never uploaded

    def __post_init__(self) -> None:
        self.identity = _without_secrets(self.identity)  # format 1 recorded a hub_token like any other setting

    @property
    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in self.identity.items() if not key.endswith(" data")}

    def shareable(self) -> "Summary":
        """For an upload: a second guard against texts and paths, since a setting can be given either."""
        identity, teacher = _without_texts(self.identity), _without_texts(self.teacher)
        return replace(self, identity=identity, teacher=teacher, trained_texts=b"")

    def save(self, folder: Path) -> None:
        fields = asdict(self)
        if hashes := fields.pop("trained_texts"):
            (folder / HASHES_NAME).write_bytes(hashes)
        (folder / SUMMARY_NAME).write_text(json.dumps(fields, indent=1, ensure_ascii=False), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Summary | None":
        if not (path := folder / SUMMARY_NAME).is_file():
            return None
        fields = dict(json.loads(path.read_text("utf-8")))
        inline = base64.b64decode(fields.pop("trained_texts", ""))  # where models saved before 0.4 have them
        hashes = folder / HASHES_NAME
        return cls(**fields, trained_texts=inline or (hashes.read_bytes() if hashes.is_file() else b""))


def score_origin(facts: dict[str, Any]) -> str:
    """Where one of `Summary.scores` comes from, in words. Empty for plain held-out rows."""
    if facts.get(ON_QUANTIZED):
        return "the compressed weights, on the data that `compress` was given"
    method = facts.get("method", HELD_OUT)
    parts = ["the newest rows" if facts.get("newest") else method]
    if facts.get("parent_may_have_seen"):
        parts.append("though the starting model may have trained on them")
    if trials := facts.get("best_of"):
        parts.append(f"as the best of {trials} trials")
    return "" if parts == [HELD_OUT] else ", ".join(parts)


def _without_secrets(values: Any) -> Any:
    if not isinstance(values, dict):
        return values
    return {key: _without_secrets(value) for key, value in values.items() if not _SECRET_NAME.search(str(key))}


def _without_texts(values: dict[str, Any]) -> dict[str, Any]:
    """Lists are kept only if they hold numbers, and a path is cut to its last part."""
    kept: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, dict):
            kept[key] = _without_texts(value)
        elif isinstance(value, str):
            local = Path(value).is_absolute() or value.startswith((".", "~")) or len(Path(value).parts) > 2
            kept[key] = Path(value).name if local else value
        elif not isinstance(value, list) or all(isinstance(each, int | float) for each in value):
            kept[key] = value
    return kept

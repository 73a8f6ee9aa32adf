"""Reads the benchmark sets: NAME/{train,validation,test}.jsonl.gz, with `text` and `label`."""

import gzip
import json
import re
from pathlib import Path
from typing import Any

_TOKEN = re.compile(r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]+|[^\w\s]")


def read(folder: Path, split: str) -> tuple[list[str], list[Any]]:
    """Texts and labels; both empty if the set has no such split."""
    path = folder / f"{split}.jsonl.gz"
    if not path.exists():
        return [], []
    with gzip.open(path, "rt", encoding="utf-8") as file:
        rows = [json.loads(line) for line in file]
    return [row["text"] for row in rows], [row["label"] for row in rows]


def words(text: str) -> list[str]:
    """What the peers read: lower-cased words, punctuation marks and single Chinese characters."""
    return _TOKEN.findall(text.lower())


def sentences(texts: list[str]) -> list[str]:
    """Distinct sentences of 3 to 50 words, in order."""
    parts = (part.strip() for text in texts for part in re.split(r"(?<=[.!?])\s+|<br />", text))
    return list(dict.fromkeys(part for part in parts if 3 <= len(part.split()) <= 50))

"""Cuts texts into pieces that a tokenizer is certain to read the same alone as in place."""

import json
import string
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Tokenizer

SPACES = " \t\n\r"
_LOCAL_NORMALIZERS = {"BertNormalizer", "NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents"}
_SPLIT_AT_SPACES = {"BertPreTokenizer", "Whitespace", "WhitespaceSplit"}
_LETTER, _SPACE, _MARK, _HAN = range(4)


@dataclass(frozen=True)
class Cutter:
    at_punctuation: bool
    at_han: bool
    lower_case: bool
    passes_ascii_words: bool

    @classmethod
    def for_tokenizer(cls, tokenizer: Tokenizer) -> "Cutter | None":
        """None unless each of the tokenizer's steps is known never to look across a space."""
        normalizers = _steps(tokenizer.normalizer, "normalizers")
        first, *others = _steps(tokenizer.pre_tokenizer, "pretokenizers") or [{"type": None}]
        added = tokenizer.get_added_tokens_decoder().values()
        if (
            any(step["type"] not in _LOCAL_NORMALIZERS for step in normalizers)
            or first["type"] not in _SPLIT_AT_SPACES
            or any(step["type"] != "Metaspace" or step["prepend_scheme"] == "first" for step in others)
            or not all(token.special and tokenizer.encode_special_tokens for token in added)
            or tokenizer.num_special_tokens_to_add(False)
            or getattr(tokenizer.model, "dropout", None)
        ):
            return None
        # Other normalizers can compose a mark with what follows: "=" and U+0338 become "≠".
        bert = normalizers[0] if [step["type"] for step in normalizers] == ["BertNormalizer"] else {}
        return cls(
            at_punctuation=bool(bert) and first["type"] == "BertPreTokenizer",
            at_han=bert.get("handle_chinese_chars", False),
            lower_case=bert.get("lowercase", False),
            passes_ascii_words=not others,
        )

    @cached_property
    def _byte_kinds(self) -> bytes:
        kinds = np.full(256, _LETTER, np.uint8)
        kinds[list(SPACES.encode())] = _SPACE
        if self.at_punctuation:
            kinds[list(string.punctuation.encode())] = _MARK
        if self.at_han:
            kinds[0xE4:0xEA] = _HAN  # the first UTF-8 byte of U+4000 to U+9FFF
        return kinds.tobytes()

    def cut(self, texts: pa.StringArray) -> tuple[pa.StringArray, np.ndarray]:
        """The pieces, with any spaces after them and without copying, and each text's offset among them."""
        _, offset_buffer, buffer = texts.buffers()
        offsets = np.frombuffer(offset_buffer, np.int32)[texts.offset : texts.offset + len(texts) + 1]
        buffer = buffer[int(offsets[0]) : int(offsets[-1])]
        offsets = offsets - offsets[0]
        kinds = np.frombuffer(buffer.to_pybytes().translate(self._byte_kinds), np.uint8)
        starts = np.zeros(len(kinds) + 1, bool)
        starts[:-1] = kinds == _MARK
        starts[1:] |= (kinds == _SPACE) | starts[:-1]
        if (han := kinds == _HAN).any():
            han[:-1] &= np.frombuffer(buffer, np.uint8)[1:] != 0xB7  # E4 B7 starts a hexagram, which is no Han
            starts[:-1] |= han
            starts[3:] |= han[:-2]
        starts[:-1] &= kinds != _SPACE
        starts[offsets] = True
        bounds = np.flatnonzero(starts).astype(np.int32)
        pieces = pa.StringArray.from_buffers(len(bounds) - 1, pa.py_buffer(bounds), buffer)
        return pieces, np.searchsorted(bounds, offsets)

    def canonical(self, pieces: pa.StringArray) -> pa.StringArray:
        """One spelling for pieces that the tokenizer reads alike."""
        pieces = pc.ascii_trim(pieces, SPACES)
        return pc.ascii_lower(pieces) if self.lower_case else pieces

    def is_clean_word(self, pieces: pa.StringArray) -> np.ndarray:
        """Whether the normalizer and pre-tokenizer would pass each piece on unchanged."""
        if not self.passes_ascii_words:
            return np.zeros(len(pieces), bool)
        return pc.match_substring_regex(pieces, r"\A[a-z0-9]+\z").to_numpy(zero_copy_only=False)


def _steps(component: Any, key: str) -> list[dict[str, Any]]:
    if component is None:
        return []
    description = json.loads(component.__getstate__())
    return description[key] if description["type"] == "Sequence" else [description]

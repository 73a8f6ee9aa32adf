"""Lines a text's tokens up with the words that a reader sees."""

from dataclasses import dataclass

import numpy as np
import regex

from hf_textclf.prediction.predictor import Predictor
from hf_textclf.text.token_ids import TokenIds

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_LETTERS = rf"[[\p{{L}}\p{{N}}]--[{_UNSPACED}]][[\p{{L}}\p{{N}}\p{{M}}]--[{_UNSPACED}]]*+"
# A run of letters, "don't" included, or else any one visible character.
_WORD = regex.compile(rf"{_LETTERS}(?:['’]{_LETTERS})*+|(?!\s)\X", regex.V1)
NO_UNIT = -1


@dataclass(frozen=True)
class Words:
    """A unit is the least that can be deleted from both words and tokens: one word, unless a token spans several."""

    text: str
    spans: np.ndarray  # [words, 2]: start and end in the text
    units: np.ndarray  # [units, 2]: start and end among the words
    ids: np.ndarray  # [tokens]
    token_units: np.ndarray  # [tokens]: NO_UNIT for one that the tokenizer adds, such as [CLS]
    truncated: bool  # whether the text goes on past the model's length limit

    @classmethod
    def of(cls, predictor: Predictor, text: str) -> "Words":
        encoding, limit = predictor.encoder.backend.encode(text), predictor.model.config.max_tokens
        ids = np.array(encoding.ids[:limit], np.int32)
        in_text = ~np.array(encoding.special_tokens_mask[:limit], bool)
        offsets = np.array(encoding.offsets[:limit], int).reshape(-1, 2)[in_text]
        found = _WORD.finditer(text, 0, offsets.max(initial=0))
        spans = np.array([word.span() for word in found], int).reshape(-1, 2)
        token_units, units = np.full(len(ids), NO_UNIT), np.zeros((0, 2), int)
        if len(spans):
            token_units[in_text], units = _group(offsets, spans)
        return cls(text, spans, units, ids, token_units, len(encoding) > len(ids))

    def span(self, first_unit: int, last_unit: int) -> tuple[int, int]:
        return int(self.spans[self.units[first_unit, 0], 0]), int(self.spans[self.units[last_unit, 1] - 1, 1])

    def passage(self, first_unit: int, last_unit: int) -> tuple[np.ndarray, np.ndarray]:
        """The ids of some units as a text of their own, and the unit of each."""
        units = self.token_units
        kept = (units == NO_UNIT) | ((first_unit <= units) & (units <= last_unit))
        return self.ids[kept], units[kept]


def one_text(ids: np.ndarray) -> TokenIds:
    return TokenIds.from_offsets(ids, np.array([0, len(ids)]))


def _group(offsets: np.ndarray, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each token's unit, and each unit's words. A token that is only a space goes with the next word."""
    first = np.searchsorted(spans[:, 1], offsets[:, 0], side="right").clip(max=len(spans) - 1)
    end = np.maximum.accumulate(np.maximum(np.searchsorted(spans[:, 0], offsets[:, 1]), first + 1))
    opens = np.r_[True, first[1:] >= end[:-1]]
    return opens.cumsum() - 1, np.stack([first[opens], end[np.roll(opens, -1)]], axis=1)

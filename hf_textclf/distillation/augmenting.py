"""Altered copies of texts for a teacher to label, after Tang et al. 2019."""

import random
import re
from dataclasses import dataclass

from hf_textclf.text.scripts import HAN, UNSPACED_LETTER

# It means nothing to the student. The teacher sees its own mask token in its place.
MASK = "\u2610"
_UNSPACED = HAN.pattern[1:-1] + UNSPACED_LETTER.pattern[1:-1]
_WORD = re.compile(rf"{HAN.pattern}\s*|{UNSPACED_LETTER.pattern}{{1,3}}\s*|[^\s{_UNSPACED}]+\s*")
_CROP_RATE = 0.3

Text = str | tuple[str, ...]  # a pair is a tuple


def words_of(text: Text) -> list[str]:
    """Each with the spaces after it."""
    return _WORD.findall(text if isinstance(text, str) else " ".join(text))


@dataclass(frozen=True)
class Alterations:
    """Words are masked or swapped for others, and some copies are cropped to a span."""

    other_words: list[str]  # a word that is listed several times is drawn more often
    replace_rate: float
    mask_rate: float = 0.0
    most_words: int | None = None

    def copies(self, text: Text, count: int, seed: int) -> list[Text]:
        """They depend on no other text, so each fold of a run makes the same ones, and they are scored once."""
        generator = random.Random(f"{seed} {text}")
        if not isinstance(text, str):  # cropping would undo what relates the two
            sides = [words_of(side) for side in text]
            return [tuple(self._altered(side, generator) for side in sides) for _ in range(count)]
        words = words_of(text)
        return [self._altered(self._span(words, generator), generator) for _ in range(count if words else 0)]

    def _span(self, words: list[str], generator: random.Random) -> list[str]:
        longest = min(len(words), self.most_words or len(words))
        length = generator.randint(1, longest) if generator.random() < _CROP_RATE else longest
        start = generator.randint(0, len(words) - length)
        return words[start : start + length]

    def _altered(self, words: list[str], generator: random.Random) -> str:
        def altered(word: str) -> str:
            draw = generator.random()
            if draw < self.mask_rate:
                return f" {MASK} "
            if draw < self.mask_rate + self.replace_rate:
                return generator.choice(self.other_words) + word[len(word.rstrip()) :]
            return word

        return " ".join("".join(map(altered, words)).split())

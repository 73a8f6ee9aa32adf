"""Altered copies of texts for a teacher to label, after Tang et al. 2019."""

import random
import re
from collections.abc import Iterator

from hf_textclf.text.scripts import HAN

# An unknown token to the student. The teacher sees its own mask token in its place.
MASK = "\u2610"
_WORD = re.compile(rf"{HAN.pattern}\s*|[^\s{HAN.pattern[1:-1]}]+\s*")
_MASK_RATE = 0.1
_REPLACE_RATE = 0.15
_CROP_RATE = 0.3
_WORD_POOL_TEXTS = 20_000


def augmented(texts: list[str], copies: int, seed: int) -> Iterator[str]:
    """Words are masked or swapped for other words of the data, and some copies are cropped to a span."""
    generator = random.Random(seed)
    sample = generator.sample(texts, min(len(texts), _WORD_POOL_TEXTS))
    pool = [word.rstrip() for text in sample for word in _WORD.findall(text)[:100]]

    def altered(word: str) -> str:
        draw = generator.random()
        if draw >= _MASK_RATE + _REPLACE_RATE:
            return word
        if draw < _MASK_RATE:
            return f" {MASK} "
        return generator.choice(pool) + word[len(word.rstrip()) :]

    for text in texts:
        words = _WORD.findall(text)
        for _ in range(copies if words else 0):
            span = words
            if generator.random() < _CROP_RATE:
                length = generator.randint(1, len(words))
                start = generator.randint(0, len(words) - length)
                span = words[start : start + length]
            yield " ".join("".join(map(altered, span)).split())

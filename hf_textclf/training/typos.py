"""Typing mistakes: copies of texts that have them, and starting vectors for the pieces that they break words into."""

import random
import re
from collections import Counter
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from hf_textclf.text.scripts import HAN
from hf_textclf.text.tokenizing import TextEncoder

# A shorter word with a mistake is often another word. So is any Chinese word with one character changed.
_WORD = re.compile(rf"[^\W\d_{HAN.pattern[1:-1]}]{{4,}}")
_WORDS_PER_TYPO = 12
_LEAST_LETTER_SHARE = 0.0005
_MOST_WORDS, _FEWEST_SPELLINGS, _MOST_SPELLINGS = 3000, 10, 200
# A token's own vector weighs as much as this many typos, and this many more for each text that has the token.
_OWN_WEIGHT, _OWN_WEIGHT_A_TEXT = 0.5, 40


class Typos:
    """Makes mistakes with the letters of some texts."""

    def __init__(self, texts: list[str], seed: int) -> None:
        self.draw, self.texts = random.Random(seed), texts
        self.words = Counter(word for text in texts for word in _WORD.findall(text.lower()))
        letters = Counter("".join(self.words))
        least = _LEAST_LETTER_SHARE * letters.total()
        self.alphabet = [letter for letter, count in letters.items() if count >= least] or list(letters)

    def in_word(self, word: str) -> str:
        """The word with a swapped, lost, doubled, wrong or added letter, unless that makes another known word."""
        chance, alphabet = self.draw.random, self.alphabet  # `choice` and `randrange` take five times as long
        at, other = int(chance() * len(word)), alphabet[int(chance() * len(alphabet))]
        letter, after = word[at], word[at + 1 :]
        if (kind := chance()) < 1 / 4:
            ending = after[:1] + letter + after[1:] if after else ""
        elif kind < 2 / 4:
            ending = after
        elif kind < 3 / 4:
            ending = letter * 2 + after
        else:
            ending = other + after if chance() < 0.75 else other + letter + after
        typo = word[:at] + ending
        return word if typo.lower() in self.words else typo

    def copies(self, text: str, count: int) -> list[str]:
        """Each has a mistake in one word, or in a few if the text is long."""
        spans, copies = [word.span() for word in _WORD.finditer(text)], []
        mistakes = min(1 + len(spans) // _WORDS_PER_TYPO, len(spans))
        for _ in range(count):
            copy = text
            for start, end in sorted(set(self.draw.choices(spans, k=mistakes)), reverse=True):
                copy = copy[:start] + self.in_word(copy[start:end]) + copy[end:]
            copies.append(copy)
        return copies

    def adapt_vectors(self, model: Any, encoder: TextEncoder) -> None:
        """Move each rare token's vector towards those of the words whose typos have it: "ref" towards "refund".

        Training would find the same, but meets each misspelling too seldom.
        """
        if not self.words:
            return
        vectors, size = model.get_input_embeddings().weight.detach().numpy(), model.config.vocab_size
        words, counts = zip(*self.words.most_common(_MOST_WORDS), strict=True)
        spellings = (_FEWEST_SPELLINGS + np.array(counts)).clip(max=_MOST_SPELLINGS)
        sources = np.repeat(np.arange(len(words)), spellings)
        pieces = encoder.encode_all([self.in_word(words[word]) for word in sources.tolist()]).presence(size)
        # [tokens, words]: how often a word would give a token, if it had a typo each time.
        typos = pieces.T @ csr_array(((counts / spellings)[sources], (np.arange(len(sources)), sources)))
        tokens = encoder.encode_all(list(words)).presence(size)
        word_vectors = tokens @ vectors / tokens.sum(1).clip(1)[:, None]
        own = _OWN_WEIGHT + _OWN_WEIGHT_A_TEXT * encoder.encode_all(self.texts).presence(size).sum(0)
        moved = np.flatnonzero((typos.sum(1) > 0) & (np.arange(size) != model.config.unk_token_id))
        typos, own = csr_array(typos)[moved], own[moved]
        vectors[moved] = (typos @ word_vectors + own[:, None] * vectors[moved]) / (typos.sum(1) + own)[:, None]

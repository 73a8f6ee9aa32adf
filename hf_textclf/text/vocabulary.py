"""Tokenizers over a list of tokens. All of their behaviour is in tokenizer.json, so it needs no code of ours."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import groupby

import numpy as np
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from hf_textclf.text.normalizing import Folding, markup_steps
from hf_textclf.text.scripts import HAN, UNSPACED_LETTER

PAD, UNK = "[PAD]", "[UNK]"
SPECIAL = [PAD, UNK]
INSIDE = "##"  # marks a piece that continues a word
FEWEST_TEXTS = 3
_ADDRESS = re.compile(r"\S@|@\S|://|www\.")
_MOST_DIGITS = 2
# Joiners, direction marks and emoji styles. SentencePiece reads the joiners as a space too.
_INVISIBLE = "[\u200b-\u200f\ufe0e\ufe0f\ufeff]"
_SYMBOL = r"[^\p{L}\p{M}\p{N}]"


class WordSplitter:
    """Splits a text into words, punctuation marks and symbols.

    Scripts without spaces are split into characters, unless `chinese_words` leaves their words for a tokenizer to find.
    `texts` are a sample of the data, which decides what markup is dropped and which letters are folded.
    """

    def __init__(
        self, chinese_words: bool, lowercase: bool = True, strip_accents: bool = False, texts: Iterable[str] = ()
    ) -> None:
        texts = list(texts)
        self.chinese_words, self.folded = chinese_words, Folding(texts)
        bert = normalizers.BertNormalizer(True, not chinese_words, strip_accents, lowercase)
        by_character = [normalizers.NFKC(), normalizers.Replace(Regex(_INVISIBLE), " "), bert, *self.folded.steps()]
        self.normalizer = normalizers.Sequence([*markup_steps(texts), *by_character])
        self.pre_tokenizer = _isolating(_SYMBOL) if chinese_words else _isolating(_SYMBOL, UNSPACED_LETTER.pattern)

    def split(self, text: str) -> list[str]:
        return [word for word, _ in self.pre_tokenizer.pre_tokenize_str(self.normalizer.normalize_str(text))]

    def count(self, texts: Iterable[str]) -> Counter[str]:
        words: Counter[str] = Counter()
        for piece, count in Counter(piece for text in texts for piece in text.split()).items():
            for word in self.split(piece):
                words[word] += count
        return words

    def characters(self, texts: Iterable[str]) -> list[str]:
        """The characters of the normalised texts, commonest first."""
        counts: Counter[str] = Counter()
        uses = np.bincount(np.frombuffer(unicodedata.normalize("NFKC", " ".join(texts)).encode("utf-32-le"), "<u4"))
        for code in np.flatnonzero(uses):
            counts.update(dict.fromkeys("".join(self.split(chr(code))), int(uses[code])))
        return commonest(counts)

    def shared_words(self, texts: Iterable[str]) -> list[str]:
        """The words that a tokenizer may hold, commonest first.

        It is published with its model, so it gets no long number, no address, and no word of one or two texts.
        """
        words_of = cache(lambda piece: [] if _ADDRESS.search(piece) else self.split(piece))
        counts: Counter[str] = Counter()
        for text in {" ".join(text.lower().split()): text for text in texts}.values():
            counts.update({word for piece in text.split() for word in words_of(piece)})
        return [
            word
            for word in commonest(counts)
            if counts[word] >= FEWEST_TEXTS and sum(map(str.isdigit, word)) <= _MOST_DIGITS
        ]

    def tokenizer(self, words: list[str]) -> PreTrainedTokenizerFast:
        """A tokenizer of `SPECIAL + words`. List common words first: they win when Chinese can be cut two ways."""
        if self.chinese_words:
            # By Zipf's law a word's probability falls with its rank. The offset favours fewer, longer words.
            scored = [(token, -math.log(rank + 1000) - 10) for rank, token in enumerate(SPECIAL + words)]
            return self._assembled(models.Unigram(scored, unk_id=SPECIAL.index(UNK)), self.pre_tokenizer)
        return self._assembled(models.WordLevel(_numbered(words), unk_token=UNK), self.pre_tokenizer)

    def spelling_tokenizer(self, pieces: list[str]) -> PreTrainedTokenizerFast:
        """As `tokenizer`, but a word that is not listed is spelt from the pieces that `letter_pieces` gives."""
        if self.chinese_words:
            return self.tokenizer(pieces)
        ids = _numbered(pieces)
        # One character that WordPiece lacks would make its whole word unknown, so such a character stands alone.
        alphabet = _ranges(piece for piece in pieces if len(piece) == 1 and INSIDE + piece in ids)
        return self._assembled(models.WordPiece(ids, unk_token=UNK), _isolating(f"[^{alphabet or ' '}]"))

    def letter_pieces(self, characters: Iterable[str]) -> list[str]:
        """Each character, and for a letter or digit also the piece that stands for it inside a word."""
        return [piece for each in characters for piece in (each, INSIDE + each)[: 1 + self.is_in_words(each)]]

    def is_in_words(self, character: str) -> bool:
        unspaced = self.chinese_words or HAN.match(character) or UNSPACED_LETTER.match(character)
        return not unspaced and is_letter(character)

    def _assembled(self, model: models.Model, pre_tokenizer: pre_tokenizers.PreTokenizer) -> PreTrainedTokenizerFast:
        backend = Tokenizer(model)
        backend.normalizer, backend.pre_tokenizer = self.normalizer, pre_tokenizer
        return wrap(backend, PAD, UNK)


def wrap(backend: Tokenizer, pad_token: str, unk_token: str | None) -> PreTrainedTokenizerFast:
    backend.no_padding()
    backend.no_truncation()
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        pad_token=pad_token,
        unk_token=unk_token,
        model_input_names=["input_ids", "attention_mask"],
        split_special_tokens=True,  # a literal "[PAD]" in a text is text
    )


def is_letter(character: str) -> bool:
    """Whether it is a letter, a digit or a combining mark."""
    return unicodedata.category(character)[0] in "LMN"


def commonest(counts: Counter[str]) -> list[str]:
    return sorted(counts, key=lambda word: (-counts[word], word))


def _numbered(tokens: list[str]) -> dict[str, int]:
    return {token: index for index, token in enumerate(SPECIAL + tokens)}


def _isolating(*classes: str) -> pre_tokenizers.PreTokenizer:
    """Splits at spaces, and around punctuation and each character of the given classes."""
    splits = [pre_tokenizers.Split(Regex(each), "isolated") for each in classes]
    return pre_tokenizers.Sequence([pre_tokenizers.BertPreTokenizer(), *splits])


def _ranges(letters: Iterable[str]) -> str:
    """ "abcxy" as "a-cx-y"."""
    runs = groupby(enumerate(sorted(letters)), lambda place: ord(place[1]) - place[0])
    return "".join(f"{min(run)[1]}-{max(run)[1]}" for run in (list(group) for _, group in runs))

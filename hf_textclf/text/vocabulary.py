"""Tokenizers over a list of words. All of their behaviour is in tokenizer.json, so it needs no code of ours."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers
from transformers import PreTrainedTokenizerFast

from hf_textclf.text.scripts import HAN, UNSPACED_LETTER, has_unspaced_letters, is_segmented

PAD, UNK = "[PAD]", "[UNK]"
SPECIAL = [PAD, UNK]


@dataclass
class Embeddings:
    """A tokenizer, and the vector that each of its tokens starts from."""

    tokenizer: PreTrainedTokenizerFast
    vectors: torch.Tensor | None  # None for random values
    source: str  # never a path: it is saved in the config
    config: dict[str, Any] = field(default_factory=dict)  # what pretrained layers fix of the model's shape
    layers: dict[str, torch.Tensor] = field(default_factory=dict)


class WordSplitter:
    """Lower-cases, and splits at spaces and punctuation. Chinese is split into characters unless `chinese_words`."""

    def __init__(self, chinese_words: bool, unspaced_letters: bool = False) -> None:
        self.chinese_words = chinese_words
        self.normalizer = normalizers.BertNormalizer(handle_chinese_chars=not chinese_words, strip_accents=False)
        self.pre_tokenizer: pre_tokenizers.PreTokenizer = pre_tokenizers.BertPreTokenizer()
        if unspaced_letters:
            letters = pre_tokenizers.Split(Regex(UNSPACED_LETTER.pattern), "isolated")
            self.pre_tokenizer = pre_tokenizers.Sequence([self.pre_tokenizer, letters])

    @classmethod
    def for_texts(cls, texts: list[str]) -> "WordSplitter":
        return cls(is_segmented(texts), has_unspaced_letters(texts))

    def split(self, text: str) -> list[str]:
        return [word for word, _ in self.pre_tokenizer.pre_tokenize_str(self.normalizer.normalize_str(text))]

    def count(self, texts: Iterable[str]) -> Counter[str]:
        pieces = Counter(piece for text in texts for piece in text.split(" "))
        words: Counter[str] = Counter()
        for piece, count in pieces.items():
            for word in self.split(piece):
                words[word] += count
        return words

    def tokenizer(self, words: list[str]) -> PreTrainedTokenizerFast:
        """Ids follow `SPECIAL + words`. List common words first: they win when Chinese can be segmented two ways."""
        tokens = SPECIAL + words
        if self.chinese_words:
            # By Zipf's law a word's probability falls with its rank. The offset favours fewer, longer words.
            scored = [(token, -math.log(rank + 1000) - 10) for rank, token in enumerate(tokens)]
            backend = Tokenizer(models.Unigram(scored, unk_id=tokens.index(UNK)))
        else:
            backend = Tokenizer(models.WordLevel({token: index for index, token in enumerate(tokens)}, unk_token=UNK))
        backend.normalizer = self.normalizer
        backend.pre_tokenizer = self.pre_tokenizer
        return wrap(backend, PAD, UNK)

    def commonest(self, counts: Counter[str], limit: int) -> list[str]:
        """With Chinese words, their characters are kept too, so that an unseen word can still be read."""
        if self.chinese_words:
            words, counts = counts, Counter({word: count for word, count in counts.items() if count > 1})
            for word, count in words.items():
                counts.update(dict.fromkeys(HAN.findall(word), count))
        return sorted(counts, key=lambda word: (-counts[word], word))[: limit - len(SPECIAL)]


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

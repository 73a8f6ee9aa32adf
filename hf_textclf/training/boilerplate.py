"""Made-up greetings, closings and signatures, as token ids. Training adds them to texts and keeps the labels."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hf_textclf.models.configuration import TextClfConfig
from hf_textclf.models.loss import MULTI
from hf_textclf.text.token_ids import TokenIds
from hf_textclf.text.tokenizing import TextEncoder
from hf_textclf.training.phrases import ENGLISH, OTHERS, Phrases

_COUNT = 2000
_MOST_RANDOM_TOKENS = 20
_SHARE_FROM_THE_DATA = 0.3
_ENGLISH_SHARE = 0.25  # in data of another language
_ZIPF_OFFSET = 300
_ANY_WORD = -1
# A token marks a label if this share of its texts have the label, and that is several times the label's usual share.
_MARKER_SHARE, _MARKER_LIFT, _PRIOR_TEXTS = 0.5, 4, 2


class Boilerplate(NamedTuple):
    """Token ids to put before a text, and after it."""

    openings: TokenIds
    endings: TokenIds


def boilerplate(ids: TokenIds, targets: Any, config: TextClfConfig, encoder: TextEncoder, seed: int) -> Boilerplate:
    """Compose openings and endings from phrases in English and in the language of `ids`, a sample of the rows."""
    random, vocabulary_size = np.random.default_rng(seed), encoder.backend.get_vocab_size()
    # Where a text can have several labels, "thanks" would add one to it. With one label, the main text decides.
    avoided = _label_markers(ids, targets, vocabulary_size) if config.problem_type == MULTI else set()
    english, own = (_encoded(each, encoder, avoided) for each in (ENGLISH, language_of(ids, encoder)))

    def pick(phrases: list[list[int]], chance: float) -> list[int]:
        return phrases[random.integers(len(phrases))] if phrases and random.random() < chance else []

    def any_words(most: int, chance: float) -> list[int]:
        return [_ANY_WORD] * random.integers(1, most + 1) if random.random() < chance else []

    openings, endings = [], []
    for _ in range(min(_COUNT, 2 * len(ids))):
        greetings, closings, footers = english if random.random() < _ENGLISH_SHARE else own
        openings.append(pick(greetings, 0.6) + pick(greetings, 0.2) + any_words(6, 0.2))
        signature = pick(closings, 0.6) + pick(closings, 0.15) + any_words(2, 0.4)
        endings.append(signature + pick(footers, 0.5) + any_words(_MOST_RANDOM_TOKENS, 0.5) + pick(footers, 0.2))

    def filled(lists: list[list[int]]) -> TokenIds:
        if config.embedding_source in ("random", "word2vec"):  # every token is the data's own, and may tell a label
            return TokenIds.from_lists([[token for token in each if token != _ANY_WORD] for each in lists])
        found = TokenIds.from_lists(lists)
        size = len(found.flat)
        # Vocabularies list common words first.
        by_rank = _ZIPF_OFFSET * (1 + vocabulary_size / _ZIPF_OFFSET) ** random.random(size) - _ZIPF_OFFSET
        words = np.where(random.random(size) < _SHARE_FROM_THE_DATA, random.choice(ids.compact().flat, size), by_rank)
        np.copyto(found.flat, words.astype(np.int32).clip(max=vocabulary_size - 1), where=found.flat == _ANY_WORD)
        return found

    return Boilerplate(filled(openings), filled(endings))


def language_of(ids: TokenIds, encoder: TextEncoder) -> Phrases:
    """The language whose phrases have most of the data's tokens."""
    counts = np.bincount(ids.compact().flat, minlength=encoder.backend.get_vocab_size())

    def likeness(phrases: Phrases) -> float:
        encoding = encoder.backend.encode(" ".join(phrases).replace("|", " "))
        # An unknown token, or one of one or two Latin letters, could be of any language.
        telling = [token.isalpha() and len(token.encode()) > 2 for token in encoding.tokens]
        return float(np.mean(np.log1p(counts[encoding.ids]) * telling))

    return max([ENGLISH, *OTHERS], key=likeness)


def _encoded(phrases: Phrases, encoder: TextEncoder, avoided: set[int]) -> list[list[list[int]]]:
    """For each kind of phrase, the ids of those that have no `avoided` token."""

    def ids_of(phrase: str) -> list[int]:
        return [index for part in phrase.split("*") for index in (_ANY_WORD, *encoder.backend.encode(part).ids)][1:]

    return [[ids for ids in map(ids_of, kind.split("|")) if avoided.isdisjoint(ids)] for kind in phrases]


def _label_markers(ids: TokenIds, targets: Any, vocabulary_size: int) -> set[int]:
    """The tokens that tell a label by themselves, as "thanks" does gratitude."""
    presence = ids.presence(vocabulary_size).T
    together = (presence @ csr_array(targets)).tocoo()  # [tokens, labels]
    shares = together.data / (presence.sum(1) + _PRIOR_TEXTS)[together.row]
    return set(together.row[shares > np.maximum(_MARKER_SHARE, _MARKER_LIFT * targets.mean(0))[together.col]].tolist())

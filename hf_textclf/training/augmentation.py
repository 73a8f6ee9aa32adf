"""Augmentation: some rows of each epoch get typos, a greeting or a signature, and keep their targets."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xxhash

from hf_textclf.models.loss import SINGLE
from hf_textclf.text.columns import as_table
from hf_textclf.text.token_ids import TokenIds
from hf_textclf.text.tokenizing import TextEncoder
from hf_textclf.training.batches import Examples
from hf_textclf.training.boilerplate import Boilerplate, boilerplate
from hf_textclf.training.typos import Typos

_LONGEST_TEXT = 96  # in tokens; a longer one has too many words for a typo or a signature to matter
# Of the rows. Among many classes one word often decides, so typos matter more. Elsewhere more would cost accuracy.
_TYPO_SHARE, _TYPO_SHARE_FOR_MANY_CLASSES, _MANY_CLASSES = 0.3, 0.6, 20
_MOST_COPIES_A_ROW, _MOST_COPIES = 8, 100_000
_BOILERPLATE_SHARE = 0.3  # of the batches, and less beyond _MOST_COPIES rows
_FEWEST_ENDINGS, _TEXTS_AN_ENDING = 16, 8  # a batch's texts share them, since each distinct token costs time


@dataclass(frozen=True)
class Misspelt:
    """Copies of some rows, with typos."""

    ids: TokenIds  # each row's copies follow each other
    firsts: np.ndarray  # [rows]: where a row's copies start, or -1 if it has none
    copies: int
    share: float  # of an epoch's rows that a copy replaces


@dataclass(frozen=True, kw_only=True)
class Augmented(Examples):
    """Examples whose batches are altered as they are made."""

    misspelt: Misspelt
    boilerplate: Boilerplate | None
    framed_share: float  # of the batches
    seed: int

    def texts(self, rows: np.ndarray) -> TokenIds:
        # A resumed run gets the same rows, and so the same changes.
        draw = np.random.default_rng([self.seed, xxhash.xxh3_64_intdigest(rows.tobytes())])
        if self.ids.lengths[rows].max() > _LONGEST_TEXT:
            return super().texts(rows)
        ids = self._with_typos(rows, draw)
        return _framed(ids, self.boilerplate, draw) if self.boilerplate and draw.random() < self.framed_share else ids

    def _with_typos(self, rows: np.ndarray, draw: np.random.Generator) -> TokenIds:
        firsts = self.misspelt.firsts[rows]
        places = np.flatnonzero((firsts >= 0) & (draw.random(len(rows)) < self.misspelt.share))
        copies = self.misspelt.ids.take(firsts[places] + draw.integers(self.misspelt.copies, size=len(places)))
        return self.ids.take(rows).compact().replaced(places, copies.compact())


def _framed(ids: TokenIds, around: Boilerplate, draw: np.random.Generator) -> TokenIds:
    count = max(_FEWEST_ENDINGS, len(ids) // _TEXTS_AN_ENDING)
    chosen = np.resize(draw.integers(len(around.endings), size=count), len(ids))
    return TokenIds.end_to_end([around.openings.take(chosen), ids, around.endings.take(chosen)])


def augmented(examples: Examples, inputs: Any, model: Any, encoder: TextEncoder, seed: int, fresh: bool) -> Examples:
    """The dataset to train `model` on. `inputs` are the examples' texts: an Arrow column, or a table of pairs.

    If the model is `fresh`, and fine-tunes its vectors, those of rare word pieces are adapted to typos too.
    """
    config, lengths = model.config, examples.ids.lengths
    short = np.flatnonzero((lengths > 0) & (lengths <= _LONGEST_TEXT))
    if 2 * len(short) < len(lengths):
        return examples
    rows = np.sort(np.random.default_rng(seed).permutation(short)[:_MOST_COPIES])
    # One at a time, since Arrow's `take` would first join all the chunks.
    sides = {name: [side[row].as_py() or "" for row in rows.tolist()] for name, side in as_table(inputs).items()}
    typos = Typos([text for side in sides.values() for text in side], seed)
    if fresh and config.embedding_mode == "finetune":
        typos.adapt_vectors(model, encoder)
    copies, firsts = min(_MOST_COPIES // len(rows), _MOST_COPIES_A_ROW), np.full(len(examples), -1)
    firsts[rows] = copies * np.arange(len(rows))
    texts = {name: [copy for text in side for copy in typos.copies(text, copies)] for name, side in sides.items()}
    many_classes = config.problem_type == SINGLE and config.num_labels >= _MANY_CLASSES
    share = _TYPO_SHARE_FOR_MANY_CLASSES if many_classes else _TYPO_SHARE
    misspelt = Misspelt(encoder.encode_all(texts), firsts, copies, share)

    # Words added to one text of a pair would change how the two relate.
    around = (
        None
        if config.text_pairs
        else boilerplate(examples.ids.take(rows), examples.targets[rows], config, encoder, seed)
    )
    framed_share = _BOILERPLATE_SHARE * len(rows) / len(short)
    return Augmented(**vars(examples), misspelt=misspelt, boilerplate=around, framed_share=framed_share, seed=seed)

"""The encoder as a teacher: its layers stay as they are, and a ridge regression reads their sentence vectors."""

import logging
import math
import re
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize
from tqdm.auto import tqdm

from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.loading import Splits
from hf_textclf.distillation.augmenting import Alterations, Text, words_of
from hf_textclf.distillation.lesson import Lesson, texts_of
from hf_textclf.distillation.reading import batches, encoded, quickened
from hf_textclf.embeddings.pieces import main_pieces
from hf_textclf.embeddings.pretrained import Encoder
from hf_textclf.text.vocabulary import INSIDE
from hf_textclf.training import recipe
from hf_textclf.training.settings import Settings
from hf_textclf.training.start import label_balance
from hf_textclf.training.weights import row_weights

logger = logging.getLogger(__name__)

# The last layer has dropped much that tells classes apart, so three below it are read too.
_DEPTHS = (1 / 2, 2 / 3, 5 / 6, 1)
_MOST_TOKENS = 256
_MOST_TEXTS = 20_000  # of the labelled rows, and of the unlabelled texts
_WORDS_TO_TEACH_WITH, _MOST_COPIES, _MOST_WORDS_IN_A_COPY = 40_000, 200, 40
_REPLACE_RATE = 0.3
_OTHER_WORDS, _ZIPF_OFFSET = 20_000, 2000
_LABELLED_SHARE = 0.35  # labelled rows are repeated up to this share of the other texts
_SHARPNESS = 2.5
_FEWEST_EPOCHS = 4
_ROWS_THAT_A_NAME_IS_WORTH = 8


class SentenceVectors:
    """It keeps those that it has worked out, since the fits of a run ask for nearly the same texts."""

    def __init__(self, encoder: Encoder, device: str) -> None:
        self.tokenizer, self.model = encoder.tokenizer, quickened(encoder.loaded_as(torch.float32), device)
        self.known: dict[str, np.ndarray] = {}

    def of(self, texts: list[str]) -> np.ndarray:
        """[texts, depths, width]: the mean of the tokens' states."""
        if len(self.known) > 3 * _MOST_TEXTS:
            self.known = {text: self.known[text] for text in texts if text in self.known}
        if new := [text for text in dict.fromkeys(texts) if text not in self.known]:
            self._read(new)
        return np.stack([self.known[text] for text in texts], dtype=np.float32)

    @torch.inference_mode()
    def _read(self, texts: list[Any]) -> None:
        inputs = encoded(texts, self.tokenizer, self.model.config, _MOST_TOKENS)
        with tqdm(desc="Encoder", total=len(texts), unit=" texts", disable=None, leave=False) as bar:
            for rows, batch in batches(inputs, self.tokenizer.pad_token_id or 0, self.model.device):
                states = self.model(**batch, output_hidden_states=True).hidden_states
                shares = batch["attention_mask"] / batch["attention_mask"].sum(1, keepdim=True).clamp(min=1)
                means = [shares[:, None] @ states[round(depth * (len(states) - 1))].float() for depth in _DEPTHS]
                self.known.update(zip([texts[row] for row in rows], torch.cat(means, 1).cpu().numpy(), strict=True))
                bar.update(len(rows))


_sentence_vectors = lru_cache(1)(SentenceVectors)


class FrozenLesson(Lesson):
    def __init__(self, splits: Splits, settings: Settings, unlabelled: Any, encoder: Encoder) -> None:
        super().__init__(splits, settings, unlabelled)
        self.vectors = _sentence_vectors(encoder, self.device)
        if len(self.others) > _MOST_TEXTS:
            logger.info("The encoder reads %s of the unlabelled texts, evenly spread.", f"{_MOST_TEXTS:,}")
            self.others = [self.others[row] for row in _spread(len(self.others))]
        self.real = len(self.others)
        self.add_copies(*self._copying(encoder))
        self.repeats = max(round(_LABELLED_SHARE * len(self.others) / len(self.own)), 1)
        if self.repeats > 1:
            self.labelled = self.labelled.select(np.tile(np.arange(len(self.own)), self.repeats))
        logger.info("The encoder labels %s unlabelled or altered texts to learn from.", f"{len(self.others):,}")

    def _copying(self, encoder: Encoder) -> tuple[list[Text], Alterations, int]:
        """Copies make up for unlabelled text. Their new words carry the encoder's knowledge beyond the data's words."""
        words = [piece for piece in main_pieces(encoder, texts_of(self.labelled.texts)) if not piece.startswith(INSIDE)]
        ranks = np.geomspace(_ZIPF_OFFSET, _ZIPF_OFFSET + min(len(words), _OTHER_WORDS), 10 * _OTHER_WORDS, False)
        others = [words[int(rank) - _ZIPF_OFFSET] for rank in ranks.clip(_ZIPF_OFFSET)] if words else []
        alterations = Alterations(others, _REPLACE_RATE if others else 0, most_words=_MOST_WORDS_IN_A_COPY)
        originals, count = self.own + self.others, self.settings.augment
        if count is None:
            size = sum(min(len(words_of(text)), _MOST_WORDS_IN_A_COPY) for text in originals)
            count = min(max(_WORDS_TO_TEACH_WITH // max(size, 1), int(not self.others)), _MOST_COPIES)
            count = 0 if self.labelled.has_pairs else count
        return originals, alterations, count

    def epochs(self, usual: int) -> int:
        """Half as many steps again as the labelled rows would get alone."""
        share = min(1.5 * len(self.own) / (len(self.own) + len(self.others)), 1)
        return max(round(usual * share), _FEWEST_EPOCHS)

    def targets(self, labels: LabelSpace) -> np.ndarray:
        truth = self.truth(labels)
        if not self.others:
            return truth
        rows = _spread(len(self.own))
        features = self._features([self.own[row] for row in rows] + self.others, len(rows) + self.real)
        known, others = features[: len(rows)], features[len(rows) :]
        weights = row_weights(self.labelled, labels, self.settings)
        weights = np.ones(len(rows)) if weights is None else weights[rows]
        if labels.problem_type == "single":
            counts = truth[rows].sum(0)
            weights = weights * truth[rows].dot((counts + recipe.BALANCE_PRIOR_ROWS) ** -label_balance(self.settings))
        ridge = Ridge(1 + len(rows) / 1000).fit(known, truth[rows], weights / weights.mean())
        scores = ridge.predict(others)
        if labels.problem_type == "single":
            if not self.labelled.has_pairs:
                scores += others @ self._name_directions(labels, counts).T * np.linalg.norm(ridge.coef_)
            spread = math.sqrt(scores.var(0).mean()) or 1
            scores = softmax(_SHARPNESS / spread * scores, axis=1)
        elif labels.problem_type == "multi":
            scores = scores.clip(0, 1)
        return np.concatenate([truth, scores], dtype=np.float32)

    def _features(self, texts: list[Any], real: int) -> np.ndarray:
        """Of length 1, around the centre of the first `real` texts."""
        if self.labelled.has_pairs:
            first, second = (self.vectors.of(list(side)) for side in zip(*texts, strict=True))
            vectors = np.concatenate([abs(first - second), first * second], axis=1)
        else:
            vectors = self.vectors.of(texts)
        return _unit(vectors - vectors[:real].mean(0))

    def _name_directions(self, labels: LabelSpace, counts: np.ndarray) -> np.ndarray:
        """A label's name is one more example of it, which counts while rows are few. A code says nothing."""
        names = [re.sub(r"[\W_]+", " ", name) for name in labels.names]
        vectors = self.vectors.of(names)
        directions = _unit(vectors - vectors.mean(0)) / math.sqrt(len(names))
        if any(re.search(r"\d|^[a-zA-Z ]{0,2}$", name) for name in names):
            return 0 * directions
        usual = counts.mean()
        # A mistyped label is named much like the right one, and must not get its texts.
        trust = _ROWS_THAT_A_NAME_IS_WORTH / (_ROWS_THAT_A_NAME_IS_WORTH + usual) * (counts / usual).clip(max=1)
        return directions * trust[:, None]


def _unit(vectors: np.ndarray) -> np.ndarray:
    """Each depth at the same length, and all of them together at length 1."""
    texts, depths, width = vectors.shape
    return normalize(vectors.reshape(-1, width), copy=False).reshape(texts, -1) / np.float32(math.sqrt(depths))


def _spread(count: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, _MOST_TEXTS)).round().astype(int)

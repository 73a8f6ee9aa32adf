"""Labels for texts that have none, from an encoder and a description of each label."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy.special import softmax

from hf_textclf.data.labelled import LabelledData, from_lists
from hf_textclf.distillation.neighbours import smoothed
from hf_textclf.distillation.sentence_vectors import SentenceVectors, unit_rows

_NEIGHBOUR_SHARE = 0.6
_ROUNDS, _SHARPNESS = 2, 4
# Without these two, the clusters drift to equal sizes, and a common class loses its texts to the rare ones.
_DESCRIPTION_WEIGHT, _SIZE_WEIGHT = 0.3, 0.2
# With two labels, a vague description cannot be told from a common label. Among many, it attracts few texts.
_LABELS_FOR_A_FLOOR = range(3, 21)
_FLOOR_QUANTILE, _FLOOR_WEIGHT, _CROWDED_COSINE = 0.02, 0.75, 0.5


@dataclass(frozen=True, eq=False, repr=False)
class ModelLabelled(LabelledData):
    """Rows that an encoder labelled. They can train a model, but not score one."""

    labeller: str = ""


def labelled_from(descriptions: Mapping[str, str], texts: list[str], vectors: SentenceVectors) -> ModelLabelled:
    """The texts, each with the label that the encoder finds likeliest."""
    names = tuple(descriptions)
    scores = refined_scores(vectors.of(texts)[:, -1], vectors.of([*descriptions.values()])[:, -1])
    # The reader gets numbers, since it would take a name such as "none" for a missing label.
    data = from_lists(texts, scores.argmax(1), "single")
    labels = np.array(names, object)[data.labels.to_numpy().astype(int)]
    rows = ModelLabelled(data.table, "single", "the model-labelled texts", data.reading, names, vectors.encoder.name)
    return rows.with_labels(pa.array(labels, data.labels.type))  # type: ignore[return-value]


def refined_scores(texts: np.ndarray, descriptions: np.ndarray) -> np.ndarray:
    """[texts, labels], from sentence vectors: the cosine to each description, refined by rounds of soft k-means.

    A label's texts are more like each other than like its description, so their centroid describes it better.
    """
    texts = smoothed(unit_rows(texts), texts - texts.mean(0), _NEIGHBOUR_SHARE, len(descriptions))
    raw = texts @ unit_rows(descriptions).T
    cosines = _standardized(raw)
    if len(descriptions) in _LABELS_FOR_A_FLOOR and raw.mean() > _CROWDED_COSINE:
        # Where all vectors lie close together, as e5's do, a vague description is near even the least fitting texts.
        cosines -= _FLOOR_WEIGHT * np.quantile(cosines, _FLOOR_QUANTILE, axis=0)
    scores = cosines
    for _ in range(_ROUNDS):
        members = softmax(_SHARPNESS * scores, axis=1)
        sizes = members.sum(0) + 1  # each label also gets one average text, since it may have no other
        centroids = (members.T @ texts + texts.mean(0)) / sizes[:, None]
        centre = centroids.mean(0)  # the texts' own mean would lie within the commonest class
        scores = _standardized(unit_rows(texts - centre) @ unit_rows(centroids - centre).T)
        scores += _DESCRIPTION_WEIGHT * cosines + _SIZE_WEIGHT * np.log(sizes)
    return scores


def _standardized(scores: np.ndarray) -> np.ndarray:
    """Scale the scores so that the differences between labels vary by 1 from text to text."""
    differences = scores - scores.mean(1, keepdims=True)
    return differences / max(math.sqrt(differences.var(0).mean()), 1e-6)

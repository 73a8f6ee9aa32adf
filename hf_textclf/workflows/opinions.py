"""Out-of-fold class probabilities for an audit. Two linear models add theirs, since they err on other rows."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.linear_model import Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import normalize

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace
from hf_textclf.distillation.frozen import SentenceVectors
from hf_textclf.embeddings.pretrained import load_encoder
from hf_textclf.embeddings.sources import encoder_named
from hf_textclf.evaluation.calibration import Evidence
from hf_textclf.training.building import sample_texts
from hf_textclf.training.settings import Settings
from hf_textclf.workflows.baseline import Baseline
from hf_textclf.workflows.cross_validation import folds

SHARE_OF_SLIPS = 0.05  # of the labels, assumed
_MOST_BYTES = 1_000_000  # of text. With more, the linear models are slow and the network needs no help.


def pooled_logits(data: LabelledData, settings: Settings, evidence: Evidence) -> np.ndarray:
    """Each opinion gets the weight that best explains the labels, allowing that some of those are slips."""
    opinions = np.dstack([evidence.paths, *_linear_opinions(data, settings, evidence.targets)])
    opinions -= opinions.mean(1, keepdims=True)
    opinions /= opinions.std((0, 1)).clip(1e-6)
    rows, classes, count = opinions.shape

    def surprise(weights: np.ndarray) -> float:
        given = softmax(opinions @ weights, axis=1)[np.arange(rows), evidence.targets]
        return -np.log((1 - SHARE_OF_SLIPS) * given + SHARE_OF_SLIPS * (1 - given) / (classes - 1)).mean()

    return opinions @ minimize(surprise, np.full(count, 0.5), bounds=[(0.01, 5)] * count).x


def _linear_opinions(data: LabelledData, settings: Settings, targets: np.ndarray) -> Iterator[np.ndarray]:
    """TF-IDF under an SVM, and the encoder's sentence vectors under a ridge regression."""
    if data.inputs.nbytes > _MOST_BYTES:
        return
    labels, fold_of = LabelSpace.of(data), folds(data)
    margins = np.zeros((len(data), len(labels.names)), np.float32)
    for fold in set(fold_of):
        margins[fold_of == fold] = Baseline(data.select(fold_of != fold), labels).margins(data.select(fold_of == fold))
    yield margins
    if (
        settings.embeddings == "auto"
        and not data.has_pairs
        and (name := encoder_named("auto", sample_texts(data.texts)))
    ):
        vectors = SentenceVectors(load_encoder(name), "cpu").of(data.texts.to_pylist())
        by_layer = normalize((vectors - vectors.mean(0)).reshape(-1, vectors.shape[2]))
        features, ticks = normalize(by_layer.reshape(len(data), -1)), np.equal.outer(targets, range(len(labels.names)))
        yield cross_val_predict(Ridge(2.5), features, ticks.astype(np.float32), cv=PredefinedSplit(fold_of))

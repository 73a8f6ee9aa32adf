"""The encoder as the teacher of few rows and of unlabelled text."""

import numpy as np
import pyarrow as pa
import pytest
from samples import CUES, pairs, reviews, tiny_bert

from hf_textclf import TextClassifier, UserError
from hf_textclf.data.labelled import from_lists
from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.loading import Splits
from hf_textclf.distillation import frozen
from hf_textclf.distillation.choosing import lesson_for
from hf_textclf.embeddings import sources
from hf_textclf.training import recipe
from hf_textclf.training.building import settled
from hf_textclf.training.settings import Settings


@pytest.fixture(autouse=True)
def encoder(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "AUTO_ENCODERS", dict.fromkeys(sources.AUTO_ENCODERS, str(tiny_bert(tmp_path))))
    monkeypatch.setattr(frozen, "_WORDS_TO_TEACH_WITH", 1500)


def lesson(data, unlabelled=None, **settings):
    return lesson_for(Splits(data), settled(Settings(**settings), data), unlabelled and pa.chunked_array([unlabelled]))


def test_it_teaches_few_rows_or_unlabelled_text_and_nothing_else(monkeypatch):
    data = from_lists(*reviews(30))
    assert len(lesson(data).others) > 100
    assert lesson(data, augment=0) is lesson(data, embeddings="random") is lesson(data, model="attention") is None
    monkeypatch.setattr(recipe, "MOST_ROWS_TO_TEACH", 20)
    assert lesson(data) is None
    assert lesson(data, ["crisp cider"]).others == ["crisp cider"]
    with pytest.raises(UserError, match="Nothing would use --unlabelled"):
        lesson(data, ["crisp cider"], embeddings="random")


def test_unlabelled_texts_get_the_labels_of_texts_like_them():
    data, (texts, labels) = from_lists(*reviews(60)), reviews(60, seed=5)
    taught = lesson(data, texts, augment=0)
    targets = taught.targets(LabelSpace.of(data))
    assert len(targets) == len(taught.inputs)
    found = np.array(data.label_names)[targets[-len(taught.others) :].argmax(1)]
    assert np.mean(found == [labels[texts.index(text)] for text in taught.others]) > 0.7


def test_a_run_reads_each_text_once_and_fits_the_mean_path(monkeypatch):
    read, original = [], frozen.SentenceVectors._read
    monkeypatch.setattr(frozen.SentenceVectors, "_read", lambda self, new: read.extend(new) or original(self, new))
    classifier = TextClassifier(epochs=2).fit(*reviews(45))
    assert len(read) == len(set(read)) > 100
    texts, labels = reviews(60, seed=1)
    paths, _ = classifier.predictor_.path_logits(classifier.predictor_.encoder.encode_all(texts))
    assert np.mean(classifier.classes_[paths[:, :, 2].argmax(1)] == labels) > 0.7
    assert classifier.score(texts, labels) > 0.7


@pytest.mark.parametrize("kind", ["multi", "regression", "pairs"])
def test_every_kind_of_data_can_be_taught(kind):
    (texts, labels), more = reviews(30), reviews(30, seed=2)[0]
    texts, labels, more = {
        "multi": (*pairs(30, 0), more),
        "regression": (texts, [list(CUES).index(label) + 0.5 for label in labels], more),
        "pairs": (list(zip(texts, more, strict=True)), labels, list(zip(more, texts, strict=True))),
    }[kind]
    classifier = TextClassifier(epochs=1, unlabelled=more, validation_fraction=0).fit(texts, labels)
    assert np.isfinite(classifier.predictor_.score(texts).logits).all()

"""The frozen encoder as the teacher of few rows and of unlabelled text."""

import json

import numpy as np
import pytest
from samples import pairs, reviews, tiny_bert

from hf_textclf import TextClassifier
from hf_textclf.data.inputs import inputs_of, texts_of
from hf_textclf.data.labelled import from_lists
from hf_textclf.data.loading import Splits
from hf_textclf.distillation.neighbours import smoothed
from hf_textclf.distillation.sentence_vectors import SentenceVectors
from hf_textclf.embeddings import sources
from hf_textclf.embeddings.pretrained import Encoder
from hf_textclf.evaluation.metrics import main_figure
from hf_textclf.prediction.torch_route import path_logits
from hf_textclf.training import recipe
from hf_textclf.training.plan import make_plan
from hf_textclf.training.settings import Settings


@pytest.fixture(autouse=True)
def encoder(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "AUTO_ENCODERS", dict.fromkeys(sources.AUTO_ENCODERS, str(tiny_bert(tmp_path))))
    monkeypatch.setattr(recipe, "WORDS_TO_TEACH_WITH", 1500)


def rows_of(kind, seed):
    texts, labels = reviews(90, seed)
    if kind == "pairs":
        return from_lists([(text, texts[row - row % 2]) for row, text in enumerate(texts)], ["same", "other"] * 45)
    return from_lists(
        *{"single": (texts, labels), "multi": pairs(90, seed), "regression": reviews(90, seed, [0.5, 2.5, 4.5])}[kind]
    )


@pytest.mark.parametrize(("kind", "bound"), [("single", 0.7), ("multi", 0.7), ("regression", 1.3), ("pairs", 0.8)])
def test_unlabelled_texts_get_the_targets_of_rows_like_them(kind, bound):
    train, others = rows_of(kind, 0), rows_of(kind, 5)
    texts = texts_of(others.inputs)
    plan = make_plan(Splits(train), Settings(unlabelled=texts, augment=0))
    column = inputs_of(texts, train.inputs)
    targets = plan.teaching.source.fit(train, None, column).soft_targets(train, column)[len(train) :]
    decided = targets if kind == "regression" else targets >= 0.5 if kind == "multi" else targets.argmax(1)
    _, figure = main_figure(train.problem_type, decided, plan.labels.encode(others))
    student = TextClassifier(unlabelled=texts, augment=0, validation_fraction=0, epochs=4).fit(train).predictor_
    _, students = main_figure(train.problem_type, student.decide(texts), plan.labels.encode(others))
    # Predicting the mean has an RMSE of 1.63.
    assert max(figure, students) < bound if kind == "regression" else min(figure, students) > bound


def test_a_run_reads_each_text_once_and_fits_the_mean_path(monkeypatch):
    read, compute = [], SentenceVectors.compute
    monkeypatch.setattr(SentenceVectors, "compute", lambda self, new: read.extend(new) or compute(self, new))
    classifier = TextClassifier(epochs=2).fit(*reviews(45))
    assert len(read) == len(set(read)) > 100
    texts, labels = reviews(60, seed=1)
    paths, *_ = path_logits(classifier.model_, classifier.predictor_.encoder.encode_all(texts))
    assert np.mean(classifier.classes_[paths[:, :, 2].argmax(1)] == labels) > 0.7
    assert classifier.score(texts, labels) > 0.7


@pytest.mark.parametrize(
    ("pooling", "expected"),
    [
        ({}, lambda states: states.mean(0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda states: states[0]),
        ({"pooling_mode": "cls"}, lambda states: states[0]),
        ({"pooling_mode_lasttoken": True}, lambda states: states[-1]),
        ({"pooling_mode": "weightedmean"}, lambda states: np.average(states, 0, np.arange(len(states)) + 1)),
        ({"pooling_mode": ["max", "mean"]}, lambda states: np.append(states.max(0), states.mean(0))),
        ({"pooling_mode": "mean", "include_prompt": False}, lambda states: states[3:].mean(0)),
    ],
)
def test_an_encoder_is_read_with_its_own_pooling_and_prompt(tmp_path, pooling, expected):
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling" / "config.json").write_text(json.dumps(pooling))
    prompts = {"prompts": {"query": "we saw ", "document": "it "}, "default_prompt_name": "query"}
    (tmp_path / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    encoder = Encoder(str(tmp_path))
    states = encoder.model(**encoder.tokenizer("we saw the cider", return_tensors="pt")).last_hidden_state[0]
    vectors = SentenceVectors(encoder, "cpu").of(["the cider", "a very very crisp orchard today"])
    np.testing.assert_allclose(vectors[0, -1], expected(states.detach().numpy()), atol=0.06)  # perhaps in bfloat16


def test_a_text_takes_the_label_of_the_cluster_that_it_is_in():
    generator = np.random.default_rng(0)
    truth = np.arange(200) % 2
    vectors = np.eye(8)[truth] + 0.1 * generator.normal(size=(200, 8))
    guesses = np.eye(2)[truth ^ (generator.random(200) < 0.15)]
    assert (smoothed(guesses, vectors, 0.8, labels=2).argmax(1) == truth).mean() > 0.97
    assert (smoothed(guesses[:7], vectors[:7], 0.8, labels=2) == guesses[:7]).all()  # too few to have neighbours

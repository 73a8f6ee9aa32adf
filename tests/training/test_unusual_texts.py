"""A trained model is sure only of texts like those that it learnt from."""

import random
import string

import numpy as np
import pytest
from samples import FILLER, QUICK, reviews

from hf_textclf import Predictor, TextClassifier
from hf_textclf.evaluation.calibration import fit_weak_lead
from hf_textclf.training.batches import Examples
from hf_textclf.training.length_offsets import fit_length_offsets, joined_by_label


@pytest.fixture(scope="module")
def predictor(trained):
    return Predictor.from_pretrained(trained())


@pytest.mark.parametrize("alphabet", [string.ascii_lowercase, string.digits, string.punctuation, "ненавижу!"])
def test_noise_gets_no_confident_label(predictor, alphabet):
    draw = random.Random(0)
    noise = ["".join(draw.choices(alphabet, k=draw.randint(4, 9))) for _ in range(200)]
    assert predictor.predict_proba(noise).max() < 0.5
    assert np.median(predictor.predict_proba(reviews(60, seed=1)[0]).max(1)) > 0.7


def test_repeating_a_text_or_padding_it_does_not_raise_its_score(predictor):
    texts = reviews(60, seed=1)[0]
    plain = predictor.predict_proba(texts).max(1)
    for longer in ([f"{text} " * 50 for text in texts], [text + f" {FILLER[0]}" * 1000 for text in texts]):
        assert (predictor.predict_proba(longer).max(1) <= plain).all()


def test_an_emoji_is_evidence_and_punctuation_only_where_rows_have_nothing_else():
    texts, labels = reviews(60)
    words = TextClassifier(**QUICK).fit([f"{text} !😡" for text in texts], labels).predictor_
    assert words.score(["!", "ы!", "😡"]).readable.tolist() == [False, False, True]
    marks = [" ".join(random.Random(row).choices(["!?", "+-"][row % 2], k=8)) for row in range(100)]
    classifier = TextClassifier(**QUICK).fit(marks, ["ab"[row % 2] for row in range(100)])
    assert classifier.predict(["? !", "+ -"]).tolist() == ["a", "b"]


def test_a_continued_model_keeps_its_trust_and_gains_that_of_new_rows(trained, predictor):
    texts, labels = reviews(60, seed=2)
    texts = [f"{text.replace('cider', '')} wasp" for text in texts]
    model = TextClassifier(start_from=trained(), epochs=1, validation_fraction=0).fit(texts, labels).model_
    before, after = predictor.model.head.evidence.weight, model.head.evidence.weight
    assert (after >= before).all()
    assert after[new := predictor.tokenizer("wasp").input_ids].sum() > before[new].sum()


def test_few_of_a_models_own_rows_have_a_weak_lead():
    logits = np.random.default_rng(0).normal(size=(1000, 5))
    assert np.mean(logits.max(1) - logits.mean(1) < fit_weak_lead(logits)) == pytest.approx(0.03, abs=0.002)
    assert fit_weak_lead(logits[:20]) is None


def test_many_rows_of_a_label_keep_it_when_joined():
    """A row is plain if it has no cue. Some of its words are more common beside a cue, and a long text has them all."""
    draw, words = (
        random.Random(0),
        [first + second + "x" for first in "bcdfghklmnprst" for second in string.ascii_lowercase],
    )

    def row(label):
        leaning = draw.sample(words[:150], 3 if label == "cued" else draw.random() < 0.3)
        return " ".join(draw.sample(words[150:], 5) + leaning)

    labels = ["plain", "cued"] * 300
    options = QUICK | {"problem_type": "multi", "text_augmentation": False, "epochs": 10}
    classifier = TextClassifier(**options).fit(texts := list(map(row, labels)), [[label] for label in labels])
    long = {label: [" ".join(row(label) for _ in range(40)) for _ in range(20)] for label in ("plain", "cued")}

    def share_with_plain(label):
        return np.mean(["plain" in found for found in classifier.predict(long[label])])

    assert share_with_plain("plain") > 0.8 and share_with_plain("cued") < 0.2
    classifier.model_.config.length_offsets = None
    assert share_with_plain("plain") < 0.5
    classifier.model_.config.label_thresholds = [0.5, 0.5]
    examples = Examples(classifier.predictor_.encoder.encode_all(texts), np.eye(2)[[1, 0] * 300])
    joined = joined_by_label(examples, classifier.model_.config, seed=0)
    usual = fit_length_offsets(classifier.model_, joined)
    classifier.model_.config.label_thresholds = [0.8, 0.8]
    assert sum(fit_length_offsets(classifier.model_, joined)) > sum(usual)  # a higher threshold needs more lift

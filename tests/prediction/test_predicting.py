from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from samples import QUICK, reviews
from variants import every_family

from hf_textclf import TextClassifier, TextCNNConfig
from hf_textclf.prediction import predictor
from hf_textclf.prediction.predictions import Predictions

MANY = reviews(3000, seed=2)[0]


@pytest.fixture
def two_threads():
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(1)


@every_family
def test_33_rows_give_33_results_in_order(family, trained):
    classifier, (texts, labels) = TextClassifier.from_pretrained(trained(family)), reviews(33, seed=1)
    assert classifier.predict(texts).tolist() == labels
    singly = np.concatenate([classifier.predict_proba([text]) for text in texts])
    np.testing.assert_allclose(classifier.predict_proba(texts), singly, atol=1e-5)
    assert classifier.predict_proba([]).shape == (0, 3)


def test_predict_is_safe_from_several_threads(trained, two_threads, monkeypatch):
    classifier = TextClassifier.from_pretrained(trained(), exact=True)
    monkeypatch.setattr(classifier.model_.model, "tokens_per_batch", 2000)
    jobs = [[f"{text} new{job}x{row}" for row, text in enumerate(MANY)] for job in range(6)]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(classifier.predict_proba, jobs))
    expected = classifier.model_(**classifier.tokenizer_(jobs[0], padding=True, return_tensors="pt")).logits.softmax(1)
    for result in results:
        np.testing.assert_allclose(result, expected.detach(), atol=1e-5)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(torch.get_num_threads).result() == torch.get_num_threads() == 2


@every_family
def test_reduced_precision_stays_close_and_needs_the_hardware(family, trained, monkeypatch):
    monkeypatch.setattr(predictor, "MIN_TOKENS_TO_REDUCE", 1000)
    exact = TextClassifier.from_pretrained(trained(family), exact=True).predict_proba(MANY[:300])
    for capable in (False, True):
        monkeypatch.setattr(predictor, "is_fast", lambda dtype, capable=capable: capable)
        difference = np.abs(TextClassifier.from_pretrained(trained(family)).predict_proba(MANY[:300]) - exact).max()
        assert 0 < difference <= 0.01 if capable else difference == 0


@every_family
def test_a_deep_model_stays_in_float32(family, monkeypatch):
    monkeypatch.setattr(predictor, "MIN_TOKENS_TO_REDUCE", 1000)
    monkeypatch.setattr(predictor, "is_fast", lambda dtype: True)
    classifier = TextClassifier(family, **QUICK | {"num_hidden_layers": 3, "max_steps": 2}).fit(*reviews())
    usual = classifier.predict_proba(MANY[:300])
    classifier.predictor_.exact = True
    np.testing.assert_array_equal(usual, classifier.predict_proba(MANY[:300]))


def predictions(logits, **fields):
    config = TextCNNConfig(id2label={0: "a", 1: "b", 2: "c"}, **fields)
    return Predictions(np.array(logits, np.float32), np.ones(len(logits), bool), config)


def test_single_label_rows():
    rows = predictions(np.log([[0.1, 0.7, 0.2], [0.4, 0.25, 0.35]])).table(top_k=2, min_score=0.5).to_pylist()
    assert [(row["label"], row["labels"]) for row in rows] == [("b", ["b"]), (None, [])]
    assert [row["score"] for row in rows] == pytest.approx([0.7, 0.4])


def test_multi_label_rows_use_each_labels_threshold():
    found = predictions(
        [[-1, 2, 1], [-5, -5, -5]], problem_type="multi_label_classification", label_thresholds=[0.2, 0.5, 0.9]
    )
    assert found.table()["labels"].to_pylist() == [["b", "a"], []]
    assert found.table(top_k=2)["labels"].to_pylist() == [["b", "c"], ["a", "b"]]
    assert found.table(min_score=0.5)["labels"].to_pylist() == [["b"], []]

import numpy as np
import pytest
import torch
from samples import QUICK, pairs, reviews
from torch.testing import assert_close

from hf_textclf import TextClassifier

STILL = {"epochs": 1, "learning_rate": 0, "embedding_learning_rate": 0, "calibrate": False}


def test_going_on_from_a_model(trained):
    old = TextClassifier.from_pretrained(trained())
    still = {"start_from": trained(), "epochs": 1, "learning_rate": 0, "calibrate": False}
    texts, labels = reviews()
    two_classes = zip(*(row for row in zip(texts, labels, strict=True) if row[1] != "apple"), strict=True)
    same = TextClassifier(**still).fit(*map(list, two_classes))
    assert same.classes_.tolist() == old.classes_.tolist()
    assert same.model_.config.path_weights == [0.65, 0.35]  # the usual blend, not the old model's

    renamed = TextClassifier(**still).fit(*reviews(names=["horse", "apple", "mango"]))
    assert renamed.classes_.tolist() == ["apple", "horse", "mango"]
    assert_close(renamed.model_.head.linear.weight[[0, 2]], old.model_.head.linear.weight[[0, 1]])
    assert not torch.equal(renamed.model_.head.linear.weight[1], old.model_.head.linear.weight[2])


def test_labels_match_in_any_letter_case(trained):
    old = TextClassifier.from_pretrained(trained())
    new = TextClassifier(start_from=trained(), **STILL).fit(*reviews(names=["Zebra", "APPLE", "Mango"]))
    assert new.classes_.tolist() == old.classes_.tolist()
    assert_close(new.model_.head.linear.weight, old.model_.head.linear.weight)


@pytest.mark.parametrize(
    ("kind", "first", "second"),
    [("regression", reviews(names=[1, 3, 5]), reviews(names=[1, 3, 5])), ("multi", pairs(150, 0), reviews())],
)
def test_the_problem_type_carries_over(kind, first, second, tmp_path):
    old = TextClassifier(**QUICK, problem_type=kind).fit(*first)
    old.save_pretrained(tmp_path)
    new = TextClassifier(start_from=tmp_path, **STILL).fit(*second, validation=second)
    assert new.predictor_.labels == old.predictor_.labels
    assert_close(new.model_.head.linear.weight, old.model_.head.linear.weight)


def test_channels_and_the_ngram_path_can_change(trained, tmp_path):
    def go_on(source, **settings):
        return TextClassifier(start_from=source, **STILL, **settings).fit(*reviews())

    texts = reviews(10, seed=2)[0]
    plain = go_on(trained(), ngrams=False)
    assert plain.model_.head.ngrams is None
    doubled = go_on(trained(), ngrams=False, embedding_mode="multichannel")
    doubled.save_pretrained(tmp_path)
    for changed in (doubled, go_on(tmp_path, embedding_mode="static")):
        np.testing.assert_allclose(changed.predict_proba(texts), plain.predict_proba(texts), atol=1e-5)


def test_text_in_another_language_gets_a_warning(trained, caplog):
    TextClassifier(start_from=trained(), **STILL).fit([f"очень хорошо {row}" for row in range(20)], ["a", "b"] * 10)
    assert "does not know 100% of the tokens in the training rows" in caplog.text

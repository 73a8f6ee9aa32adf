import pickle
import random

import numpy as np
import pandas as pd
import pytest
import torch
from datasets import Dataset
from samples import CUES, QUICK, pairs, reviews
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.utils import estimator_checks
from torch.testing import assert_close
from variants import every_family, every_variant

from hf_textclf import TextClassifier, UserError

HELD_OUT = reviews(30, seed=1)


def fitted(*data, **settings):
    return TextClassifier(**QUICK | settings).fit(*data or reviews())


@every_variant
def test_ten_rows_train_with_a_batch_of_128(family, options):
    texts, labels = reviews(10)
    classifier = fitted(texts, labels, model=family, batch_size=128, epochs=3, validation_fraction=0, **options)
    losses = [epoch["loss"] for epoch in classifier.summary_.history]
    assert len(losses) == 3
    assert losses[-1] < losses[0]


@every_family
def test_the_same_seed_gives_the_same_model(family):
    first, again, other = (fitted(*reviews(30), model=family, epochs=1, seed=seed).model_ for seed in (1, 1, 2))
    assert_close(first.state_dict(), again.state_dict(), atol=0, rtol=0)
    assert not torch.equal(first.head.linear.weight, other.head.linear.weight)


@pytest.mark.parametrize(
    "names", [list(CUES), ["2", "10", "1"], [2, 10, 1], [True, False, False], ["1.0", "2.10", "2.1"], [3.0, -1.0, 10.0]]
)
def test_probability_columns_follow_the_classes(names, tmp_path):
    fitted(*reviews(names=names)).save_pretrained(tmp_path)
    classifier, (texts, labels) = TextClassifier.from_pretrained(tmp_path), reviews(30, seed=1, names=names)
    assert classifier.classes_.tolist() == sorted(set(names))
    assert classifier.classes_[classifier.predict_proba(texts).argmax(1)].tolist() == labels
    assert [type(label) for label in classifier.predict(texts).tolist()] == [type(label) for label in labels]


@pytest.mark.parametrize("column", [np.array, pd.Series, lambda values: Dataset.from_dict({"c": values})["c"]])
def test_any_kind_of_column(column):
    assert fitted(*map(column, reviews())).score(*map(column, HELD_OUT)) == 1


def test_a_table_and_given_validation_rows():
    table = pd.DataFrame(zip(*reviews(), strict=True), columns=["review", "class"])
    classifier = TextClassifier(**QUICK).fit(table, validation=HELD_OUT)
    assert classifier.summary_.rows == {"train": 150, "validation": 30}


def test_multi_label_from_lists_or_a_matrix():
    (texts, labels), (new_texts, new_labels) = pairs(300, 0), pairs(30, 5)
    classifier = fitted(texts, labels)
    assert len(classifier.model_.config.label_thresholds) == 3
    assert classifier.score(new_texts, new_labels) > 0.9
    assert classifier.predict([""]) == [[]]
    matrix, new_matrix = (
        np.array([[name in row for name in CUES] for row in rows], int) for rows in (labels, new_labels)
    )
    assert (fitted(texts, matrix).predict(new_texts) == new_matrix).mean() > 0.95


def test_many_rare_labels_are_learnt():
    generator = random.Random(0)
    labels = [[f"tag{tag}" for tag in generator.sample(range(150), 2)] for _ in range(1100)]
    texts = [f"about {' and '.join(row)}" for row in labels]
    classifier = fitted(texts[:1000], labels[:1000], embedding_dim=64, ngram_buckets=2**14, epochs=10)
    assert classifier.score(texts[1000:], labels[1000:]) > 0.8


def test_regression_at_any_scale():
    values = [1000.5, 3000.25, 2000.0]
    classifier = fitted(*reviews(names=values), epochs=10)
    assert classifier.score(*reviews(30, seed=1, names=values)) > 0.8
    assert classifier.predict([""])[0] == pytest.approx(2000, abs=30)
    assert is_regressor(classifier) and not is_classifier(classifier)
    assert not hasattr(classifier, "classes_") and not hasattr(classifier, "predict_proba")
    assert is_regressor(TextClassifier(problem_type="regression"))


def test_a_rare_class_is_still_predicted():
    texts, labels = reviews(900)
    rows = [row for row, label in enumerate(labels) if label != "mango" or row < 24]
    assert fitted([texts[row] for row in rows], [labels[row] for row in rows]).score(*HELD_OUT) == 1


@pytest.mark.parametrize("limit", [None, 50])
def test_a_long_text_is_read_whole_unless_there_is_a_limit(limit):
    texts, labels = reviews(60)
    classifier = fitted([*texts, "the " * 60], [*labels, "apple"], validation_fraction=0, max_tokens=limit)
    assert classifier.summary_.rows_cut == bool(limit)
    scores = classifier.predictor_.score(["the " * 5000 + cue for cue in ("lassi chutney", "crisp cider")])
    assert (abs(scores.logits[0] - scores.logits[1]).max() > 0.01) == (not limit)


def test_class_label_columns_and_integer_tables_keep_their_types():
    rows = Dataset.from_dict(dict(zip(["text", "label"], reviews(), strict=True))).class_encode_column("label")
    assert fitted(rows["text"], rows["label"]).score(rows["text"], rows["label"]) == 1
    table = rows.to_pandas()
    assert fitted(table).predict(table["text"]).tolist() == table["label"].tolist()


def test_a_table_of_ticks_names_the_labels():
    texts, labels = pairs(300, 0)
    ticks = pd.DataFrame({name: [int(name in row) for row in labels] for name in CUES})
    classifier = fitted(texts, ticks)
    assert classifier.classes_.tolist() == list(CUES)
    assert (classifier.predict(texts) == ticks).to_numpy().mean() > 0.95


@pytest.mark.parametrize("name", ["loss.py", "config.json"])
def test_saving_never_replaces_the_users_own_files(name, trained, tmp_path):
    classifier = TextClassifier.from_pretrained(trained())
    for _ in ("new", "over a model"):
        classifier.save_pretrained(tmp_path / "model")
    (tmp_path / name).write_text("{}")
    with pytest.raises(UserError, match=name):
        classifier.save_pretrained(tmp_path)
    assert (tmp_path / name).read_text() == "{}"


def test_scikit_learn_tools():
    texts, labels = reviews(90, names=["b", "C", "10"])
    classifier = TextClassifier(**QUICK, num_filters=16)
    assert clone(classifier).get_params() == classifier.get_params()
    assert cross_val_score(classifier, texts, labels, cv=2).min() > 0.8
    probabilities = cross_val_predict(classifier, texts, labels, cv=2, method="predict_proba")
    assert (np.unique(labels)[probabilities.argmax(1)] == labels).mean() > 0.8
    grid = {"learning_rate": np.array([0, 5e-3]), "ngram_buckets": [0]}
    search = GridSearchCV(classifier, grid, cv=2, scoring="neg_log_loss").fit(texts, labels)
    assert search.best_params_["learning_rate"] == 5e-3
    copy = pickle.loads(pickle.dumps(search.best_estimator_))
    np.testing.assert_array_equal(copy.predict_proba(texts), search.predict_proba(texts))
    with pytest.raises(NotFittedError):
        classifier.predict(texts)
    with pytest.raises(UserError, match="Did you mean 'num_filters'"):
        classifier.set_params(num_filter=3)


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_estimator_cloneable,
        estimator_checks.check_estimator_repr,
        estimator_checks.check_estimator_tags_renamed,
        estimator_checks.check_get_params_invariance,
        estimator_checks.check_mixin_order,
        estimator_checks.check_no_attributes_set_in_init,
        estimator_checks.check_parameters_default_constructible,
        estimator_checks.check_set_params,
        estimator_checks.check_valid_tag_types,
    ],
    ids=lambda check: check.__name__,
)
@pytest.mark.parametrize("kind", [None, "regression"])
def test_scikit_learns_checks_that_need_no_numeric_input(check, kind):
    check("TextClassifier", TextClassifier(problem_type=kind))


def test_fitting_changes_no_setting_and_every_setting_is_an_attribute():
    classifier = TextClassifier(**QUICK)
    before = classifier.get_params()
    assert classifier.fit(*reviews(30)) is classifier
    assert before == classifier.get_params() == {name: getattr(classifier, name) for name in before}


def test_score_reads_labels_as_fit_does():
    texts, labels = reviews()
    gaps = pd.Series([pd.NA, *labels[1:]], dtype="string")
    classifier = fitted(pd.Series([*texts[:-1], pd.NA], dtype="string"), gaps)
    texts, labels = HELD_OUT
    assert classifier.score(texts, np.array(labels)[:, None]) == 1
    assert classifier.score(texts, [f" {label.upper()}" for label in labels]) == 1
    assert classifier.score(texts, [pd.NA, *labels[1:]]) == 1
    assert classifier.score(texts[:2], ["kiwi", labels[1]], sample_weight=[3, 1]) == 0.25


def test_scorers_take_a_matrix_of_two_labels():
    texts, labels = pairs(200, 0)
    matrix = np.array([[name in row for name in ("zebra", "apple")] for row in labels], int)
    classifier = pickle.loads(pickle.dumps(fitted(texts, matrix)))
    assert classifier.classes_.tolist() == [0, 1]
    for name in ("roc_auc", "average_precision", "f1_macro"):
        assert get_scorer(name)(classifier, texts, matrix) > 0.9
    assert classifier.score(texts, matrix) == (classifier.predict(texts) == matrix).all(1).mean()
    assert get_scorer("roc_auc")(classifier.fit(texts, matrix[:, 0]), texts, matrix[:, 0]) > 0.9

"""The scores that a run prints and publishes never flatter."""

import json
import random

import numpy as np
import pytest
from samples import QUICK, pairs, reviews, write_csv

from hf_textclf import TextClassifier, TextCNNConfig
from hf_textclf.evaluation.calibration import HeldOutLogits, cross_fitted_predictions
from hf_textclf.evaluation.metrics import main_figures
from hf_textclf.storage.summary import score_origin

FLAGS = ["--embeddings", "random", "--embedding-dim", 16, "--epochs", 12, "--ngram-buckets", 4096]
UNSPLIT = QUICK | {"validation_fraction": None}


def noise(rows, seed):
    """Rows that can be learnt by heart, and in no other way."""
    generator = random.Random(seed)
    words = [first + second for first in "bcdfghk" for second in "aeiou"]
    return [" ".join(generator.sample(words, 8)) for _ in range(rows)], generator.choices(["yes", "no"], k=rows)


def test_rows_that_were_trained_on_neither_score_nor_calibrate(command, tmp_path):
    train, new = noise(100, 0), noise(60, 1)
    data, unseen = write_csv(tmp_path / "train.csv", *train), write_csv(tmp_path / "new.csv", *new)
    mixed = write_csv(tmp_path / "mixed.csv", [text.upper() for text in train[0]] + new[0], train[1] + new[1])
    summaries = {}
    for name, rows in (("unseen", unseen), ("mixed", mixed)):
        printed = command("train", data, *FLAGS, "--validation", rows, "--test", rows, "--output", tmp_path / name).out
        summaries[name] = json.loads((tmp_path / name / "training_summary.json").read_bytes())
    assert "left out: 100 rows whose text was trained on" in printed
    assert (tmp_path / "mixed" / "config.json").read_bytes() == (tmp_path / "unseen" / "config.json").read_bytes()
    assert summaries["mixed"]["metrics"] == summaries["unseen"]["metrics"]
    facts, accuracy = summaries["mixed"]["scores"]["test"], summaries["mixed"]["metrics"]["test"]["accuracy"]
    assert (facts["rows"], facts["seen_rows"]) == (60, 100)
    assert facts["whole"]["accuracy"] > accuracy + 0.1

    figures = json.loads(command("evaluate", tmp_path / "mixed", mixed, "--json").out)
    assert (figures["rows"], figures["seen_rows"], figures["unseen"]["accuracy"]) == (160, 100, accuracy)


def test_small_data_is_cross_validated_and_then_fitted_whole():
    summary = TextClassifier(**UNSPLIT | {"epochs": 10}).fit(*noise(40, 0)).summary_
    facts = summary.scores["validation"]
    assert (summary.rows, facts["method"]) == ({"train": 40, "validation": 40}, "cross-validation")
    low, high = facts["intervals"]["accuracy"]
    assert low < 0.5 < high


@pytest.mark.parametrize("data", [reviews, pairs])
def test_validation_rows_beyond_those_that_calibrate_are_scored_too(data, monkeypatch):
    monkeypatch.setattr("hf_textclf.evaluation.calibration._MOST_LOGITS", 1)
    monkeypatch.setattr("hf_textclf.training.score._ENOUGH_ROWS_TO_CALIBRATE", 25)
    monkeypatch.setattr("hf_textclf.training.trainer.MAX_LOGITS_AT_ONCE", 50)
    summary = TextClassifier(**QUICK | {"validation_fraction": 0.3}).fit(*data(200, 0)).summary_
    assert summary.scores["validation"]["rows"] == summary.rows["validation"] > 50
    assert min(summary.metrics["validation"]["macro_f1"], summary.history[-1]["eval_macro_f1"]) > 0.8


def test_two_rows_still_train():
    classifier = TextClassifier(**UNSPLIT | {"epochs": 1}).fit(["good day", "bad day"], ["yes", "no"])
    assert classifier.summary_.rows["train"] == 2
    assert classifier.classes_.tolist() == ["no", "yes"]


def test_rows_that_the_starting_model_trained_on_are_not_scored(tmp_path):
    old, new = reviews(60), reviews(15, seed=7)
    TextClassifier(**QUICK | {"validation_fraction": 0, "epochs": 1}).fit(*old).save_pretrained(tmp_path)
    summary = TextClassifier(start_from=tmp_path, epochs=1).fit(old[0] + new[0], old[1] + new[1]).summary_
    assert summary.rows == {"train": 75, "validation": 15}


def test_a_row_is_never_scored_by_thresholds_that_it_helped_to_fit():
    generator = np.random.default_rng(0)
    logits, truth = generator.normal(size=(100, 60)).astype(np.float32), generator.random((100, 60)) < 0.1
    logits += truth - 2
    held_out = HeldOutLogits(logits[:, :, None], logits, np.ones(100, bool), truth.astype(np.float32))
    config = TextCNNConfig(num_labels=60, problem_type="multi_label_classification")
    rows, parts = cross_fitted_predictions(config, held_out)
    changed = held_out._replace(
        targets=np.where(np.isin(range(100), rows[:20])[:, None], 1, held_out.targets).astype(np.float32)
    )
    assert np.array_equal(cross_fitted_predictions(config, changed)[1][0].decisions, parts[0].decisions)

    fair = main_figures("multi", np.concatenate([part.decisions for part in parts]), truth[rows])
    held_out.calibrate(config)
    assert fair["macro_f1"] < main_figures("multi", held_out.predictions(config).decisions, truth)["macro_f1"]


@pytest.mark.parametrize("fraction", [None, 0.3])
def test_near_copies_of_random_labels_score_no_better_than_chance(fraction):
    texts, labels = noise(60, 0)
    copies = [f"{text} ticket {48_213 + 977 * copy * row}" for row, text in enumerate(texts, 1) for copy in range(6)]
    settings = QUICK | {"validation_fraction": fraction, "epochs": 3}
    classifier = TextClassifier(**settings).fit(copies, np.repeat(labels, 6))
    assert classifier.summary_.metrics["validation"]["accuracy"] < 0.75


def test_rows_of_a_group_do_not_vouch_for_each_other():
    texts, labels = noise(180, 0)
    texts, labels = (
        [f"{text} from{'abcdefghij'[row // 18]}" for row, text in enumerate(texts)],
        np.repeat(["y", "n"] * 5, 18),
    )
    scores = [
        TextClassifier(**UNSPLIT).fit(texts, labels, groups=groups).summary_.metrics["validation"]["accuracy"]
        for groups in (None, np.arange(180) // 18)
    ]
    assert scores[0] > 0.8 > 0.7 > scores[1]


@pytest.mark.parametrize("weights", [{"class_weight": {"yes": 20}}, {"sample_weight": [20, 1] * 40}])
def test_weights_settle_texts_that_have_both_labels(weights):
    texts = [text for text in noise(40, 0)[0] for _ in range(2)]
    classifier = TextClassifier(**QUICK).fit(texts, ["yes", "no"] * 40, **weights)
    assert classifier.predict_proba(texts)[:, 1].mean() > 0.7


def test_a_score_says_so_if_the_starting_model_does_not_remember_its_rows(trained, tmp_path):
    old = TextClassifier.from_pretrained(trained())
    old.summary_ = old.summary_.shareable()
    old.save_pretrained(tmp_path)
    facts = TextClassifier(start_from=tmp_path, epochs=1).fit(*reviews()).summary_.scores["validation"]
    assert (facts["rows"], score_origin(facts)) == (15, "held-out, though the starting model may have trained on them")

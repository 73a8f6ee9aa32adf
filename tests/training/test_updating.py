import json

import numpy as np
import pytest
from samples import QUICK, pairs, reviews, write_csv

from hf_textclf import TextClassifier
from hf_textclf.data.labelled import from_lists
from hf_textclf.data.loading import Splits
from hf_textclf.training.plan import make_plan
from hf_textclf.training.settings import Settings

UNSCORED = {"validation_fraction": 0}
HORSES = [f"{text} saw saw saw" for text in ("we", "it was", "the very", "a today", "and then", "we a", "the it")]


def apples(rows=12):
    """Rows of one old label, which alone would make a model give that label to every text."""
    return reviews(3 * rows, seed=5)[0][1::3], ["apple"] * rows


def plan_for(folder, texts, labels, validation=None, **settings):
    return make_plan(Splits(from_lists(texts, labels), validation), Settings.of({"from": folder} | settings))


@pytest.mark.parametrize("family", ["cnn", "cascade"])
def test_a_model_learns_a_new_label_and_keeps_the_old_ones(family, trained):
    old, (texts, labels) = TextClassifier.from_pretrained(trained(family)), apples()
    new = TextClassifier(start_from=trained(family), **UNSCORED).fit(texts + HORSES, labels + ["horse"] * len(HORSES))
    assert new.score(*reviews(90, seed=3)) >= old.score(*reviews(90, seed=3)) - 0.05
    assert set(new.predict(HORSES)) == {"horse"}
    for name in ("weak_lead", "embedding_dropout", "label_smoothing", "defer", "margin_quantiles"):
        assert getattr(new.model_.config, name, None) == getattr(old.model_.config, name, None)
    assert sum(new.model_.config.path_weights) == pytest.approx(sum(old.model_.config.path_weights))


def test_cross_validating_a_cascade_leaves_its_margins_alone(trained):
    old = TextClassifier.from_pretrained(trained("cascade"))
    new = TextClassifier(start_from=trained("cascade"), max_steps=2, text_augmentation=True).fit(*apples(3))
    assert new.summary_.scores["validation"]["starting_model"]["accuracy"] == old.score(*apples(3))
    assert new.model_.config.margin_quantiles == old.model_.config.margin_quantiles


def test_without_rehearsal_it_forgets(trained):
    new = TextClassifier(start_from=trained(), rehearse=False, **UNSCORED).fit(HORSES, ["horse"] * len(HORSES))
    assert new.classes_.tolist() == ["apple", "mango", "zebra", "horse"]
    assert new.score(*reviews(90, seed=3)) < 0.9


def test_thresholds_and_length_offsets_are_kept_and_extended(tmp_path):
    old = TextClassifier(**QUICK | {"epochs": 15}).fit(*pairs(150, 0))
    old.save_pretrained(tmp_path)
    texts, labels = apples()
    new = TextClassifier(start_from=tmp_path, epochs=1, **UNSCORED).fit(
        texts + HORSES, labels + ["horse"] * len(HORSES)
    )
    for name in ("label_thresholds", "length_offsets"):
        *kept, added = getattr(new.model_.config, name)
        assert kept == getattr(old.model_.config, name)
        assert added == np.median(kept)
    others = pairs(60, 3)[0]
    assert np.abs(new.predict_proba(others)[:, :3] - old.predict_proba(others)).mean() < 0.1


@pytest.mark.parametrize("paired", [False, True])
def test_a_regression_keeps_its_values(paired, tmp_path):
    def rows(*arguments, **options):
        texts, values = reviews(*arguments, **options)
        return [(text, "we saw") for text in texts] if paired else texts, values

    old = TextClassifier(**QUICK | {"epochs": 10}).fit(*rows(names=[1.5, 3.5, 5.5]))
    old.save_pretrained(tmp_path)
    new = TextClassifier(start_from=tmp_path, epochs=1, **UNSCORED).fit(rows(30, seed=5)[0][2::3], [5.5] * 10)
    others = rows(60, seed=3)[0]
    assert np.abs(new.predict(others) - old.predict(others)).mean() < 0.4


def test_it_rehearses_only_what_the_data_lacks(trained):
    assert plan_for(trained(), *apples()).rehearsal.absent_rows > 100
    assert plan_for(trained(), *apples(400)).rehearsal  # many rows, but of one label
    assert not plan_for(trained(), *reviews(160)).rehearsal  # its own rows and some more
    assert not plan_for(trained(), *reviews(400, seed=1)).rehearsal
    assert not plan_for(trained(), *reviews(30, seed=1, names="xyz")).rehearsal


def test_only_many_given_validation_rows_calibrate_an_update(trained):
    for rows, is_kept in ((60, True), (450, False)):
        plan = plan_for(trained(), *apples(), from_lists(*reviews(rows, seed=8)))
        assert plan.rehearsal.keeps_calibration == is_kept


def test_no_fold_rehearses_texts_made_from_its_held_out_rows(trained):
    plan = plan_for(trained(), *reviews(30, seed=5))
    fold, train = plan.rows.folds[0], plan.rows.train
    used = plan.rehearsal.template_keys[plan.rehearsal.made_from(train.select(fold.train))]
    assert set(used) == set(train.text_keys) - set(train.text_keys[fold.held_out])


def test_a_few_rows_do_not_make_it_trust_other_tokens(trained):
    old = TextClassifier.from_pretrained(trained())
    new = TextClassifier(start_from=trained(), epochs=1, **UNSCORED).fit(["cider", "lassi"], ["apple", "mango"])
    changed = (new.model_.head.evidence.weight != old.model_.head.evidence.weight).nonzero()[:, 0]
    assert set(changed.tolist()) <= set(old.tokenizer_("cider lassi").input_ids)


def test_a_misspelt_old_label_gets_a_warning(trained, caplog):
    plan_for(trained(), ["some cider", "a lassi"], ["apple", "mnago"])
    assert "'mnago' for 'mango'" in caplog.text


def test_the_starting_model_is_scored_on_the_same_rows(trained, command, tmp_path):
    old, new = write_csv(tmp_path / "old.csv", *apples()), write_csv(tmp_path / "new.csv", HORSES, ["horse"] * 7)
    texts, labels = reviews(18, seed=9)
    test = write_csv(tmp_path / "test.csv", [*texts, "very saw saw saw"], [*labels, "horse"])
    arguments = ["--from", trained(), "--test", test, "--epochs", 1, "--validation-fraction", 0]
    printed = command("train", old, new, *arguments, "--output", tmp_path / "out")
    expected = TextClassifier.from_pretrained(trained()).score(texts, labels) * 18 / 19
    saved = (tmp_path / "out" / "training_summary.json").read_text("utf-8")
    assert json.loads(saved)["scores"]["test"]["starting_model"]["accuracy"] == pytest.approx(expected)
    assert f"the starting model has accuracy {expected:.4f} on these rows, and lacks a label for 1 " in printed.out
    assert "corrects 0 earlier rows" in printed.err

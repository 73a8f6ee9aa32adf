"""What a run decides, and why. None of these tests trains."""

import numpy as np
import pandas as pd
import pytest
from samples import CUES, QUICK, distinct_texts, reviews, tiny_bert

from hf_textclf import UserError
from hf_textclf.data.labelled import from_lists
from hf_textclf.data.loading import Splits, load_splits
from hf_textclf.embeddings import sources
from hf_textclf.training import recipe
from hf_textclf.training.plan import make_plan
from hf_textclf.training.planning.teaching import TeacherKind
from hf_textclf.training.settings import Settings

RANDOM = {"embeddings": "random", "embedding_dim": 8}


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return str(tiny_bert(tmp_path_factory.mktemp("bert"), layers=4))


@pytest.fixture(autouse=True)
def _tiny_default_encoder(encoder, monkeypatch):
    monkeypatch.setattr(sources, "AUTO_ENCODERS", dict.fromkeys(sources.AUTO_ENCODERS, encoder))
    monkeypatch.setattr(recipe, "WORDS_TO_TEACH_WITH", 1500)


def rows(count, seed=0):
    return from_lists(distinct_texts(count, seed), [list(CUES)[row % 3] for row in range(count)])


def plan(train, validation=None, test=None, **settings):
    return make_plan(Splits(train, validation, test), Settings.of(settings))


@pytest.mark.parametrize(
    ("count", "settings", "trained_on", "validation", "folds"),
    [
        (150, {}, 150, 0, 5),
        (3000, {}, 3000, 0, 2),
        (4000, {}, 3600, 400, 0),
        (150, {"validation_fraction": 0.2}, 120, 30, 0),
        (150, {"validation_fraction": 0}, 150, 0, 0),
        (150, {"metric_for_best_model": "accuracy"}, 135, 15, 0),
    ],
)
def test_the_rows_that_score_a_model(count, settings, trained_on, validation, folds):
    chosen = plan(rows(count), **RANDOM, **settings).rows
    assert (len(chosen.train), len(chosen.validation or ()), len(chosen.folds)) == (trained_on, validation, folds)


def test_given_validation_rows_are_used_unless_they_are_all_trained_on():
    assert len(plan(rows(60), rows(21, seed=1), **RANDOM).rows.validation) == 21
    same = plan(rows(60), rows(21), **RANDOM).rows
    assert (same.validation, len(same.folds), len(same.whole.validation)) == (None, 5, 21)


def test_near_copies_and_groups_share_a_fold():
    texts = [
        f"{text} ticket {np.random.default_rng(copy).integers(10**6)}"
        for text in distinct_texts(30)
        for copy in range(4)
    ]
    copies = from_lists(texts, [list(CUES)[row // 4 % 3] for row in range(120)])
    grouped = from_lists(distinct_texts(120), copies.labels, groups=np.arange(120) // 4)
    for data in (copies, grouped):
        folds = plan(data, **RANDOM).rows.folds
        assert len(folds) == 5
        assert not any({*fold.train // 4} & {*fold.held_out // 4} for fold in folds)


def test_a_time_column_holds_out_the_newest_rows():
    days = pd.date_range("2024-01-01", periods=150)[np.random.default_rng(0).permutation(150)]
    frame = pd.DataFrame({"text": distinct_texts(150), "label": list(CUES) * 50, "day": days})
    settings = Settings.of(RANDOM | {"time_column": "day"})
    chosen = make_plan(load_splits(frame, settings.reading), settings).rows
    assert sorted(days[chosen.validation.positions]) == sorted(days)[-15:]
    assert chosen.newest_held_out and not chosen.folds


def test_the_encoder_teaches_few_rows_or_unlabelled_text_and_nothing_else(monkeypatch):
    data = from_lists(*reviews(30))
    assert len(plan(data).teaching.transfer_set.copies) > 100
    for settings in ({"augment": 0}, RANDOM, {"model": "attention"}):
        assert plan(data, **settings).teaching is None
    monkeypatch.setattr(recipe, "MOST_ROWS_TO_TEACH", 20)
    assert plan(data).teaching is None
    assert plan(data, unlabelled=["crisp cider"]).teaching.transfer_set.inputs.to_pylist() == ["crisp cider"]
    with pytest.raises(UserError, match="Nothing would use --unlabelled"):
        plan(data, unlabelled=["crisp cider"], **RANDOM)


def test_a_plain_encoder_is_fine_tuned_only_with_enough_rows_and_rows_to_check_it_on(encoder):
    def teaching(count, **settings):
        return plan(rows(count), teacher=encoder, augment=1, **RANDOM, **settings)

    few = teaching(150)
    assert (few.teaching.kind, len(few.rows.train), len(few.rows.folds)) == (TeacherKind.FROZEN, 150, 5)
    assert teaching(1200).teaching.kind is TeacherKind.FINE_TUNED
    assert teaching(1200, validation_fraction=0).teaching.kind is TeacherKind.FROZEN


def test_a_classifier_teaches_with_rows_held_out_and_never_their_texts(trained):
    validation = from_lists(["The  STRIPES", "a we"], ["zebra", "apple"])
    unlabelled = ["the stripes", "A WE", *distinct_texts(9, seed=1), "a new text"]
    data = from_lists(["the stripes a we", "the orchard", "the tropical"], list(CUES))
    chosen = plan(data, validation, rows(9, seed=1), teacher=trained(), unlabelled=unlabelled, augment=60, **RANDOM)
    texts = chosen.teaching.transfer_set
    assert (texts.unlabelled.to_pylist(), chosen.teaching.kind) == (["a new text"], TeacherKind.CLASSIFIER)
    assert "stripes a" in texts.copies
    assert not {"the stripes", "a we"} & {*texts.copies}
    held_out = from_lists(["The stripes a we"], ["zebra"]).text_keys
    assert "the stripes a we" in {*texts.copies.values()} - {*texts.without(held_out).copies.values()}
    assert plan(rows(150), teacher=trained(), **RANDOM).rows.validation


@pytest.mark.parametrize(
    ("count", "settings", "epochs", "reason"),
    [(2000, {}, 12, "usual"), (320, {}, 15, "300 steps"), (2000, {"epochs": 3}, 3, "as given")],
)
def test_the_epochs(count, settings, epochs, reason):
    schedule = plan(rows(count), **RANDOM, **settings).schedule
    assert (schedule.epochs, reason in schedule.describe()) == (epochs, True)


def test_much_text_gets_fewer_epochs(monkeypatch):
    tokens = plan(rows(2000), **RANDOM).model.tokens
    monkeypatch.setitem(recipe.PACES, "textclf_cnn", recipe.Pace(1e-3, 12, 2 * tokens))
    assert plan(rows(2000), **RANDOM).schedule.describe().startswith("2 epochs (cut to save time")


def test_attention_says_whether_it_has_pretrained_layers(monkeypatch):
    assert "first 4 layers" in plan(rows(30), model="attention").describe()
    monkeypatch.setattr(recipe, "MAX_BYTES_FOR_PRETRAINED_LAYERS", 100)
    chosen = plan(rows(30), model="attention")
    assert not chosen.model.config.layers_pretrained
    assert "no pretrained layers, as they are slow on over" in chosen.describe()


def test_the_same_arguments_give_the_same_plan():
    first, second = (plan(from_lists(*reviews(30))) for _ in range(2))
    assert (first.describe(), first.fingerprint) == (second.describe(), second.fingerprint)
    assert first.teaching.transfer_set.copies == second.teaching.transfer_set.copies
    assert first.model.config == second.model.config


@pytest.mark.parametrize("setting", ["teacher", "start_from", "embeddings"])
def test_the_fingerprint_follows_the_weights_of_a_named_model(setting, tmp_path):
    from hf_textclf import TextClassifier

    def save(seed):
        if setting == "embeddings":
            weights = tiny_bert(tmp_path / "m") / "model.safetensors"
            weights.write_bytes(weights.read_bytes()[:-4] + bytes([seed] * 4))
        else:
            classifier = TextClassifier(**QUICK | {"epochs": 1, "seed": seed}).fit(*reviews(30))
            classifier.save_pretrained(tmp_path / "m")
        return plan(rows(30), **{setting: tmp_path / "m"}).fingerprint

    first, second = save(0), save(1)
    assert [key for key in first if first[key] != second[key]] == [f"{setting} data"]


def test_the_fingerprint_follows_the_test_rows():
    assert len({plan(rows(30), test=rows(9, seed), **RANDOM).fingerprint["test data"] for seed in (1, 2)}) == 2


def test_a_dry_run_prints_the_plan_and_writes_nothing(command, reviews_csv, tmp_path):
    for output in ([], ["--output", tmp_path / "out"]):
        printed = command("train", reviews_csv, "--dry-run", "--embeddings", "random", *output).out
        assert "150 scored by cross-validation in 5 folds" in printed
        assert [line.split()[0] for line in printed.splitlines()] == [
            "Plan",
            "rows",
            "labels",
            "model",
            "teacher",
            "schedule",
        ]
    assert not (tmp_path / "out").exists()

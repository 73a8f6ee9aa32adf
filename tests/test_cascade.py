"""The cascade, from training to every way of running it. Its encoder here is a tiny random BERT."""

import json
import pickle

import numpy as np
import pytest
import torch
from samples import pairs, reviews, tiny_bert, write_csv
from torch.testing import assert_close
from transformers import (
    AutoModel,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    Trainer,
    TrainingArguments,
    pipeline,
)

from hf_textclf import (
    Predictor,
    TextCascadeConfig,
    TextClassifier,
    UserError,
    build_model,
    compare,
    compress,
    diff,
)
from hf_textclf.evaluation.calibration import HeldOutLogits
from hf_textclf.evaluation.cascade import CascadeLogits

TEXTS, LABELS = reviews(60, seed=1)
ODD_TEXTS = [*TEXTS, "", "?!", "the", "cider " * 300]
SETTINGS = {"model": "cascade", "epochs": 4, "augment": 0, "num_filters": 16, "ngram_buckets": 1024}
SETTINGS |= {"validation_fraction": 0.3}


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    folder = tiny_bert(tmp_path_factory.mktemp("encoder") / "tiny-bert", layers=3)
    prompts = {"prompts": {"query": "we saw "}, "default_prompt_name": "query"}
    (folder / "config_sentence_transformers.json").write_text(json.dumps(prompts))
    return folder


@pytest.fixture(scope="module")
def folder(encoder, tmp_path_factory):
    path = tmp_path_factory.mktemp("cascade")
    TextClassifier(**SETTINGS, embeddings=encoder, defer=0.4).fit(*reviews()).save_pretrained(path)
    return path


def test_the_second_stage_gives_the_encoders_own_vectors(folder, encoder):
    model, tokenizer = AutoModelForSequenceClassification.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    pooled, text = [], "the crisp cider today"
    model.encoder.head.register_forward_pre_hook(lambda _, inputs: pooled.append(inputs[0]))
    model.config.defer = 1
    model(**tokenizer(text, return_tensors="pt"))
    theirs = AutoModel.from_pretrained(encoder)(
        **AutoTokenizer.from_pretrained(encoder)(f"we saw {text}", return_tensors="pt")
    )
    assert_close(pooled[0][:, -24:], theirs.last_hidden_state.mean(1), atol=1e-4, rtol=0)


def test_the_share_that_is_deferred_can_be_set_when_loading(folder, command):
    stored, none, everything = (Predictor.from_pretrained(folder, defer=each).score(TEXTS) for each in (None, 0, 1))
    assert 0.2 < stored.deferred.mean() < 0.6
    assert (none.deferred.any(), everything.deferred.all()) == (False, True)
    np.testing.assert_array_equal(stored.logits[~stored.deferred], none.logits[~stored.deferred])
    assert np.abs(stored.logits - none.logits)[stored.deferred].max(1).min() > 0
    for share, expected in ((1, True), (0, None)):
        assert (
            json.loads(command("predict", folder, "--text", "cider", "--defer", share).out).get("deferred") is expected
        )


def test_the_kernels_the_definition_and_the_pipeline_agree_whatever_the_batch(folder):
    predictor = pickle.loads(pickle.dumps(Predictor.from_pretrained(folder)))
    found, exact = predictor.score(ODD_TEXTS), Predictor.from_pretrained(folder, exact=True).score(ODD_TEXTS)
    assert predictor.engine.is_compiled
    np.testing.assert_allclose(found.probabilities, exact.probabilities, atol=0.01)
    np.testing.assert_array_equal(found.deferred, exact.deferred)
    np.testing.assert_array_equal(found.logits, np.concatenate([predictor.score([text]).logits for text in ODD_TEXTS]))
    scores = [each["score"] for each in pipeline("text-classification", str(folder))(ODD_TEXTS)]
    np.testing.assert_allclose(scores, exact.probabilities.max(1), atol=1e-4)
    assert not found.deferred[60:62].any()  # unreadable texts
    assert predictor.score([]).table().column_names == found.table().column_names


@pytest.mark.parametrize("kind", ["multi", "regression", "pairs"])
def test_every_kind_of_data(kind, encoder):
    def rows(seed):
        texts, labels = (
            pairs(150, seed) if kind == "multi" else reviews(seed=seed, names=[0.5, 2.5, 4.5] * (kind == "regression"))
        )
        return list(zip(reviews(seed=9)[0][::-1], texts, strict=True)) if kind == "pairs" else texts, labels

    classifier, (texts, labels) = TextClassifier(**SETTINGS, embeddings=encoder).fit(*rows(0)), rows(2)
    compiled = classifier.predictor_.score(texts)
    assert compiled.deferred.all()  # too few rows to show that less would do
    assert classifier.score(texts, labels) > 0.7
    exact = Predictor.from_model(classifier.model_, classifier.tokenizer_).score(texts)
    np.testing.assert_allclose(compiled.logits, exact.logits, atol=0.05)
    classifier.model_.config.stage_weights = [0.0, 1.0]
    assert classifier.score(texts, labels) > 0.4  # the encoder alone


def test_the_smallest_share_that_is_nearly_as_good_as_all_is_chosen():
    """The first stage is right but for its least sure fifth, where it guesses. The second is always right."""
    generator = np.random.default_rng(0)
    true, margin = generator.integers(2, size=2000), generator.uniform(0, 10, 2000)
    guess = np.where(margin < 2, generator.integers(2, size=2000), true)

    def stage(classes, margins):
        logits = (np.eye(2)[classes] * margins[:, None]).astype(np.float32)
        return HeldOutLogits(logits[:, :, None], logits, np.ones(2000, bool), true)

    config = TextCascadeConfig(num_labels=2, problem_type="single_label_classification")
    config.encoder_config.problem_type = config.problem_type
    CascadeLogits(stage(guess, margin), stage(true, np.full(2000, 4.0)), None).calibrate(config)
    assert config.defer in (0.2, 0.25)


def test_the_summary_and_the_report_show_score_against_speed(command, encoder, tmp_path):
    data, flags = (
        write_csv(tmp_path / "a.csv", *reviews(45)),
        ["--epochs", 1, "--augment", 0, "--output", tmp_path / "m"],
    )
    printed = command("train", data, "--model", "cascade", "--embeddings", encoder, *flags)
    assert "defer 0.2  validation accuracy" in printed.out and "(chosen)" in printed.out
    assert printed.err.count("fold") >= 5
    assert "Accuracy against speed" in (tmp_path / "m" / "report.html").read_text("utf-8")
    assert "defers about 100%" in (tmp_path / "m" / "README.md").read_text("utf-8")


def test_the_stock_trainer_moves_the_heads_and_never_the_encoder(encoder, tmp_path):
    texts, labels = reviews(32)
    built, tokenizer = build_model(texts, labels, model="cascade", embeddings=encoder, num_filters=8)
    built.save_pretrained(tmp_path)
    model = AutoModelForSequenceClassification.from_pretrained(tmp_path)
    rows = [
        tokenizer(text) | {"labels": model.config.label2id[label]} for text, label in zip(texts, labels, strict=True)
    ]
    arguments = TrainingArguments(tmp_path, learning_rate=1e-2, weight_decay=0.1, num_train_epochs=1, use_cpu=True)
    Trainer(model, arguments, train_dataset=rows, processing_class=tokenizer).train()
    before = built.state_dict()
    moved = {name for name, weights in model.state_dict().items() if not torch.equal(weights, before[name])}
    assert {"encoder.head.linear.weight", "head.linear.weight"} <= moved
    assert not [name for name in moved if name.startswith("encoder.model.")]


def test_it_goes_on_with_a_new_label(folder):
    old = TextClassifier.from_pretrained(folder)
    new = TextClassifier(start_from=folder, epochs=1, validation_fraction=0).fit(
        *reviews(30, 3, ["horse", "apple", "mango"])
    )
    assert new.classes_.tolist() == [*old.classes_, "horse"]
    assert_close(new.model_.encoder.model.state_dict(), old.model_.encoder.model.state_dict())


def test_it_is_explained_compressed_and_exported(folder, command, tmp_path):
    import onnxruntime

    assert TextClassifier.from_pretrained(folder, defer=1).explain("we saw the cider").strongest(1)[0].text == "cider"
    expected = Predictor.from_pretrained(folder, exact=True).score(TEXTS)
    sizes = compress(folder, tmp_path / "small")
    assert sizes.bytes_after < sizes.bytes_before
    np.testing.assert_allclose(
        Predictor.from_pretrained(tmp_path / "small").predict_proba(TEXTS), expected.probabilities, atol=0.1
    )

    command("export", folder, "--output", tmp_path / "onnx")
    session, tokenizer = (
        onnxruntime.InferenceSession(tmp_path / "onnx" / "model.onnx"),
        AutoTokenizer.from_pretrained(folder),
    )
    for rows in (np.arange(60), np.flatnonzero(~expected.deferred)):
        (logits,) = session.run(None, dict(tokenizer([TEXTS[row] for row in rows], padding=True, return_tensors="np")))
        np.testing.assert_allclose(logits, expected.logits[rows], atol=1e-3)


def test_compare_takes_it(encoder):
    results = compare(*reviews(60), embeddings=encoder, **SETTINGS | {"epochs": 1})
    assert {each["model"]: each["score"] is not None for each in results} == {"tfidf": True, "cascade": True}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "cascade", "embeddings": "random"}, "needs a pretrained encoder"),
        ({"defer": 0.2}, "use --model cascade"),
        ({"model": "cascade", "defer": 20}, "share from 0 to 1"),
        ({"model": "cascade", "defer": 0.2, "validation_fraction": 0}, "no validation rows"),
    ],
)
def test_mistakes(settings, message, encoder):
    with pytest.raises(UserError, match=message):
        TextClassifier(**{"embeddings": encoder, "augment": 0} | settings).fit(*reviews(30))


def test_only_a_cascade_can_defer(trained):
    with pytest.raises(UserError, match="not a cascade"):
        Predictor.from_pretrained(trained(), defer=0.2)


def test_diff_takes_a_cascades_own_answers(trained):
    cascade, (texts, labels) = Predictor.from_pretrained(trained("cascade")), reviews(30, seed=2)
    assert diff(trained(), cascade, texts, labels)["new"]["accuracy"] == np.mean(cascade.predict(texts) == labels)

"""The models under transformers' own classes, with nothing of ours but the import."""

import json
import os
import subprocess
import sys

import pytest
import torch
from datasets import Dataset
from huggingface_hub.errors import StrictDataclassError
from samples import reviews
from torch.testing import assert_close
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForSequenceClassification,
    DataCollatorWithPadding,
    EarlyStoppingCallback,
    Trainer,
    TrainingArguments,
    pipeline,
)
from variants import VARIANTS, every_family, every_variant, padded, random_texts, tiny_model

import hf_textclf
from hf_textclf import TextClassifier, build_model
from hf_textclf.models import FAMILIES

BATCH = padded(random_texts([3, 9, 1]))
ODD_TEXTS = ["", " ", "hi", "好", "\n", "[PAD]", "stripes and cider " * 3400]


def stock_trainer(model, tokenizer, folder, data=None, callbacks=None, **arguments):
    texts, labels = data or reviews()
    rows = Dataset.from_dict(dict(tokenizer(texts)) | {"labels": [model.config.label2id[name] for name in labels]})
    arguments = {"learning_rate": 5e-3, "use_cpu": True, "disable_tqdm": True, "save_strategy": "no"} | arguments
    collator = DataCollatorWithPadding(tokenizer)
    return Trainer(model, TrainingArguments(folder, **arguments), collator, rows, rows, tokenizer, callbacks=callbacks)


@every_family
def test_a_config_needs_only_the_vocabulary_and_labels(family):
    config_class = getattr(hf_textclf, FAMILIES[family].config_class.__name__)
    model = AutoModelForSequenceClassification.from_config(config_class(vocab_size=50, num_labels=4))
    assert model.config.model_type == f"textclf_{family}"
    assert model(**BATCH).logits.shape == (3, 4)
    assert type(model(**BATCH, return_dict=False)) is tuple


@pytest.mark.parametrize("wrong", [{"pooling": "sum"}, {"num_filters": 0}, {"word_dropout": 1}, {"ngram_buckets": 100}])
def test_a_wrong_config_value_is_refused(wrong, tmp_path):
    with pytest.raises(StrictDataclassError, match=next(iter(wrong))):
        hf_textclf.TextCNNConfig(**wrong)
    tiny_model("cnn").save_pretrained(tmp_path)
    with pytest.raises(StrictDataclassError):
        AutoModel.from_pretrained(tmp_path, **wrong)


def test_every_variant_reloads_exactly_in_a_new_process(tmp_path):
    expected = []
    for index, (family, options) in enumerate(VARIANTS):
        model = tiny_model(family, **options)
        model.save_pretrained(tmp_path / str(index))
        expected.append(model(**BATCH).logits.tolist())
    torch.save(BATCH, tmp_path / "batch.pt")
    script = f"""
import json, torch, hf_textclf, transformers
batch = torch.load("batch.pt")
load = transformers.AutoModelForSequenceClassification.from_pretrained
print(json.dumps([load(str(index))(**batch).logits.tolist() for index in range({len(VARIANTS)})]))"""
    printed = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ, capture_output=True, check=True
    )
    assert json.loads(printed.stdout) == expected


@every_family
def test_auto_model_opens_a_classifiers_folder(family, tmp_path):
    model = tiny_model(family, ngram_buckets=64)
    model.save_pretrained(tmp_path)
    assert_close(AutoModel.from_pretrained(tmp_path)(**BATCH).pooler_output, model.base_model(**BATCH).pooler_output)


@every_family
def test_a_new_head_keeps_the_encoder(family, tmp_path):
    model = tiny_model(family, ngram_buckets=64, label_offsets=[0.0, 1.0, 2.0])
    model.save_pretrained(tmp_path)
    other = AutoModelForSequenceClassification.from_pretrained(tmp_path, num_labels=5, ignore_mismatched_sizes=True)
    assert_close(other.base_model.state_dict(), model.base_model.state_dict())
    assert_close(other.head.ngrams.importance, model.head.ngrams.importance)
    assert not other.head.ngrams.weight.any()
    assert other.train()(**BATCH, labels=torch.tensor([4, 0, 1])).loss.isfinite()


@every_variant
def test_resizing_keeps_old_tokens_and_saves(family, options, tmp_path):
    model = tiny_model(family, **options)
    before = model(**BATCH).logits
    model.resize_token_embeddings(45, mean_resizing=False)
    assert_close(model(**BATCH).logits, before)
    model.save_pretrained(tmp_path)
    new_token = torch.tensor([[44, 3]])
    assert_close(
        AutoModelForSequenceClassification.from_pretrained(tmp_path)(new_token).logits, model(new_token).logits
    )


@every_variant
def test_odd_texts_go_through_the_pipeline(family, options, trained):
    tokenizer = TextClassifier.from_pretrained(trained()).tokenizer_
    classify = pipeline(
        "text-classification",
        tiny_model(family, **options, max_tokens=300, vocab_size=len(tokenizer)),
        tokenizer=tokenizer,
    )
    singly, together = ([result["score"] for result in classify(ODD_TEXTS, batch_size=size)] for size in (1, 7))
    assert singly == pytest.approx(together, abs=1e-4)
    assert singly[0] == pytest.approx(1 / 3)


@every_family
def test_the_pipeline_agrees_with_our_predictions(family, trained):
    texts = reviews(10, seed=1)[0] + ODD_TEXTS
    classifier = TextClassifier.from_pretrained(trained(family))
    results = pipeline("text-classification", str(trained(family)))(texts, top_k=None)
    theirs = [
        [next(each["score"] for each in row if each["label"] == name) for name in classifier.classes_]
        for row in results
    ]
    assert_close(torch.tensor(theirs), torch.from_numpy(classifier.predict_proba(texts)), atol=1e-4, rtol=0)


@every_family
def test_the_stock_trainer_learns_stops_early_and_loads_the_best(family, tmp_path):
    model, tokenizer = build_model(*reviews(), model=family, embeddings="random", embedding_dim=16)
    trainer = stock_trainer(
        model,
        tokenizer,
        tmp_path,
        callbacks=[EarlyStoppingCallback(1, early_stopping_threshold=10)],
        num_train_epochs=9,
        eval_strategy="epoch",
        save_strategy="epoch",
        load_best_model_at_end=True,
    )
    trainer.train()
    assert trainer.state.epoch == 2
    output = trainer.predict(trainer.eval_dataset)
    assert output.metrics["test_loss"] == pytest.approx(trainer.state.best_metric)
    assert (output.predictions.argmax(1) == output.label_ids).mean() > 0.9


@every_family
def test_accumulation_equals_one_larger_batch(family, tmp_path):
    dropouts = {key: 0 for key in AutoConfig.for_model(f"textclf_{family}").to_dict() if key.endswith("_dropout")}
    weights = []
    for size, steps in ((8, 1), (4, 2)):
        model, tokenizer = build_model(*reviews(16), model=family, embeddings="random", embedding_dim=8, **dropouts)
        arguments = {"per_device_train_batch_size": size, "gradient_accumulation_steps": steps, "num_train_epochs": 1}
        plain_steps = {"optim": "sgd", "learning_rate": 0.1, "max_grad_norm": 0}
        stock_trainer(model, tokenizer, tmp_path, reviews(16), **arguments, **plain_steps).train()
        weights.append(model.state_dict())
    assert_close(*weights)


@every_family
@pytest.mark.parametrize("mode", ["static", "multichannel"])
def test_static_vectors_never_move(family, mode, tmp_path):
    settings = {"model": family, "embeddings": "random", "embedding_dim": 8, "embedding_mode": mode}
    start = build_model(*reviews(30), **settings)[0].get_input_embeddings().weight.detach()
    classifier = TextClassifier(**settings, epochs=1, validation_fraction=0).fit(*reviews(30))
    classifier.save_pretrained(tmp_path)
    model = AutoModelForSequenceClassification.from_pretrained(tmp_path)
    stock_trainer(
        model, classifier.tokenizer_, tmp_path / "more", reviews(30), weight_decay=0.1, num_train_epochs=1
    ).train()
    embedding = model.get_input_embeddings()
    assert torch.equal(embedding.weight if mode == "static" else embedding.static, start)
    assert torch.equal(embedding.weight, start) == (mode == "static")


def test_hyperparameter_search(tmp_path):
    def new_model():
        return build_model(*reviews(), embeddings="random", embedding_dim=8)

    trainer = stock_trainer(*new_model(), tmp_path, num_train_epochs=1)
    trainer.model_init = lambda: new_model()[0]
    rates = [1e-7, 1e-2]
    best = trainer.hyperparameter_search(
        lambda trial: {"learning_rate": rates[trial.number]}, n_trials=2, backend="optuna"
    )
    assert best.run_id == "1"


def test_a_new_head_may_change_the_kind_of_problem(trained, tmp_path):
    def new_head(source, **fields):
        return AutoModelForSequenceClassification.from_pretrained(source, ignore_mismatched_sizes=True, **fields)

    ids, values = torch.tensor([[5, 6], [7, 8]]), torch.tensor([0.5, 7.0])
    regressor = new_head(trained(), num_labels=1, path_weights=None)
    output = regressor(ids, labels=values)
    assert_close(output.loss, ((output.logits[:, 0] - values) ** 2).mean())

    regressor.config.update({"problem_type": "regression", "target_mean": 400_000.0})
    assert_close(regressor.half()(ids).logits, output.logits + 400_000, atol=1, rtol=0)
    regressor.save_pretrained(tmp_path)
    assert new_head(tmp_path, num_labels=3, problem_type="single_label_classification")(ids).logits.abs().max() < 10


def test_importing_the_package_changes_no_global_setting():
    script = """
import logging, os, torch, transformers
def settings():
    return (
        dict(os.environ), torch.get_num_threads(), torch.get_rng_state().tolist(), torch.get_default_dtype(),
        torch.get_float32_matmul_precision(), torch.is_grad_enabled(), transformers.logging.get_verbosity(),
        transformers.logging.is_progress_bar_enabled(), logging.root.level, list(logging.root.handlers),
    )
transformers.AutoModel, transformers.PreTrainedModel
before = settings()
import hf_textclf
hf_textclf.TextCNNConfig, hf_textclf.Predictor, hf_textclf.TextClassifier
assert settings() == before, [(old, new) for old, new in zip(before, settings()) if old != new]"""
    subprocess.run([sys.executable, "-c", script], check=True)

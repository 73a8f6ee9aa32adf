import copy
import os
import pickle
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from samples import reviews
from variants import every_family

from hf_textclf import Predictor, UserError, threads
from hf_textclf.files import cache_folder
from hf_textclf.kernels import table_cache
from hf_textclf.prediction import engines
from hf_textclf.prediction import predictor as predictor_module

MANY = reviews(6000, seed=2)[0]


def run(script, **environment):
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=200, env=os.environ | environment
    )
    assert done.returncode == 0, done.stderr
    return done


@every_family
def test_results_are_in_order_and_near_the_exact_ones(family, trained):
    predictor, (texts, labels) = Predictor.from_pretrained(trained(family)), reviews(33, seed=1)
    assert predictor.predict(texts).tolist() == labels
    assert [predictor.predict([text])[0] for text in texts] == labels
    exact = Predictor.from_pretrained(trained(family), exact=True)
    np.testing.assert_allclose(predictor.predict_proba(texts), exact.predict_proba(texts), atol=1e-3)
    assert predictor.predict_proba([]).shape == exact.predict_proba([]).shape == (0, 3)


def test_threads_and_chunks_change_nothing(trained, monkeypatch):
    expected = Predictor.from_pretrained(trained(), threads=1).predict_proba(MANY)
    monkeypatch.setattr(predictor_module, "CHUNK_SIZE", 200_000)
    predictor = Predictor.from_pretrained(trained(), threads=3)
    assert len(list(predictor.stream(MANY))) > 1
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(predictor.predict_proba, [MANY] * 6):
            np.testing.assert_array_equal(found, expected)


def test_every_family_predicts_after_a_fork(trained):
    folders = [str(trained(family)) for family in ("cnn", "lstm", "rcnn", "attention")]
    script = f"""
import os, signal, torch
from hf_textclf import Predictor
texts = ["crisp cider " * 20] * 800
predictors = [Predictor.from_pretrained(each, threads=2, exact=exact) for each in {folders} for exact in (False, True)]
torch.set_num_threads(2)
torch.ones(2**22).exp()  # starts OpenMP's workers
before = [predictor.predict(texts).tolist() for predictor in predictors]
if not (child := os.fork()):
    signal.alarm(60)
    predictors.append(Predictor.from_pretrained({folders[1]!r}, exact=True))
    os._exit([predictor.predict(texts).tolist() for predictor in predictors] != [*before, before[3]])
assert os.waitpid(child, 0)[1] == 0 and torch.get_num_threads() == 2"""
    run(script, OMP_NUM_THREADS="2")


def test_a_pickle_needs_no_folder(trained, tmp_path):
    predictor = Predictor.from_pretrained(shutil.copytree(trained(), tmp_path / "model"), threads=1)
    shutil.rmtree(tmp_path / "model")
    for _ in ("as saved", "with the model handed out"):
        twin = pickle.loads(pickle.dumps(predictor))
        np.testing.assert_array_equal(twin.predict_proba(MANY[:9]), predictor.predict_proba(MANY[:9]))
        assert (twin.threads, twin.summary) == (1, predictor.summary)
        assert predictor.model is not copy.deepcopy(predictor).model


def _one_weight(model):
    model.model.embeddings.weight.data[:, 7] += 1


def _calibration(model):
    model.config.path_weights = [2.0] * len(model.config.path_weights)


def _hook(model):
    model.head.linear.register_forward_hook(lambda _, __, output: output.flip(1))


@pytest.mark.parametrize("change", [_one_weight, _calibration, _hook])
def test_a_model_that_was_handed_out_is_followed(change, trained):
    predictor, texts = Predictor.from_pretrained(trained()), MANY[:9]
    before, model = predictor.score(texts).logits, predictor.model
    np.testing.assert_array_equal(predictor.score(texts).logits, before)
    change(model)
    with torch.no_grad():
        expected = model(**predictor.tokenizer(texts, padding=True, return_tensors="pt")).logits.numpy()
    assert np.abs(expected - before).max() > 0.05
    for _ in ("by torch", "by new tables"):
        np.testing.assert_allclose(predictor.score(texts).logits, expected, atol=2e-3)
        predictor.warm_up()


def test_a_text_of_ten_million_characters_is_read_to_its_end(trained):
    predictor, filler = Predictor.from_pretrained(trained()), "qqq " * 2_500_000
    predictor.model.config.max_tokens = None
    predictor.warm_up()
    tracemalloc.start()
    found = predictor.score([filler + "crisp cider", filler + "lassi chutney"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert predictor.classes_[(found.logits[0] - found.logits[1]).argmax()] == "apple"
    assert predictor.classes_[(found.logits[1] - found.logits[0]).argmax()] == "mango"
    assert not found.truncated.any() and peak < 200e6


def test_a_batch_comes_back_with_its_results(trained):
    predictor, batch = Predictor.from_pretrained(trained()), {"id": [1, 2], "text": np.array(["cider", None], object)}
    assert predictor(batch)["predicted_label"][0] == "apple"
    assert predictor(batch)["predicted_unreadable"] == [False, True]
    assert {"id", "predicted_label", "predicted_label_2"} < set(predictor(predictor(pd.DataFrame(batch))).columns)


def test_the_cache_is_used_checked_and_bounded(trained, monkeypatch):
    expected = Predictor.from_pretrained(trained()).predict_proba(MANY[:9])
    files = list((cache_folder() / "tables").iterdir())
    with monkeypatch.context() as patch:
        patch.setattr(engines, "model_tables", None)
        np.testing.assert_array_equal(Predictor.from_pretrained(trained()).predict_proba(MANY[:9]), expected)
    monkeypatch.setattr(table_cache, "MAX_CACHE_BYTES", 0)
    for path in files:
        damaged = path.read_bytes()[:-2000] + b"\1" * 2000
        path.unlink()
        path.write_bytes(damaged)
    np.testing.assert_array_equal(Predictor.from_pretrained(trained()).predict_proba(MANY[:9]), expected)
    assert (len(files), len(list((cache_folder() / "tables").iterdir()))) == (2, 1)


def test_a_cache_that_cannot_be_written_costs_only_time(trained, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("HF_TEXTCLF_CACHE", str(tmp_path / "file" / "cache"))
    assert Predictor.from_pretrained(trained()).predict(["cider"]) == ["apple"]


@pytest.mark.parametrize(("quota", "expected"), [("150000 100000\n", 2), ("max 100000\n", 8), ("-1 100000", 8)])
def test_a_containers_quota_limits_the_threads(quota, expected, tmp_path, monkeypatch):
    (tmp_path / "cpu.max").write_text(quota)
    monkeypatch.setattr(threads, "QUOTA_FILES", [[tmp_path / "cpu.max"], [tmp_path / "missing"]])
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS")
    assert threads.usable_cpus() == expected


def test_a_wrong_number_of_threads_is_refused(trained):
    with pytest.raises(UserError, match="from 1 up"):
        Predictor.from_pretrained(trained(), threads=0)

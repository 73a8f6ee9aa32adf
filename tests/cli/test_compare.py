import errno
import json

import numpy as np
import pandas as pd
import pytest
from samples import QUICK, pairs, reviews

from hf_textclf import Predictor, UserError
from hf_textclf.evaluation.intervals import paired_p_value
from hf_textclf.workflows import compare as comparing
from hf_textclf.workflows.compare import compare

FLAGS = [word for key, value in QUICK.items() for word in (f"--{key.replace('_', '-')}", value)]


def test_every_entry_is_ranked_and_a_failure_loses_no_other(reviews_csv, tmp_path, command):
    (broken := tmp_path / "<b>.yaml").write_text("kernel_sises: [2]\n")
    (idle := tmp_path / "idle.yaml").write_text("max_tokens: 1\n")
    files = ["--config", broken, "--config", idle, "--output", tmp_path / "best", "--report", tmp_path / "page.html"]
    flags = [*FLAGS, "--validation-fraction", 0.3, "--num-filters", 8]
    results = json.loads(command("compare", reviews_csv, "--json", *files, *flags).out)
    *done, failed = results
    worst = next(each for each in done if each["model"] == str(idle))
    assert {each["model"] for each in done} == {"tfidf", "cnn", "lstm", "rcnn", "attention", str(idle)}
    assert worst["worse_than_best"] and not done[0]["worse_than_best"]
    assert failed["score"] is None and "kernel_sizes" in failed["error"]
    assert all(each["rows"] == 45 and each["interval"][0] < each["score"] <= each["interval"][1] for each in done)
    best = next(each for each in done if each["model"] != "tfidf")
    assert best["kept"] and Predictor.from_pretrained(tmp_path / "best").config.model_type == f"textclf_{best['model']}"
    page = (tmp_path / "page.html").read_text()
    assert page.count("<circle") == 6 and "&lt;b&gt;.yaml" in page
    assert "--overwrite" in command("compare", reviews_csv, "--output", tmp_path / "best", status=1).err


def test_small_data_is_cross_validated_for_the_baseline_too():
    texts, _ = reviews(60)
    results = compare(
        texts, np.random.default_rng(0).choice(["a", "b"], 60), model="cnn", **QUICK | {"validation_fraction": None}
    )
    assert [each["rows"] for each in results] == [60, 60] and results[0]["score"] < 0.8


@pytest.mark.parametrize(("data", "metric"), [(pairs(150, 0), "macro_f1"), (reviews(names=[0.5, 2.5, 4.5]), "rmse")])
def test_other_problem_types(data, metric):
    first, second = compare(*data, model="cnn", **QUICK)
    assert first["metric"] == metric
    assert first["score"] < min(second["score"], 1) if metric == "rmse" else first["score"] >= max(second["score"], 0.9)


def test_what_finished_in_time_is_shown(reviews_csv, command, monkeypatch):
    real = comparing.run_candidate
    monkeypatch.setattr(comparing, "run_candidate", lambda data, settings, deadline: real(data, settings, 0))
    shown = command("compare", reviews_csv, "--minutes", 5, *FLAGS).out
    assert "tfidf" in shown and shown.count("failed") == 4
    with pytest.raises(UserError, match="--minutes"):
        compare(reviews_csv, minutes=1e-9)


def test_a_full_disk_does_not_cost_the_ranking(reviews_csv, command, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    flags = ["--json", "--model", "cnn", "--output", tmp_path / "best", *FLAGS]
    printed = command("compare", reviews_csv, *flags, status=1)
    results = {each["model"]: each for each in json.loads(printed.out)}
    assert results["cnn"]["score"] > 0.8 and not results["cnn"]["kept"]
    assert "ree some space" in printed.err.splitlines()[-1]


def test_the_paired_test():
    true = np.zeros(100, int)
    assert paired_p_value("single", true, (np.arange(100) < 6).astype(int), true) == pytest.approx(2 / 2**6)
    errors = np.random.default_rng(0).normal(size=(41, 2, 100))
    assert paired_p_value("regression", errors[0, 0], 1.05 * errors[0, 0], true) < 1e-3
    assert sum(paired_p_value("regression", *pair, true) < 0.05 for pair in errors[1:11]) <= 2


def test_pairs_with_weights():
    texts, labels = reviews(90)
    frame = pd.DataFrame({"text": texts[::-1], "text_pair": texts, "label": labels, "weight": 2})
    assert [each["score"] > 0.6 for each in compare(frame, model="cnn", weight_column="weight", **QUICK)] == [True] * 2

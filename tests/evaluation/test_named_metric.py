import json

import pytest
from samples import reviews, write_csv
from sklearn.metrics import f1_score, roc_auc_score

from hf_textclf import TextClassifier

SCRIPT = """
import datasets
import evaluate
import sklearn.metrics

class Mine(evaluate.Metric):
    def _info(self):
        features = datasets.Features({{"{given}": {feature}, "references": datasets.Value("int32")}})
        return evaluate.MetricInfo(description="", citation="", features=features)

    def _compute(self, references, {given}, average=None, multi_class=None):
        return {{"mine": {call}}}
"""
F1 = {
    "given": "predictions",
    "feature": 'datasets.Value("int32")',
    "call": "sklearn.metrics.f1_score(references, predictions, average=average)",
}
AUC = {
    "given": "prediction_scores",
    "feature": 'datasets.List(datasets.Value("float"))',
    "call": "sklearn.metrics.roc_auc_score(references, prediction_scores, multi_class=multi_class)",
}


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.setattr("evaluate.config.HF_MODULES_CACHE", tmp_path.parent / "modules")

    def write(name, parts):
        (tmp_path / f"{name}.py").write_text(SCRIPT.format(**parts))
        return tmp_path / f"{name}.py"

    return write


def test_a_metric_gets_decisions_or_scores_as_it_asks(script, trained, command, tmp_path):
    texts, labels = reviews(30, seed=1)
    labels[:4] = ["apple"] * 4
    data, classifier = write_csv(tmp_path / "test.csv", texts, labels), TextClassifier.from_pretrained(trained())
    expected = {
        script("decided", F1): f1_score(labels, classifier.predict(texts), average="macro"),
        script("scored", AUC): roc_auc_score(labels, classifier.predict_proba(texts), multi_class="ovr"),
    }
    for path, value in expected.items():
        assert json.loads(command("evaluate", trained(), data, "--json", "--metric", path).out)[
            "mine"
        ] == pytest.approx(value)


def test_training_reports_a_metric_and_can_choose_by_it(script, command, reviews_csv, tmp_path):
    flags = ["--embeddings", "random", "--epochs", 2, "--metric-for-best-model", "mine", "--output", tmp_path / "out"]
    command("train", reviews_csv, "--metric", script("decided", F1), *flags)
    metrics = TextClassifier.from_pretrained(tmp_path / "out").summary_.metrics["validation"]
    assert metrics["mine"] == pytest.approx(metrics["macro_f1"])


def test_a_missing_metric_is_one_line_and_our_own_need_no_download(trained, command, reviews_csv):
    assert "cannot be loaded" in command("evaluate", trained(), reviews_csv, "--metric", "nowhere.py", status=1).err
    assert "Accuracy" in command("evaluate", trained(), reviews_csv, "--metric", "accuracy").out

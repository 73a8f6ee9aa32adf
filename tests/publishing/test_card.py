import re
from dataclasses import replace

import pytest
from huggingface_hub import ModelCard
from markdown_it import MarkdownIt

from hf_textclf import TextClassifier, TextCNNConfig
from hf_textclf.publishing.card import model_card
from hf_textclf.storage.summary import Summary

ODD_LABELS = ["no", "007", "1e3", "a: b", "x\n---\n# y", "<b>hi</b>", "`a` | *b*", "[a](b)", "{{ 1 }}", " 好 ", "```"]


@pytest.fixture
def summary(trained):
    return Summary.load(trained())


def test_the_metadata_holds_the_measured_figures(summary):
    config = TextCNNConfig(num_labels=2, embedding_source="owner/encoder", kernel_sizes=(3, 5))
    summary = replace(
        summary, rows={"test": 1200}, metrics={"test": {"accuracy": 0.875, "r2": float("nan")}}, scores={}
    )
    card = ModelCard(model_card(config, summary, "me/model"))
    data = card.data
    assert (data.pipeline_tag, data.library_name) == ("text-classification", "transformers")
    assert (data.language, data.base_model, data.model_name) == (summary.language, "owner/encoder", "me/model")
    figures = [(each.dataset_split, each.metric_type, each.metric_value) for each in data.eval_results]
    assert figures == [("test", "accuracy", 0.875)]
    for row in ("| test | 1,200 | Accuracy | 0.8750 |", "| `kernel_sizes` | [3, 5] |", "| `epochs` | 5 |"):
        assert row in card.text
    assert "teacher" not in card.text


def test_each_figure_has_its_rows_and_interval(summary):
    test = {"rows": 900, "intervals": {"accuracy": [0.63, 0.69]}, "seen_rows": 300, "whole": {"accuracy": 0.807}}
    scores = {"validation": {"rows": 16, "intervals": {"accuracy": None}, "method": "cross-validation"}, "test": test}
    metrics = {"validation": {"accuracy": 0.5}, "test": {"accuracy": 0.66}}
    card = ModelCard(model_card(TextCNNConfig(), replace(summary, metrics=metrics, scores=scores)))
    assert "| validation | 16 | Accuracy | 0.5000 | – |" in card.text and "from cross-validation" in card.text
    assert (
        "| test | 900 | Accuracy | 0.6600 | 0.6300 to 0.6900 |\n| test, whole | 1,200 | Accuracy | 0.8070" in card.text
    )
    assert [each.metric_value for each in card.data.eval_results] == [0.5, 0.66]
    all_seen = replace(summary, metrics={}, scores={"test": test | {"rows": 0}})
    assert "| test, whole | 300 |" in model_card(TextCNNConfig(), all_seen)


def test_odd_labels_stay_text():
    text = model_card(TextCNNConfig(id2label=dict(enumerate(ODD_LABELS))), None)
    card = ModelCard(text)
    assert card.data.labels == ODD_LABELS and card.data.base_model is None
    assert '- "1e3"' in text  # a number in YAML 1.2
    tokens = MarkdownIt().parse(card.text.partition("## Labels")[2].partition("## Settings")[0])
    items = [(child.type, child.content) for token in tokens for child in token.children or []]
    assert items == [("code_inline", label.replace("\n", "\\n")) for label in ODD_LABELS]


def test_multi_label_and_regression_cards():
    multi = TextCNNConfig(num_labels=2, problem_type="multi_label_classification", label_thresholds=[0.25, 0.5])
    assert "- `LABEL_0`, from a score of 0.250\n- `LABEL_1`" in model_card(multi, None)
    assert "LABEL_0" not in model_card(TextCNNConfig(num_labels=1, problem_type="regression"), None)


def test_student_and_teacher_stand_side_by_side(summary):
    teacher = {
        "name": "owner/big",
        "agreement": 0.934,
        "split": "test",
        "student": {"accuracy": 0.9, "megabytes": 12.34, "texts_per_second": 50_000.2},
        "teacher": {"accuracy": 0.95, "megabytes": 440},
    }
    text = model_card(TextCNNConfig(), replace(summary, teacher=teacher))
    assert "`owner/big`" in text and "93.4%" in text
    assert "| Accuracy | 0.9000 | 0.9500 |\n| Megabytes | 12.3 | 440.0 |\n| Texts per second | 50,000 | – |" in text
    for key, value in teacher.items():
        assert "## Student and teacher" in model_card(TextCNNConfig(), replace(summary, teacher={key: value}))


def test_the_saved_cards_snippet_runs_in_its_folder(trained, monkeypatch, capsys):
    monkeypatch.chdir(trained())
    exec(re.findall(r"```python\n(.*?)```", (trained() / "README.md").read_text("utf-8"), re.DOTALL)[1], {})
    assert re.search("zebra|apple|mango", capsys.readouterr().out)


@pytest.mark.parametrize("edit", [lambda card: b"My notes \xff", lambda card: card.replace(b"## Use", b"## Usage")])
def test_saving_replaces_only_an_untouched_card(trained, tmp_path, edit):
    classifier, readme = TextClassifier.from_pretrained(trained()), tmp_path / "README.md"
    classifier.save_pretrained(tmp_path)
    assert "## Results" in readme.read_text("utf-8")
    classifier.summary_ = None
    classifier.save_pretrained(tmp_path)
    assert "## Results" not in readme.read_text("utf-8")
    own = edit(readme.read_bytes())
    readme.write_bytes(own)
    classifier.save_pretrained(tmp_path)
    assert readme.read_bytes() == own


def test_whoever_may_read_the_config_may_read_the_weights(trained):
    assert (trained() / "model.safetensors").stat().st_mode == (trained() / "config.json").stat().st_mode

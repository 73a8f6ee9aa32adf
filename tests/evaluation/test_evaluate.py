import json

import pandas as pd
import pytest
from datasets import Dataset
from samples import distinct_texts, reviews

from hf_textclf import Predictor, TextClassifier, UserError, evaluate


@pytest.fixture
def frame():
    texts, labels = reviews(60, seed=1)
    return pd.DataFrame({"text": texts, "label": labels, "channel": ["mail", "chat ", "chat", None] * 15})


def sizes(figures):
    return {each["value"]: each["rows"] for each in figures["slices"]}


def test_the_function_is_the_command_whatever_it_is_given(trained, command, frame, tmp_path):
    frame.to_csv(path := tmp_path / "test.csv", index=False)
    printed = json.loads(command("evaluate", trained(), path, "--by", "channel", "--json").out)
    assert evaluate(trained(), path, by=2) == printed
    assert evaluate(Predictor.from_pretrained(trained()), frame, by="Channel") == printed
    assert evaluate(trained(), frame.to_dict("records"), by="channel") == printed
    assert evaluate(TextClassifier.from_pretrained(trained()), frame.text, frame.label, by=frame.channel) == printed


def test_a_slice_scores_as_its_rows_do_alone(trained, frame):
    frame.loc[:8:4, "label"], frame.loc[1, "text"] = "zebra", ""  # a skipped row must not shift the others
    figures = evaluate(trained(), frame, by="channel")
    assert sizes(figures) == {"chat": 29, "mail": 15, None: 15}
    alone = evaluate(trained(), frame[frame.channel == "mail"])
    assert alone["accuracy"] < 1
    assert all(alone[key] == value for key, value in figures["slices"][1].items() if key != "value")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2024-01-31T10:00", "2024-02-01", "2024-02-20", "NA"], {"2024-01": 15, "2024-02": 30, None: 15}),
        (["31/01/2024", "01/02/2024"], {"2024-01": 30, "2024-02": 30}),
        (pd.date_range("2024-03-01", periods=60, freq="30min"), {"2024-03-01": 48, "2024-03-02": 12}),
        (["2024-01-31", "2024-02-01", "2024-13-45"], {"2024-01-31": 20, "2024-02-01": 20, "2024-13-45": 20}),
        (["1.10.12", "1.9.12", "NA"], {"1.9.12": 20, "1.10.12": 20, "NA": 20}),
        ([10.0, 9.0, float("nan")], {"9": 20, "10": 20, None: 20}),
    ],
)
def test_dates_are_sliced_by_period_and_other_values_as_they_are(trained, frame, cells, expected):
    found = sizes(evaluate(trained(), frame.assign(when=list(cells) * (60 // len(cells))), by="when"))
    assert list(found.items()) == list(expected.items())


def test_a_class_label_is_sliced_by_name(trained, frame):
    dataset = Dataset.from_pandas(frame).class_encode_column("label")
    assert list(sizes(evaluate(trained(), dataset, by="label"))) == ["apple", "mango", "zebra"]


def test_many_slices_and_markup_in_the_terminal_and_the_report(trained, command, frame, tmp_path, monkeypatch):
    monkeypatch.setattr("hf_textclf.evaluation.slices.MOST_SLICES", 20)
    frame["[b]<i>"] = ["<img>[/b]"] * 10 + list(range(50))
    frame.to_csv(path := tmp_path / "test.csv", index=False)
    printed = command("evaluate", trained(), path, "--by", "[b]<i>", "--report", tmp_path / "r.html").out
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "Scores by [b]<i>" in printed and "<img>[/b]" in printed
    assert "The largest 20 of 51" in printed and "The largest 20 of 51" in page
    assert "&lt;img&gt;[/b]" in page and "<i>" not in page


def test_near_copies_and_groups_count_once(trained):
    texts = [f"stripes gallop {text}" for text in distinct_texts(8)]
    once = evaluate(trained(), texts, ["zebra"] * 8)
    copied = evaluate(trained(), [f"{text} {number}" for text in texts for number in range(5)], ["zebra"] * 40)
    assert (copied["clusters"], copied["accuracy_interval"]) == (8, pytest.approx(once["accuracy_interval"]))
    grouped = pd.DataFrame({"text": texts, "label": "zebra", "customer": [1, 2] * 4})
    assert evaluate(trained(), grouped, group_column="customer")["clusters"] == 2


def test_bad_arguments(trained, frame):
    with pytest.raises(UserError, match="Give --by one of 'text', 'label', 'channel'"):
        evaluate(trained(), frame, by="chanel")
    with pytest.raises(UserError, match="60 rows but 2 values"):
        evaluate(trained(), frame, by=["a", "b"])
    with pytest.raises(UserError, match="no labels"):
        evaluate(trained(), frame.text)
    with pytest.raises(UserError, match="already loaded"):
        evaluate(Predictor.from_pretrained(trained()), frame, min_score=0.5)
    with pytest.raises(UserError, match="fitted TextClassifier"):
        evaluate(TextClassifier(), frame)

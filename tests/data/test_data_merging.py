import json

import pandas as pd
import pytest
from samples import write_csv

from hf_textclf.data.loading import load_splits
from hf_textclf.data.options import ReadOptions
from hf_textclf.errors import UserError


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), "utf-8")
    return path


def rows_of(data):
    return list(zip(data.texts.to_pylist(), data.labels.to_pylist(), strict=True))


def test_a_later_file_of_any_format_corrects_and_adds(tmp_path, caplog):
    caplog.set_level("INFO", "hf_textclf")
    old = write_csv(tmp_path / "old.csv", ["so good", "so bad", "so bad", "fine 😀"], ["Yes", "Yes", "Yes", "No"])
    new = [("So  Bad", "no"), ("so good", "YES"), ("who knows", "maybe")]
    later = [write_jsonl(tmp_path / "new.jsonl", [{"review": text, "class": label} for text, label in new])]
    pd.DataFrame({"text": ["who knows"], "label": ["No"]}).to_parquet(tmp_path / "newest.parquet")
    train = load_splits(old, later=[*later, tmp_path / "newest.parquet"]).train
    assert rows_of(train) == [("fine 😀", "No"), ("So  Bad", "No"), ("so good", "Yes"), ("who knows", "No")]
    assert "new.jsonl corrects 2 earlier rows, and repeats 1." in caplog.text
    assert "newest.parquet corrects 1 earlier row, and repeats 0." in caplog.text


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([["a", "b"], ["b"], []], [["B", "a"], []], [[], ["b", "a"], []]),
        ([["a", "b"], ["b"], ["a"]], ["a", "b"], [["a"], ["a"], ["b"]]),
        ([1.0, 2.5, 3.5], [1, 4], [3.5, 1.0, 4.0]),
    ],
)
def test_the_first_file_fixes_the_problem_type(old, new, expected, tmp_path, caplog):
    caplog.set_level("INFO", "hf_textclf")
    first, second = (
        write_jsonl(
            tmp_path / f"{name}.jsonl", [{"text": f"text {row}", "label": each} for row, each in enumerate(labels)]
        )
        for name, labels in (("old", old), ("new", new))
    )
    labels = load_splits(first, later=[second]).train.labels.to_pylist()
    assert [set(each) if isinstance(each, list) else each for each in labels] == [
        set(each) if isinstance(each, list) else each for each in expected
    ]
    assert "corrects 1 earlier row, and repeats 1." in caplog.text


def test_a_later_file_needs_no_weights_but_must_agree_on_pairs(tmp_path):
    old = write_jsonl(tmp_path / "old.jsonl", [{"text": f"it is {each}", "label": each, "n": 3} for each in "ab"])
    new = write_csv(tmp_path / "new.csv", ["it is new"], ["a"])
    assert load_splits(old, ReadOptions(weight_column="n"), later=[new]).train.weights.tolist() == [3, 3, 1]
    paired = write_jsonl(tmp_path / "pairs.jsonl", [{"text": "one text", "text_pair": "another", "label": "a"}])
    with pytest.raises(UserError, match="has pairs of texts"):
        load_splits(new, later=[paired])

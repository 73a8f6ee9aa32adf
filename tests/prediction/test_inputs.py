"""Whatever holds the texts, the model reads the same."""

from types import SimpleNamespace

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from hf_textclf import Predictor, UserError
from hf_textclf.prediction.inputs import beside, sides_of
from hf_textclf.prediction.predictions import Predictions
from hf_textclf.text.columns import parts, to_utf8

TEXTS = ["é", None, "a text of more than twelve bytes", ""]
TICKETS = {"id": [1, 2, 3], "subject": ["Hi", None, 7.0], "body": ["there", "alone", ""]}
WORDS = TICKETS | {"subject": ["Hi", None, "7"]}


def read(texts, trained_on=None, pairs=False):
    sides = sides_of(texts, trained_on or {}, pairs)
    pieces = [to_utf8(sides, rows) for rows in parts(sides, 50)]
    return [piece.text(index) for piece in pieces for index in range(len(piece.offsets) - 1)]


@pytest.mark.parametrize(
    "holder",
    [
        tuple,
        iter,
        lambda texts: [pd.NA if text is None else text for text in texts],
        lambda texts: np.array([text or "" for text in texts]),
        lambda texts: np.array(texts, object)[:, None],
        *(lambda texts, kind=kind: pd.Series(texts, dtype=kind) for kind in (object, "str", "string", "category")),
        *(
            lambda texts, kind=kind: pa.array(["x", *texts], kind)[1:]
            for kind in ("string", "large_string", "string_view")
        ),
        lambda texts: pa.chunked_array([texts[:1], [], texts[1:]], pa.string()),
        lambda texts: pa.array(texts).dictionary_encode(),
        pl.Series,
        lambda texts: pl.Series(texts, dtype=pl.Categorical),
        lambda texts: datasets.Dataset.from_dict({"text": texts})["text"],
        lambda texts: pd.DataFrame({"any name": texts}),
        lambda texts: [{"text": text, "id": 1} for text in texts],
    ],
)
def test_a_column(holder):
    assert read(holder(TEXTS)) == [text or "" for text in TEXTS]


def test_what_fit_takes_for_a_text_is_taken():
    assert read(["cut \ud83d", 42, 7.0, np.nan, b"\xc3\xa9"]) == ["cut ?", "42", "7", "", "é"]


def test_arrows_bytes_are_not_copied():
    column = pa.array(["first", "second"])
    assert pa.py_buffer(to_utf8([column], slice(1, 2)).content).address == column.buffers()[2].address


@pytest.mark.parametrize(
    "table",
    [
        TICKETS,
        pd.DataFrame(TICKETS),
        pl.DataFrame(WORDS),
        pa.table(WORDS),
        datasets.Dataset.from_dict(WORDS),
        pd.DataFrame(TICKETS).to_dict("records"),
        list(zip(TICKETS["subject"], TICKETS["body"], strict=True)),
    ],
    ids=type,
)
def test_the_columns_of_training_are_joined_or_paired(table):
    assert read(table, {"text": ["subject", "body"]}) == ["Hi there", "alone", "7"]
    assert read(table, {"text": ["subject"], "text_pair": ["body"]}, True) == ["Hi", "there", "", "alone", "7", ""]


@pytest.mark.parametrize(
    "wrong",
    [
        "one",
        [1, 2],
        pd.DataFrame([["a", "b"]], columns=["text"] * 2),
        [["a", "b"]],
        np.array([["a", "b"]]),
        None,
        {"text": "a"},
    ],
)
def test_what_is_not_a_list_of_texts_is_refused(wrong):
    with pytest.raises(UserError):
        read(wrong)


def test_a_missing_column_is_named():
    with pytest.raises(UserError, match="'subject', 'body'"):
        read({"subject": ["Hi"]}, {"text": ["subject", "body"]})
    with pytest.raises(UserError, match="compares two texts"):
        read(["alone"], pairs=True)
    assert read([], pairs=True) == []


@pytest.mark.parametrize("kind", [pa.string(), pa.binary()])
def test_a_cut_off_character_in_an_arrow_column_is_read_as_in_bytes(kind):
    cells = [b"cut \xe5\xa5", None, b"whole"]
    column = pa.array(cells).view(kind)
    assert read(column) == read(pa.chunked_array([column]).dictionary_encode()) == read(cells)
    assert read(pa.table({"text": column, "text_pair": column}), pairs=True)[::2] == read(cells)


@pytest.mark.parametrize(
    ("problem_type", "field", "expected"),
    [("multi_label_classification", "labels", [[], ["b"]]), ("single_label_classification", "label", [None, "b"])],
)
def test_datasets_map_where_the_first_batch_gets_no_label(problem_type, field, expected):
    config = SimpleNamespace(problem_type=problem_type, num_labels=2, id2label={0: "a", 1: "b"}, label_thresholds=None)

    def predict(batch):
        logits = np.array([[-5, 5 if text == "sure" else -5] for text in batch["text"]], np.float32)
        return beside(batch, Predictions(logits, np.ones(len(logits), bool), config), min_score=0.9)

    rows = datasets.Dataset.from_dict({"text": ["unsure", "sure"]})
    assert rows.map(predict, batched=True, batch_size=1, writer_batch_size=1)[f"predicted_{field}"][:] == expected


@pytest.mark.parametrize("has_pyarrow", [True, False])
def test_a_polars_frame_stays_one(has_pyarrow, trained, monkeypatch):
    monkeypatch.setattr("hf_textclf.prediction.inputs.find_spec", lambda name: has_pyarrow)
    predictor, texts = Predictor.from_pretrained(trained()), ["crisp cider", None, "😀"]
    frame = pl.DataFrame({"text": texts, "predicted_label": [1, 2, 3]})
    labelled = predictor(frame, top_k=2, min_score=0.6)
    assert labelled[:, :2].equals(frame) and frame.width == 2
    assert labelled["predicted_label_2"].to_list() == ["apple", None, None]
    assert labelled["predicted_labels"].list.len().to_list() == [2, 2, 2]

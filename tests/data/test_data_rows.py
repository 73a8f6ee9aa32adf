import io
import os
import subprocess
import sys

import pytest

from hf_textclf.data.arriving import arriving_texts
from hf_textclf.data.options import ReadOptions
from hf_textclf.data.rows import read_rows


def texts(source, **options):
    return [text for rows in read_rows(source, ReadOptions(**options)) for text in rows.texts.to_pylist()]


@pytest.mark.parametrize("ending", ["", "\n"])
def test_one_row_for_each_plain_line(ending, saved, any_block_size):
    lines = ["Review, please", "", "a\u2028b\x85c\x0cd\re", " ", '"open, quote', "null", "tab\there", "last, line"]
    assert texts(saved("\n".join(lines) + ending, "lines.txt")) == lines


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'id,text\n1,"one, two"\n\n3,\n4,007\n\n'),
        ("a.csv", "text\none, two\n\n\n007\n"),
        ("a.csv", "text,id\none, two,1\n,2\n,\n007,4"),
        ("a.csv", '"one, two"\n\n""\n007'),
        ("a.jsonl", '{"text": "one, two"}\n\n{"text": null}\n{"text": "007"}\n'),
        ("a.json", '["one, two", "", null, "007"]'),
        ("a.txt", "__label__a one, two\n\n__label__b\n__label__a 007\n"),
    ],
    ids=range(7),
)
def test_blank_rows_keep_their_place(name, content, saved, any_block_size):
    assert texts(saved(content, name)) == ["one, two", "", "", "007"]


@pytest.mark.parametrize(
    "content",
    [
        "很好吃，会再来\n太慢了\n",
        "id,text\n1,很好吃，会再来\n2,太慢了\n",
        '{"text": "很好吃，会再来"}\n{"text": "太慢了"}',
    ],
    ids=["lines", "csv", "json lines"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_standard_input(content, encoding, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode(encoding))))
    assert texts("-") == ["很好吃，会再来", "太慢了"]


def test_a_format_can_be_forced(saved):
    path = saved("good food\t1\ncold soup\t0\n", "a.txt")
    assert texts(path) == ["good food", "cold soup"]
    assert texts(path, format="lines") == ["good food\t1", "cold soup\t0"]


def test_columns_stay_as_typed(saved):
    (rows,) = read_rows(saved("id,text,price\n007,good food,1.50\nNA,cold soup,\n"))
    assert rows.table.to_pydict() == {"id": ["007", "NA"], "text": ["good food", "cold soup"], "price": ["1.50", ""]}
    (rows,) = read_rows(saved('{"day": "2024-01-02", "text": "good food", "n": 1}\n' * 2, "a.jsonl"))
    assert rows.table.to_pylist()[1] == {"day": "2024-01-02", "text": "good food", "n": 1}


def test_rows_come_in_chunks(saved):
    assert [len(rows.texts) for rows in read_rows(saved("some words\n" * 150_000, "a.txt"))] == [50_000] * 3


def test_predicting_from_csv_imports_no_heavy_library(saved):
    # The package is replaced by an empty one, so that only the data layer's own imports count.
    script = """
import importlib.util, sys
sys.modules["hf_textclf"] = importlib.util.module_from_spec(importlib.util.find_spec("hf_textclf"))
import hf_textclf.data.labels, hf_textclf.data.writing
from hf_textclf.data.rows import read_rows
list(read_rows(sys.argv[1]))
print(sorted({"datasets", "sklearn", "python_calamine", "xlsxwriter"} & set(sys.modules)))
"""
    result = subprocess.run([sys.executable, "-c", script, saved("text\nhello\n")], capture_output=True, text=True)
    assert result.stdout == "[]\n"


@pytest.mark.parametrize(
    ("content", "is_streamed"),
    [
        (b"\xef\xbb\xbfone, two\r\n\r\n[sic] caf\xc3\xa9", True),
        ("很好吃，会再来\n太慢了\n".encode("gbk"), True),
        (b'{"text": "one", "n": 1}\n\n{"text": null}\n{"text": 2}', True),
        (b"id,text\n1,one\n", False),
        (b'[{"text": "one"}]', False),
        (b'{"review": "good food"}\n', False),
        (b"__label__a one\n", False),
        (b"one\rtwo\r", False),
        ("one\ntwo".encode("utf-16"), False),
    ],
)
def test_a_pipe_gives_the_texts_that_a_file_would(content, is_streamed, saved):
    pipe = io.BufferedReader(io.BytesIO(content))
    batches = arriving_texts(pipe, ReadOptions())
    if is_streamed:
        assert [text for batch in batches for text in batch] == texts(saved(content, "input"))
    else:
        assert batches is None and pipe.read() == content


def test_a_line_is_given_before_the_next_arrives():
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as pipe, os.fdopen(writing, "wb", buffering=0) as sender:
        sender.write(b'{"a": "one", "b": "two", "c": "three"}\n')
        batches = arriving_texts(pipe, ReadOptions(as_trained={"text": ["a", "b"], "text_pair": ["c"]}))
        assert next(batches) == [("one two", "three")]

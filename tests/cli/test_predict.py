import csv
import json
import subprocess
import sys

import pytest
from samples import QUICK, reviews

from hf_textclf import TextClassifier


def rows_of(printed):
    return [json.loads(line) for line in printed.out.splitlines()]


def test_a_line_is_printed_for_each_row(command, trained, tmp_path):
    (tmp_path / "texts.txt").write_text("crisp cider\n\n\u200b\nstripes\u2028gallop", "utf-8")
    rows = rows_of(command("predict", trained(), tmp_path / "texts.txt", "--min-score", 0.5))
    assert [row["label"] for row in rows] == ["apple", None, None, "zebra"]
    assert [list(row) for row in rows[:2]] == [["label", "score"], ["label", "score", "unreadable"]]


def test_a_file_and_text_give_the_same_rows_and_say_which_were_cut(command, tmp_path):
    TextClassifier(**QUICK, max_tokens=3).fit(*reviews()).save_pretrained(tmp_path / "model")
    texts = ["lassi chutney", "we saw a crisp cider", " "]
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    typed = rows_of(command("predict", tmp_path / "model", "--top-k", 2, *(f"--text={text}" for text in texts)))
    assert typed == rows_of(command("predict", tmp_path / "model", tmp_path / "texts.txt", "--top-k", 2))
    assert [list(row)[4:] for row in typed] == [[], ["truncated"], ["unreadable"]]
    assert "--text-pair" in command("predict", tmp_path / "model", "--text", "a", "--text-pair", "b", status=1).err


def test_the_most_uncertain_rows_come_with_their_own_columns(command, trained, tmp_path):
    (tmp_path / "texts.txt").write_text("crisp cider\nwe saw it today\nlassi chutney")
    rows = rows_of(command("predict", trained(), tmp_path / "texts.txt", "--most-uncertain", 1))
    assert [(row["text"], row["predicted_score"] < 0.9) for row in rows] == [("we saw it today", True)]


def test_the_inputs_columns_are_kept(command, trained, reviews_csv, tmp_path):
    command("predict", trained(), reviews_csv, "--output", tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0])[:4] == ["text", "label", "predicted_label", "predicted_score"]
    assert [row["predicted_label"] for row in rows] == reviews()[1]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".json", ".jsonl", ".xlsx", ".parquet"])
def test_only_an_unchanged_earlier_output_is_replaced(suffix, command, trained, reviews_csv):
    output = reviews_csv.with_name(f"out{suffix}")
    output.write_text("precious")
    assert "--overwrite" in command("predict", trained(), reviews_csv, "--output", output, status=1).err
    assert output.read_text() == "precious"
    command("predict", trained(), reviews_csv, "--output", output, "--overwrite")
    command("predict", trained(), "--text", "cider", "--output", output)
    assert "is the input" in command("predict", trained(), output, "--output", output, status=1).err
    output.write_bytes(edited := output.read_bytes() + b"checked")
    assert "--overwrite" in command("predict", trained(), reviews_csv, "--output", output, status=1).err
    assert output.read_bytes() == edited


def test_a_file_that_appears_during_the_run_is_kept(command, trained, reviews_csv, monkeypatch):
    output = reviews_csv.with_name("out.csv")
    monkeypatch.setattr("hf_textclf.cli.predict.beside", lambda table, *_: output.write_text("precious") and table)
    assert "--overwrite" in command("predict", trained(), reviews_csv, "--output", output, status=1).err
    assert output.read_text() == "precious"


@pytest.mark.parametrize("family", ["cnn", "lstm"])
def test_a_pipe_is_answered_line_by_line_with_nothing_heavy_imported(family, command, trained):
    command("predict", trained(family), "--text", "a first call may have to compile")
    script = f"""
import signal, sys
from hf_textclf.cli import main
signal.alarm(100)
main(["predict", {str(trained(family))!r}, "-"])
print([name for name in ("torch", "transformers", "pyarrow", "scipy.linalg", "sklearn") if name in sys.modules])"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as child:
        for text, label in (("crisp cider", "apple"), ("lassi chutney", "mango")):
            child.stdin.write(f"{text}\n")
            assert json.loads(child.stdout.readline())["label"] == label
        assert child.communicate()[0] == "[]\n"


def test_the_file_may_follow_a_flag(command, trained, reviews_csv):
    usual = command("predict", trained(), reviews_csv, "--top-k", 2, "--header").out
    assert command("predict", trained(), "--top-k", 2, "--header", reviews_csv).out == usual

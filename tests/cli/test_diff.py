import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from samples import CUES, QUICK, distinct_texts, pairs, reviews, write_csv
from scipy import stats

from hf_textclf import Predictor, TextClassifier, UserError, diff


def cued(labels, seed=0):
    """Texts that the trained model gets right, and that are not near-copies."""
    fillers = distinct_texts(len(labels), seed)
    return [f"{' '.join(CUES[label][:3])} {filler}" for label, filler in zip(labels, fillers, strict=True)]


LABELS = list(CUES) * 10
TEXTS = cued(LABELS)


@pytest.fixture
def edited(trained, tmp_path):
    """edited(apple="mango") is a copy of the trained model that says mango where it said apple."""

    def copy(summary=None, source=None, **names):
        folder = shutil.copytree(source or trained(), tmp_path / f"model{len(list(tmp_path.glob('model*')))}")
        config = json.loads((folder / "config.json").read_bytes())
        config["id2label"] = {index: names.get(name, name) for index, name in config["id2label"].items()}
        config["label2id"] = {name: int(index) for index, name in config["id2label"].items()}
        (folder / "config.json").write_text(json.dumps(config))
        path = folder / "training_summary.json"
        path.write_text(json.dumps(json.loads(path.read_bytes()) | (summary or {})))
        return folder

    return copy


@pytest.fixture
def worse(edited):
    return edited(apple="mango", mango="apple")


@pytest.fixture
def test_csv(tmp_path):
    return write_csv(tmp_path / "test.csv", TEXTS, LABELS)


def test_only_a_worse_model_exits_with_1(trained, worse, command, test_csv):
    found = json.loads(command("diff", trained(), worse, test_csv, "--json", status=1).out)
    assert (found["fixed"], found["broken"], found["old"]["accuracy"], found["verdict"]) == (0, 20, 1, "worse")
    assert found["p_value"] == pytest.approx(stats.binomtest(0, 20).pvalue)
    assert {each["label"]: each["broken"] for each in found["lost"]} == {"apple": 10, "mango": 10}
    assert found == diff(trained(), worse, TEXTS, LABELS)
    printed = command("diff", worse, trained(), test_csv).out
    assert "The new model is better" in printed and "Labels that gained most" in printed
    assert "No clear difference" in command("diff", trained(), trained(), test_csv).out


def test_every_error_exits_with_2(trained, command, test_csv, tmp_path, monkeypatch):
    typo = write_csv(tmp_path / "typo.csv", TEXTS, ["zebar", *LABELS[1:]])
    for arguments, cause in [
        ([tmp_path / "nowhere", test_csv], "nowhere"),
        ([trained(), tmp_path / "no.csv"], "does not exist"),
        ([trained(), typo], "'zebar'"),
        ([trained(), test_csv, "--label-column", "topic"], "no column 'topic'"),
        ([trained(), test_csv, "--group-column", "customer"], "no column 'customer'"),
        ([trained(), test_csv, "--output", test_csv], "is the input"),
        ([trained(), test_csv, "--jsno"], "--json"),
    ]:
        assert cause in command("diff", trained(), *arguments, status=2).err
    monkeypatch.setattr("hf_textclf.cli.diff.diff", lambda *_, **__: 1 / 0)
    assert "ZeroDivisionError" in command("diff", trained(), trained(), test_csv, status=2).err


@pytest.mark.parametrize("most_rows_searched", [1000, 10])
def test_near_copies_and_groups_are_one_piece_of_evidence(trained, worse, monkeypatch, most_rows_searched):
    monkeypatch.setattr("hf_textclf.evaluation.intervals.MOST_ROWS_SEARCHED", most_rows_searched)
    texts = [*cued(["zebra"] * 10), *(f"{TEXTS[1]} {number}" for number in range(40))]
    found = diff(trained(), worse, texts, ["zebra"] * 10 + ["apple"] * 40)
    assert (found["broken"], found["clusters"], found["verdict"]) == (40, 11, "unclear")
    frame = pd.DataFrame({"text": TEXTS, "label": LABELS, "customer": np.arange(30) // 10})
    assert diff(trained(), worse, frame, group_column="customer")["verdict"] == "unclear"


def test_the_verdict_leaves_out_rows_that_either_model_trained_on(trained, edited):
    forgetful = edited(apple="mango", mango="apple")
    (forgetful / "training_summary.hashes").unlink()
    texts, labels = reviews(24)  # but for a few that were held out
    found = diff(trained(), forgetful, texts + cued(["zebra"] * 20), labels + ["zebra"] * 20)
    assert found["seen_rows"]["old"] == 44 - found["unseen"]["rows"] and not found["seen_rows"]["new"]
    assert (found["broken"], found["verdict"]) == (16, "unclear")
    found = diff(trained(), forgetful, texts, labels)
    assert (found["unseen"], found["verdict"]) == (None, "worse")


def test_the_broken_rows_keep_their_columns(trained, worse, tmp_path):
    frame = pd.DataFrame({"id": range(30), "text": ["", *TEXTS[1:]], "label": LABELS, "note": "=1+1"})
    diff(trained(), worse, frame, output=tmp_path / "broken.csv")
    rows = pd.read_csv(tmp_path / "broken.csv")
    assert rows.id.tolist() == [row for row in range(30) if row % 3] and set(rows.note) == {"'=1+1"}
    assert (rows.old_label == rows.label).all() and (rows.new_label != rows.label).all()
    diff(trained(), trained(), frame, output=tmp_path / "broken.csv")
    assert pd.read_csv(tmp_path / "broken.csv").empty


@pytest.mark.parametrize("name", ["texts.txt", "log.csv"])
def test_without_labels(trained, worse, command, tmp_path, name):
    texts = [f"{text}{', and' * (row % 3)}" for row, text in enumerate(TEXTS)]
    (tmp_path / "texts.txt").write_text("\n".join(texts))
    pd.DataFrame({"id": range(30), "text": texts, "channel": "mail", "topic": "x"}).to_csv(tmp_path / "log.csv")
    printed = command("diff", trained(), worse, tmp_path / name, "--json", "--output", tmp_path / "changed.jsonl")
    found = json.loads(printed.out)
    assert (found["changed_share"], found["fixed"], found["verdict"]) == (2 / 3, None, None)
    assert {"old": "apple", "new": "mango", "rows": 10} in found["changes"]
    assert json.loads((tmp_path / "changed.jsonl").read_text().splitlines()[0])["text"] == texts[1]
    assert found == diff(trained(), worse, texts)
    assert "66.7% (20 rows)" in command("diff", trained(), worse, tmp_path / name).out


def test_labels_are_matched_by_name(trained, edited):
    labels = ["zebra"] * 10 + ["apple"] * 10 + ["peach"] * 20
    texts = cued([label.replace("peach", "mango") for label in labels])
    found = diff(trained(), edited(zebra="Apple", apple="zebra", mango="peach"), texts, labels)
    assert (found["added_labels"], found["removed_labels"]) == (["peach"], ["mango"])
    assert (found["fixed"], found["broken"], found["verdict"]) == (20, 20, "unclear")
    assert (found["shared_labels"]["rows"], found["shared_labels"]["verdict"]) == (20, "worse")
    with pytest.raises(UserError, match="share no label"):
        diff(trained(), edited(zebra="0", apple="1", mango="2"), TEXTS, LABELS)


def test_a_withheld_label_is_right_only_where_no_label_fits(trained):
    cautious = Predictor.from_pretrained(trained(), min_score=0.5)
    texts, labels = [*map(" ".join, CUES.values()), "qqq", "zzz", "xxx"], [*CUES, "other", "other", "zebra"]
    found = diff(trained(), cautious, texts, labels, other="other")
    assert (found["without_label"], found["fixed"]) == ({"old": 0, "new": 3}, 2)
    assert found["new"]["accuracy"] == 5 / 6 and found["gained"][0]["label"] is None


def test_each_model_reads_its_own_columns(trained, edited):
    old = edited({"columns": {"text": ["subject"], "label": ["label"]}})
    frame = pd.DataFrame({"subject": TEXTS[:1] * 30, "text": TEXTS, "label": LABELS})
    assert diff(old, trained(), frame)["fixed"] == diff(old, trained(), frame[["subject", "text"]])["changed"] == 20


def test_multi_label(trained, edited, command, tmp_path):
    TextClassifier(**QUICK | {"epochs": 10}).fit(*pairs(150, 0)).save_pretrained(old := tmp_path / "multi")
    new, (texts, labels) = edited(source=old, mango="peach"), pairs(60, 7)
    found = diff(old, new, texts, labels, output=tmp_path / "broken.parquet")
    said = Predictor.from_pretrained(old).predict(texts)
    right = [each for each, given in zip(said, labels, strict=True) if sorted(each) == given and "mango" in given]
    assert (found["metric"], found["verdict"], found["broken"]) == ("macro_f1", "worse", len(right))
    assert {"old": "mango", "new": None, "rows": sum("mango" in each for each in said)} in found["changes"]
    assert found["shared_labels"]["difference"] == 0
    assert all("peach" in each for each in pd.read_parquet(tmp_path / "broken.parquet").new_labels)
    with pytest.raises(UserError, match="Give two of one type"):
        diff(trained(), old, texts)


def test_regression_on_pairs(command, tmp_path):
    def rows(count, seed, values):
        texts, labels = reviews(count, seed, values)
        return pd.DataFrame({"text": distinct_texts(count, seed), "text_pair": texts, "label": labels})

    for name, values in {"old": [0.5, 1.5, 2.5], "new": [3.5, 4.5, 5.5]}.items():
        frame = rows(60, 0, values)
        TextClassifier(**QUICK).fit(frame[["text", "text_pair"]], frame.label).save_pretrained(tmp_path / name)
    models, test = (tmp_path / "old", tmp_path / "new"), rows(30, 1, [0.5, 1.5, 2.5])
    test.to_csv(tmp_path / "test.csv", index=False)
    assert "RMSE, new" in command("diff", *models, tmp_path / "test.csv", "--output", tmp_path / "b.csv", status=1).out
    assert (pd.read_csv(tmp_path / "b.csv").eval("new_value - old_value") > 1).all()
    assert diff(*models, test.drop(columns="label"))["mean_change"] == pytest.approx(3, abs=0.5)


def test_scoring_imports_nothing_slow(trained, test_csv, tmp_path):
    code = f"""
import sys
from hf_textclf.cli import main
model, data = {str(trained())!r}, {str(test_csv)!r}
assert not main(["diff", model, model, data, "--output", "broken.csv"])
assert not main(["evaluate", model, data, "--by", "label", "--report", "report.html"])
assert not {{"torch", "transformers", "sklearn", "scipy.stats"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)

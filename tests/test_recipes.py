"""Runs docs/recipes.md on the real tools."""

import json
import subprocess
from collections import Counter
from pathlib import Path

import polars as pl
import pytest
from engines import documented, need
from samples import reviews

from hf_textclf import Predictor

POLARS, DUCKDB, MLFLOW_MODEL, MLFLOW, DATATROVE, JAVASCRIPT = documented("tests/test_recipes.py", "recipes.md")
TEXTS, LABELS = reviews(30)
NODE_MODULES = Path(__file__).parent / "javascript" / "node_modules"


def run(code):
    exec(code, names := {})
    return names


def test_polars(users_folder):
    labelled = run(POLARS)["labelled"]
    assert labelled["predicted_label"].to_list() == LABELS
    assert pl.read_parquet("labelled.parquet").equals(labelled)


def test_duckdb(users_folder):
    need(["duckdb"])
    names = run(DUCKDB)
    assert dict(names["counts"]) == Counter(LABELS)
    names["predictor"] = Predictor.from_pretrained("my-model", min_score=0.6)
    assert names["database"].sql("SELECT classify(NULL), classify('crisp cider')").fetchall() == [(None, "apple")]


def test_mlflow(users_folder):
    need(["mlflow"])
    Path("mlflow_model.py").write_text(MLFLOW_MODEL)
    assert run(MLFLOW)["results"]["label"].tolist() == LABELS


def test_datatrove(users_folder):
    need(["datatrove"])
    pl.DataFrame({"text": TEXTS}).write_parquet("documents/0.parquet", mkdir=True)
    label = run(DATATROVE)["keep"].label
    kept = pl.read_parquet("kept/*.parquet")
    assert kept["text"].to_list() == [text for text, each in zip(TEXTS, LABELS, strict=True) if each == label]


def test_javascript(users_folder, command):
    need(programs=["node"], folders=[NODE_MODULES])
    command("export", "my-model", "--output", "my-onnx")
    Path("node_modules").symlink_to(NODE_MODULES)
    texts = [*TEXTS, "", "😀 CRÏSP cider!", "[PAD] https://example.com/a @someone 12"]
    Path("classify.mjs").write_text(
        f"""{JAVASCRIPT}
        import {{readFile}} from "node:fs/promises";
        const classify = await loadClassifier(name => readFile(`my-onnx/${{name}}`));
        for (const text of {json.dumps(texts)}) console.log(JSON.stringify(await classify(text)));
        """
    )
    found = map(json.loads, subprocess.check_output(["node", "classify.mjs"], text=True).splitlines())
    assert list(found) == [
        {"label": row["label"], "score": pytest.approx(row["score"], abs=1e-4)}
        for row in Predictor.from_pretrained("my-model", exact=True).score(texts).rows()
    ]

"""`hf-textclf train` as a whole process: beside an earlier release, beside fastText, and on millions of rows."""

import json
import os
import random
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import fasttext
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from corpus import read, sentences
from peers import cleaned
from processes import process_seconds, seconds_and_bytes
from workbench import Workbench

from hf_textclf import Predictor

ROOT = Path(__file__).resolve().parent.parent
SAMPLE = ROOT / "examples" / "reviews_en.csv"
EARLIER, EARLIER_COMMIT = "release 0.2.0", "ec4d3f8"
TEST_REVIEWS, UNUSED_REVIEWS = 1600, 1600  # the recipe was chosen on the second lot
MANY_LABELS, WORDS_A_PHRASE = 2000, 5
FASTTEXT_TRAINING = """
import os, sys, fasttext
options = {"epoch": 5, "wordNgrams": 2, "dim": 10, "thread": os.cpu_count(), "verbose": 0}
fasttext.train_supervised(sys.argv[1], **options).save_model(sys.argv[2])
"""


def beside_earlier_release(bench: Workbench) -> None:
    earlier = _checkout(bench)
    for name, data in (("reviews_en.csv, 150 rows", SAMPLE), ("banking77", bench.data / "banking77/train.jsonl.gz")):
        ours = partial(_seconds_from, ROOT, _train(bench, data))
        theirs = partial(_seconds_from, earlier, _train(bench, data, "trained-earlier"))
        ours(), theirs()  # each compiles its kernels once
        bench.compare(f"`train` on {name}", 1, ours, {EARLIER: theirs})


def on_a_busy_machine(bench: Workbench) -> None:
    idle = partial(_seconds_from, ROOT, _train(bench, SAMPLE))

    def busy() -> float:
        with _busy_processes(2):
            return idle()

    bench.compare("`train` on 150 rows, beside two busy processes", 1, busy, {"an idle machine": idle})


def beside_fasttext(bench: Workbench) -> None:
    """IMDB's sentences, each with its review's label. We read a CSV file, and fastText reads cleaned lines."""
    reviews = _shuffled_reviews(bench)
    train, test = _sentence_rows(reviews[TEST_REVIEWS + UNUSED_REVIEWS :]), _sentence_rows(reviews[:TEST_REVIEWS])
    table, lines, model = (bench.scratch / f"sentences.{kind}" for kind in ("csv", "txt", "bin"))
    train.to_csv(table, index=False)
    lines.write_text("".join("__label__" + train["label"] + " " + cleaned(list(train["text"])) + "\n"), "utf-8")
    scores = []

    def ours() -> float:
        seconds = _seconds_from(ROOT, _train(bench, table))
        scores.append(
            np.mean(Predictor.from_pretrained(bench.scratch / "trained").predict(test["text"]) == test["label"])
        )
        return seconds

    def theirs() -> float:
        seconds = process_seconds([sys.executable, "-c", FASTTEXT_TRAINING, lines, model])
        found, _ = fasttext.load_model(str(model)).predict(cleaned(list(test["text"])))
        scores.append(np.mean([labels[0] for labels in found] == "__label__" + test["label"]))
        return seconds

    bench.compare(f"`train` on {len(train):,} sentences", 1, ours, {"fastText": theirs})
    means = [f"{100 * np.mean(scores[first::2]):.2f}%" for first in (0, 1)]
    bench.report(f"Its mean accuracy on {len(test):,} sentences of other reviews", " against ".join(means))


def millions_of_rows(bench: Workbench) -> None:
    """Synthetic texts, joined from phrases of IMDB's reviews. One phrase tells the class, or one of the two tags."""
    rows = _sentence_rows(_shuffled_reviews(bench)[:17_000])
    words = rows["text"].str.split()
    starts = [range(0, len(each) - WORDS_A_PHRASE + 1, WORDS_A_PHRASE) for each in words]
    phrases = pa.array(
        [" ".join(each[at:][:WORDS_A_PHRASE]) for each, ats in zip(words, starts, strict=True) for at in ats]
    )
    classes = pa.array(np.repeat(rows["label"], list(map(len, starts))))
    tags, draw = pa.array([f"tag{number}" for number in range(MANY_LABELS)]), np.random.default_rng(0)
    for kind in ("two classes", f"{MANY_LABELS:,} labels, two a row"):
        for count in (500_000, 5_000_000):
            chosen = draw.integers(len(phrases), size=(3, count))
            labels = classes.take(chosen[0])
            if "labels" in kind:
                own = ((MANY_LABELS + 1) ** draw.random((count, 2))).astype(int) - 1  # by Zipf's law
                labels = pa.ListArray.from_arrays(2 * np.arange(count + 1), tags.take(own.ravel()))
                chosen = [*chosen, own[:, 0]]
            texts = pc.binary_join_element_wise(*map(phrases.take, chosen), " ")
            pq.write_table(pa.table({"text": texts, "label": labels}), path := bench.scratch / "rows.parquet", 50_000)
            seconds, peak = seconds_and_bytes(_train(bench, path))
            epochs = json.loads((bench.scratch / "trained" / "training_summary.json").read_bytes())["epochs"]
            bench.report(
                f"`train` on {count:,} rows, {kind}", f"{seconds:.0f} s, {peak / 1e9:.2f} GB, epochs: {epochs}"
            )


def _train(bench: Workbench, data: Path, output: str = "trained") -> list[object]:
    folder = bench.scratch.resolve() / output
    return [sys.executable, "-m", "hf_textclf", "train", data.resolve(), "--output", folder, "--overwrite"]


def _checkout(bench: Workbench) -> Path:
    if not (folder := bench.scratch.resolve() / EARLIER_COMMIT).exists():
        with (
            subprocess.Popen(["git", "archive", EARLIER_COMMIT], cwd=ROOT, stdout=subprocess.PIPE) as git,
            tarfile.open(fileobj=git.stdout, mode="r|") as archive,
        ):
            archive.extractall(folder, filter="data")
        process_seconds([sys.executable, "-m", "compileall", folder / "hf_textclf"])
    return folder


def _seconds_from(checkout: Path, command: list[object]) -> float:
    """Each run has its own seed, or it would find its model's tables in the cache."""
    seeded = [*command, "--seed", random.randrange(2**31)]
    return process_seconds(seeded, cwd=checkout, env=os.environ | {"PYTHONPATH": str(checkout)})


@contextmanager
def _busy_processes(count: int) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


def _shuffled_reviews(bench: Workbench) -> list[tuple[str, str]]:
    reviews = [each for split in ("train", "test") for each in zip(*read(bench.data / "imdb", split), strict=True)]
    random.Random(0).shuffle(reviews)
    return reviews


def _sentence_rows(reviews: list[tuple[str, str]]) -> pd.DataFrame:
    rows = [(sentence, label) for text, label in reviews for sentence in sentences([text])]
    random.Random(0).shuffle(rows)
    return pd.DataFrame(rows, columns=["text", "label"])

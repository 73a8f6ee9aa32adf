"""Whole processes, from their start to their end, and the room that an install and a model take."""

import csv
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from peers import cleaned
from processes import peak_memory, process_seconds
from workbench import Workbench

from hf_textclf.publishing.compressing import compress

ROOT = Path(__file__).parent.parent
MILLION = 1_000_000
FASTTEXT_LOOP = """
import itertools, sys, fasttext
model = fasttext.load_model(sys.argv[1])
with open(sys.argv[2], encoding="utf-8") as lines:
    while batch := [line[:-1] for line in itertools.islice(lines, 10_000)]:
        labels, scores = model.predict(batch)
        sys.stdout.writelines(f"{label[0]} {score[0]}\\n" for label, score in zip(labels, scores))
"""


def start(bench: Workbench) -> None:
    command = _predict(bench, "--text", "A fine film.")
    process_seconds(command)  # fills the caches, as `train` does
    importing = {'`python -c "import torch"`': partial(process_seconds, [sys.executable, "-c", "import torch"])}
    bench.compare("`predict --text`, whole process", 1, partial(process_seconds, command), importing)
    bench.report("Its peak memory", peak_memory(command))
    explain = [sys.executable, "-m", "hf_textclf", "explain", bench.model(), "--text", "A fine film."]
    bench.compare("`explain --text`, whole process", 1, partial(process_seconds, explain), importing)


def million(bench: Workbench) -> None:
    """We read a CSV file of raw texts, and write it again with the results. fastText reads cleaned lines."""
    table, lines = bench.scratch / "million.csv", bench.scratch / "million.txt"
    with table.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([["text"], *zip(islice(cycle(bench.messy), MILLION))])
    lines.write_text("\n".join(islice(cycle(cleaned(bench.messy)), MILLION)) + "\n", "utf-8")
    commands = {"fastText's Python loop": [sys.executable, "-c", FASTTEXT_LOOP, bench.fasttext(), lines]}
    if program := shutil.which("fasttext"):
        commands["`fasttext predict-prob`"] = [program, "predict-prob", bench.fasttext(), lines]
    ours = _predict(bench, table, "--output", bench.scratch / "labelled.csv", "--overwrite")
    for name, command in commands.items():
        peer = {name: partial(process_seconds, command)}
        bench.compare("`predict FILE --output FILE`, a million rows", 1, partial(process_seconds, ours), peer, 3)
    bench.report("Its peak memory", peak_memory(ours))


def compressed(bench: Workbench) -> None:
    small = bench.scratch / "compressed"
    result = compress(bench.model(), small, bench.data / "sst2" / "test.jsonl.gz", overwrite=True)
    for name, size, scores in (
        ("A model's folder", result.bytes_before, result.scores_before),
        ("After `compress`", result.bytes_after, result.scores_after),
    ):
        bench.report(name, f"{size / 1e6:.1f} MB, {100 * scores['accuracy']:.1f}% on sst2")


def install(bench: Workbench) -> None:
    """It downloads the packages."""
    with tempfile.TemporaryDirectory() as folder:
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--target", folder]
        subprocess.run([*pip, "--requirement", ROOT / "requirements" / "predict.txt"], check=True)
        subprocess.run([*pip, "--no-deps", ROOT], check=True)
        size = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
    bench.report("The install for predicting only", f"{size / 1e6:.0f} MB")


def _predict(bench: Workbench, *arguments: object) -> list[object]:
    return [sys.executable, "-m", "hf_textclf", "predict", bench.model(), *arguments]

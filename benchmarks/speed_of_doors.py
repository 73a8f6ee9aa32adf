"""Each way in and each model option, beside the plain Python call on the default model."""

import csv
import json
import subprocess
import sys
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from transformers import pipeline
from workbench import Workbench, seconds

MILLION = 1_000_000
OPTIONS = [
    ("cnn", {"embedding_mode": "static"}),
    ("cnn", {"embedding_mode": "multichannel"}),
    ("cnn", {"num_hidden_layers": 2}),
    ("lstm", {"cell": "gru"}),
    ("lstm", {"cell": "peephole"}),
]


def doors(bench: Workbench) -> None:
    folder = bench.model()
    one_text = partial(_seconds, "-m", "hf_textclf", "predict", folder, "--text", "A fine film.")
    importing = {"importing `PreTrainedModel`": partial(_seconds, "-c", "from transformers import PreTrainedModel")}
    bench.compare("`predict --text`, whole command", 1, one_text, importing)

    texts = _repeated(bench, MILLION)
    path = _write_csv(bench.scratch / "million.csv", texts)
    call = {"`TextClassifier.predict`": bench.ours(folder, texts)}
    for name in ("predict", "evaluate"):
        whole = partial(_seconds, "-m", "hf_textclf", name, folder, path)
        timed = partial(lambda command: command() - one_text(), whole)
        bench.compare(f"`{name}` on a CSV of a million rows, less start-up", MILLION, timed, call, rounds=3)

    texts, classify = bench.english[:3000], pipeline("text-classification", str(folder))
    call = {"`TextClassifier.predict`": bench.ours(folder, texts)}
    bench.compare(
        "`pipeline`, batches of 64", len(texts), partial(seconds, partial(classify, texts, batch_size=64)), call, 3
    )


def options(bench: Workbench) -> None:
    texts = bench.english[:10_000]
    for family, settings in OPTIONS:
        ours, default = (bench.ours(bench.model(family, **each), texts) for each in (settings, {}))
        bench.compare(
            f"{family} with `{json.dumps(settings)}`", len(texts), ours, {f"the default {family}": default}, 3
        )


def scale(bench: Workbench) -> None:
    for rows in (MILLION, 10 * MILLION):
        path = _write_csv(bench.scratch / "scale.csv", _repeated(bench, rows))
        elapsed, peak = _run("-m", "hf_textclf", "predict", bench.model(), path)
        print(
            f"| `predict` on {rows:,} rows, whole command | {elapsed:.1f} s, peak {peak / 1e6:.0f} MB | | | |",
            flush=True,
        )
        path.unlink()


def _repeated(bench: Workbench, rows: int) -> list[str]:
    return list(islice(cycle(bench.english), rows))


def _write_csv(path: Path, texts: list[str]) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerow(("text", "label"))
        csv.writer(file).writerows(zip(texts, cycle(("negative", "positive"))))
    return path


def _seconds(*arguments: object) -> float:
    return _run(*arguments)[0]


def _run(*arguments: object) -> tuple[float, int]:
    """Seconds, and peak resident bytes as Linux counts them for the program alone."""
    started, peak = time.perf_counter(), 0
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as child:
        while child.poll() is None:
            status = Path(f"/proc/{child.pid}/status").read_text()
            peak = max(
                [peak, *(1024 * int(line.split()[1]) for line in status.splitlines() if line.startswith("VmHWM"))]
            )
            time.sleep(0.02)
    if child.returncode:
        raise SystemExit(f"{arguments} failed")
    return time.perf_counter() - started, peak

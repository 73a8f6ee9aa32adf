"""Draws accuracy against training rows, from the log of benchmarks/accuracy.py.

python benchmarks/learning_curve.py LOG PICTURE [--sets sst2 ag_news trec]
"""

import argparse
from pathlib import Path

import numpy as np
from accuracy import read_log
from matplotlib.figure import Figure

PEERS = {"minilm": "Frozen MiniLM", "svm": "TF-IDF + SVM"}


def line_of(system: str) -> str | None:
    if system.startswith("cnn"):
        return "TextCNN with unlabelled text" if "unlabelled" in system else "TextCNN"
    return PEERS.get(system)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("log", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--sets", nargs="+", default=["sst2", "ag_news", "trec"])
    given = parser.parse_args()
    figure = Figure((3.4 * len(given.sets), 3.4), layout="constrained")
    log = read_log(given.log)
    for name, axes in zip(given.sets, figure.subplots(1, len(given.sets), squeeze=False)[0], strict=True):
        for line in ("TextCNN", "TextCNN with unlabelled text", *PEERS.values()):
            points = sorted(
                (runs[0]["rows"], np.mean([run["score"] for run in runs]))
                for (system, drawn), runs in log.items()
                if line_of(system) == line and drawn.partition("@")[0] == name
            )
            axes.plot(*np.reshape(points, (-1, 2)).T, "o--" if line in PEERS.values() else "o-", label=line, ms=4)
        axes.set(title=name, xscale="log", xlabel="Labelled rows")
        axes.spines[["top", "right"]].set_visible(False)
    figure.axes[0].set_ylabel("Test accuracy, %")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(given.picture, dpi=100)


if __name__ == "__main__":
    main()

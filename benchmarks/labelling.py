"""Test accuracy as labels are added in rounds: chosen by `predict --most-uncertain`, or at random.

python benchmarks/labelling.py DATA/banking77
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from corpus import read

from hf_textclf import TextClassifier
from hf_textclf.data.rows import Rows
from hf_textclf.prediction.uncertain import most_uncertain


def accuracies(folder: Path, step: int, rounds: int, seed: int, at_random: bool) -> Iterator[float]:
    texts, labels = (np.array(column, object) for column in read(folder, "train"))
    order = np.random.default_rng(seed).permutation(len(texts))
    labelled = order[:step]
    for _ in range(rounds):
        model = TextClassifier(seed=seed, validation_fraction=0, disable_tqdm=True)
        yield model.fit(texts[labelled], labels[labelled]).score(*read(folder, "test"))
        chosen = order[~np.isin(order, labelled)]
        if not at_random:
            waiting = pa.array(texts[chosen])
            rows, _ = most_uncertain(model.predictor_, [Rows(pa.table({"row": chosen}), waiting, waiting)], step)
            chosen = rows["row"].to_numpy()
        labelled = np.concatenate([labelled, chosen[:step]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    for name, default in (("step", 400), ("rounds", 5), ("seeds", 2)):
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    print("labels        ", *(f"{given.step * number:>5}" for number in range(1, given.rounds + 1)))
    for name in ("random", "most uncertain"):
        runs = [
            list(accuracies(given.folder, given.step, given.rounds, seed, name == "random"))
            for seed in range(given.seeds)
        ]
        print(f"{name:<14}", *(f"{100 * value:5.1f}" for value in np.mean(runs, 0)), flush=True)


if __name__ == "__main__":
    main()

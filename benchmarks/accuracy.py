"""Test scores of our models and their peers on each set in a data folder.

python benchmarks/accuracy.py DATA_FOLDER [--sets sst2 trec] [--systems cnn svm configs/kim_2014.yaml] [--seeds 3]

A system is a peer, a family or a YAML file, with any settings after commas: cnn,ngrams=false,embeddings=random.
Times are the median CPU seconds of a run.
"""

import argparse
import json
import statistics
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import transformers
from peers import PEERS
from sklearn.metrics import accuracy_score, f1_score

from hf_textclf import TextClassifier
from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.loading import Splits, load_splits
from hf_textclf.evaluation.confidence import calibration_error, reliability
from hf_textclf.evaluation.outcomes import Outcomes
from hf_textclf.training.settings import parse_yaml, read_yaml

SETS = ["sst2", "trec", "mr", "banking77", "ag_news", "imdb", "thucnews", "waimai_10k", "go_emotions"]


def run(system: str, splits: Splits, seed: int) -> dict[str, float] | None:
    """None where a peer does not apply."""
    assert splits.test
    labels, test = LabelSpace.of(splits.train), splits.test.texts.to_pylist()
    truth, started, figures = labels.encode(splits.test), time.process_time(), {}
    if system in PEERS:
        if truth.ndim == 2 and system != "svm":
            return None
        predicted = PEERS[system](splits.train.texts.to_pylist(), labels.encode(splits.train), test)
        figures["seconds"] = time.process_time() - started
    else:
        classifier = TextClassifier(**settings(system), seed=seed).fit(splits.train, validation=splits.validation)
        figures["seconds"] = time.process_time() - started
        outcomes = Outcomes.of(classifier.predictor_, splits.test)
        predicted, figures["ece"] = outcomes.predicted, calibration_error(reliability(outcomes))
    score = f1_score(truth, predicted, average="macro") if truth.ndim == 2 else accuracy_score(truth, predicted)
    return figures | {"score": 100 * score}


def settings(system: str) -> dict[str, Any]:
    base, *pairs = system.split(",")
    given = {key: parse_yaml(value) for key, _, value in (pair.partition("=") for pair in pairs)}
    return (read_yaml(base) if base.endswith(".yaml") else {"model": base}) | given


def cell(runs: list[dict[str, Any]]) -> str:
    if not runs:
        return "–"
    scores = [each["score"] for each in runs]
    spread = f" ± {statistics.stdev(scores):.1f}" if len(scores) > 1 else ""
    return f"{np.mean(scores):.1f}{spread} ({np.median([each['seconds'] for each in runs]):.0f} s)"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", help="default: those of the standard nine that the folder has, or all")
    parser.add_argument("--systems", nargs="+", default=["cnn", *PEERS])
    parser.add_argument("--seeds", type=int, default=3, help="for our models; a peer runs once")
    parser.add_argument("--log", type=Path, help="keep each run in this JSON Lines file, and skip those already in it")
    given = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folders = sorted(path.name for path in given.data.iterdir() if any(path.glob("test.*")))
    sets = given.sets or [name for name in SETS if name in folders] or folders

    runs: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    for line in given.log.read_text().splitlines() if given.log and given.log.exists() else []:
        record = json.loads(line)
        runs[record["system"], record["set"]].append(record)
    for name in sets:
        splits = load_splits(given.data / name)
        for system in given.systems:
            for seed in range(len(runs[system, name]), 1 if system in PEERS else given.seeds):
                if figures := run(system, splits, seed):
                    runs[system, name].append({"system": system, "set": name, "seed": seed} | figures)
                    if given.log:
                        with given.log.open("a") as file:
                            print(json.dumps(runs[system, name][-1]), file=file)

    print("| Set | " + " | ".join(given.systems) + " |\n" + "|---" * (len(given.systems) + 1) + "|")
    for name in sets:
        print(f"| {name} | " + " | ".join(cell(runs[system, name]) for system in given.systems) + " |")
    for (system, name), each in runs.items():
        if system == given.systems[0] and each and "ece" in each[0]:
            print(f"Calibration error of {system} on {name}: {np.mean([run['ece'] for run in each]):.3f}")


if __name__ == "__main__":
    main()

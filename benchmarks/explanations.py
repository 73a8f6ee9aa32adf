"""Measures how faithful explanations are, and times them and the report on short and long texts.

python benchmarks/explanations.py MODEL DATA
"""

import argparse
import math
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch

from hf_textclf.data.labelled import LabelledData, from_lists
from hf_textclf.data.loading import load_for_evaluation
from hf_textclf.evaluation.outcomes import Outcomes
from hf_textclf.evaluation.report import write_report
from hf_textclf.explaining.explanation import Explanation, explain
from hf_textclf.explaining.words import Words
from hf_textclf.prediction.predictor import Predictor

DELETED_SHARE = 0.2
RANDOM_DRAWS = 5
LENGTHS = (20, 200, 1000, 3000)
LONG_ROWS, LONG_WORDS = 500, 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a single-label model's folder")
    parser.add_argument("data", help="a folder of splits; its test split is used")
    parser.add_argument("--rows", type=int, default=2000, help="texts to measure faithfulness on")
    given = parser.parse_args()
    predictor, data = Predictor.from_pretrained(given.model), load_for_evaluation(given.data)
    texts, generator = data.texts.to_pylist(), np.random.default_rng(0)
    print(f"{type(predictor.model).__name__}, {torch.get_num_threads()} threads")

    # First, so that it pays for compiling the templates and projecting the vocabulary, as a user's report does.
    print(f"Report on {len(data):,} rows: {seconds(partial(report, predictor, data)):.2f} s")
    words = [text[start:end] for text in texts[:1000] for start, end in Words.of(predictor, text).spans]
    long_texts = [excerpt(words, LONG_WORDS, generator) for _ in range(LONG_ROWS)]
    long_data = from_lists(long_texts, generator.choice(predictor.labels.names, LONG_ROWS), "single")
    print(f"Report on {LONG_ROWS} rows of {LONG_WORDS:,} words: {seconds(partial(report, predictor, long_data)):.2f} s")
    for length in LENGTHS:
        times = [seconds(partial(explain, predictor, excerpt(words, length, generator))) for _ in range(5)]
        print(f"Explain {length:,} words: {1000 * statistics.median(times):.1f} ms")

    sample = [texts[row] for row in generator.permutation(len(texts))[: given.rows]]
    top, random = probability_drops(predictor, sample, generator)
    print(
        f"Mean fall in the predicted label's probability over {len(sample):,} texts, with {DELETED_SHARE:.0%} deleted:"
    )
    print(f"  top words {top:.3f}, random words {random:.3f}, ratio {top / random:.1f}")


def probability_drops(predictor: Predictor, texts: list[str], generator: np.random.Generator) -> tuple[float, float]:
    """Words are deleted from the raw text, which is then tokenised and predicted afresh."""
    explanations = [explain(predictor, text, words_only=True) for text in texts]
    labels = [predictor.labels.names.index(str(each.label)) for each in explanations]

    def drop(order: Callable[[Explanation], np.ndarray]) -> float:
        shortened = [without(each, order(each)[: math.ceil(DELETED_SHARE * len(each.words))]) for each in explanations]
        after = predictor.score(shortened).probabilities[np.arange(len(texts)), labels]
        return statistics.mean(each.score for each in explanations) - float(after.mean())

    top = drop(lambda each: np.argsort([-word.contribution for word in each.words]))
    return top, statistics.mean(drop(lambda each: generator.permutation(len(each.words))) for _ in range(RANDOM_DRAWS))


def without(explanation: Explanation, deleted: np.ndarray) -> str:
    characters = list(explanation.text)
    for word in (explanation.words[index] for index in deleted):
        characters[word.start : word.end] = " " * len(word.text)
    return "".join(characters)


def excerpt(words: list[str], length: int, generator: np.random.Generator) -> str:
    start = generator.integers(len(words))
    return " ".join(words[(start + offset) % len(words)] for offset in range(length))


def report(predictor: Predictor, data: LabelledData) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_report(Path(folder) / "report.html", predictor, data, Outcomes.of(predictor, data), "benchmark")


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


if __name__ == "__main__":
    main()

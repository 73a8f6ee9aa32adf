"""How far reduced precision moves each family's answers from those in float32.

python benchmarks/precision.py DATA_FOLDER [--set sst2] [--families cnn lstm]
"""

import argparse
from pathlib import Path

import numpy as np
import transformers
from corpus import read

from hf_textclf import TextClassifier
from hf_textclf.models import FAMILIES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--set", default="sst2", help="its test split needs 30,000 tokens, or nothing is reduced")
    parser.add_argument("--families", nargs="+", default=list(FAMILIES))
    given = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    texts, labels = read(given.data / given.set, "test")
    print("| Family | Largest change in a probability | Labels changed | Change in accuracy |\n|---|---|---|---|")
    for family in given.families:
        classifier = TextClassifier(family).fit(given.data / given.set)
        reduced = classifier.predict_proba(texts)
        classifier.predictor_.exact = True
        exact = classifier.predict_proba(texts)
        ours, theirs = (classifier.classes_[each.argmax(1)] for each in (reduced, exact))
        gain = 100 * (np.mean(ours == labels) - np.mean(theirs == labels))
        changed = f"{np.sum(ours != theirs)} of {len(texts):,}"
        print(f"| {family} | {np.abs(reduced - exact).max():.4f} | {changed} | {gain:+.2f} points |", flush=True)


if __name__ == "__main__":
    main()

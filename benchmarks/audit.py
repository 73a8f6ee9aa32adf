"""How many of audit's first 100 rows are labels that were flipped on purpose, beside cleanlab on TF-IDF.

python benchmarks/audit.py DATA/banking77
"""

import argparse
import time
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from corpus import read, words
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from hf_textclf.workflows.audit import audit


def with_flips(folder: Path, rows: int, flips: int, seed: int) -> tuple[list[str], np.ndarray, np.ndarray]:
    texts, labels = read(folder, "train")
    random = np.random.default_rng(seed)
    sample = random.permutation(len(texts))[:rows]
    names, targets = np.unique(np.array(labels)[sample], return_inverse=True)
    flipped = random.permutation(len(sample))[:flips]
    targets[flipped] = (targets[flipped] + random.integers(1, len(names), flips)) % len(names)
    return [texts[row] for row in sample], targets, flipped


def by_audit(texts: list[str], targets: np.ndarray) -> list[int]:
    return [row["line"] - 1 for row in audit(texts, targets, disable_tqdm=True).rows]


def by_cleanlab(texts: list[str], targets: np.ndarray) -> list[int]:
    vectorizer = TfidfVectorizer(tokenizer=words, token_pattern=None, sublinear_tf=True)
    model, features = LogisticRegression(C=10, max_iter=1000), vectorizer.fit_transform(texts)
    probabilities = cross_val_predict(model, features, targets, cv=5, method="predict_proba")
    return np.argsort(get_label_quality_scores(targets, probabilities)).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    flips = given.rows // 20
    for seed in range(given.seeds):
        texts, targets, flipped = with_flips(given.folder, given.rows, flips, seed)
        for name, rank in (("audit", by_audit), ("cleanlab", by_cleanlab)):
            started = time.process_time()
            found = np.isin(rank(texts, targets)[:flips], flipped).sum()
            print(f"seed {seed}  {name:<8}  {found} of {flips}  {time.process_time() - started:.0f} CPU s", flush=True)


if __name__ == "__main__":
    main()

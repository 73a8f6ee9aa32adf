"""The classifiers that users would otherwise reach for on a CPU."""

import tempfile
from pathlib import Path
from typing import Any

import fasttext
import numpy as np
import torch
from corpus import words
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from transformers import AutoModel, AutoTokenizer

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def svm(texts: list[str], targets: np.ndarray, test: list[str]) -> np.ndarray:
    vectorizer = TfidfVectorizer(tokenizer=words, token_pattern=None, ngram_range=(1, 2), sublinear_tf=True)
    classifier = OneVsRestClassifier(LinearSVC(class_weight="balanced")) if targets.ndim == 2 else LinearSVC()
    return make_pipeline(vectorizer, classifier).fit(texts, targets).predict(test)


def cleaned(texts: list[str]) -> list[str]:
    return [" ".join(words(text)) for text in texts]


def train_fasttext(texts: list[str], targets: Any, **options: Any) -> Any:
    order = np.random.default_rng(0).permutation(len(texts))  # fastText does not shuffle
    lines = cleaned(texts)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.txt")
        path.write_text("".join(f"__label__{targets[row]} {lines[row]}\n" for row in order), "utf-8")
        return fasttext.train_supervised(str(path), wordNgrams=2, verbose=0, thread=1, **options)


def fast_text(texts: list[str], targets: np.ndarray, test: list[str]) -> np.ndarray:
    labels, _ = train_fasttext(texts, targets, epoch=25, lr=0.5, dim=50).predict(cleaned(test))
    return np.array([int(row[0].removeprefix("__label__")) for row in labels])


@torch.inference_mode()
def frozen_minilm(texts: list[str], targets: np.ndarray, test: list[str]) -> np.ndarray:
    tokenizer, encoder = AutoTokenizer.from_pretrained(MINILM), AutoModel.from_pretrained(MINILM)
    everything = texts + test
    vectors = np.zeros((len(everything), encoder.config.hidden_size), np.float32)
    for rows in np.array_split(np.argsort([len(text) for text in everything]), len(everything) // 64 + 1):
        batch = tokenizer([everything[row] for row in rows], padding=True, truncation=True, return_tensors="pt")
        summed = (encoder(**batch).last_hidden_state * batch["attention_mask"][:, :, None]).sum(1)
        vectors[rows] = torch.nn.functional.normalize(summed).numpy()
    return LogisticRegression(C=10, max_iter=1000).fit(vectors[: len(texts)], targets).predict(vectors[len(texts) :])


PEERS = {"svm": svm, "fasttext": fast_text, "minilm": frozen_minilm}

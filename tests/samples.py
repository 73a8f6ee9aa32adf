"""Small made-up data that any working model can learn."""

import csv
import random

QUICK = {"embeddings": "random", "embedding_dim": 16, "epochs": 5, "ngram_buckets": 1024}
CUES = {
    "zebra": ["stripes", "savanna", "gallop", "斑马"],
    "apple": ["orchard", "cider", "crisp", "苹果"],
    "mango": ["tropical", "chutney", "lassi", "芒芒"],
}
FILLER = ["the", "a", "we", "saw", "it", "was", "very", "today", "and", "then", "今天", "很"]


def reviews(rows=150, seed=0, names=None):
    """Texts and labels. Each text holds two cue words of its label among filler."""
    generator = random.Random(seed)
    texts, labels = [], []
    for row in range(rows):
        words = generator.choices(FILLER, k=generator.randint(2, 8)) + generator.sample([*CUES.values()][row % 3], 2)
        generator.shuffle(words)
        texts.append(" ".join(words))
        labels.append((names or list(CUES))[row % 3])
    return texts, labels


def write_csv(path, texts, labels):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("text", "label"), *zip(texts, labels, strict=True)])
    return path

import random

import numpy as np
import pytest
from samples import QUICK

from hf_textclf import TextClassifier
from hf_textclf.text.token_ids import TokenIds
from hf_textclf.training.boilerplate import WithBoilerplate


def noisy_rows(count, seed):
    """Hard enough that the model is often unsure, which is when a favoured rare class would win."""
    generator, labels = random.Random(seed), ["negative", "positive"] * (count // 2)
    words = [first + second for first in "abcdefghij" for second in "klmnopqrst"]
    leanings = {"negative": [1.6] * 50 + [1] * 50, "positive": [1] * 50 + [1.6] * 50}
    return [" ".join(generator.choices(words, leanings[label], k=8)) for label in labels], labels


@pytest.mark.parametrize("strays", [1, 4])
def test_a_few_stray_labels_get_no_texts(strays):
    texts, labels = noisy_rows(2000, 0)
    classifier = TextClassifier(**QUICK).fit(texts, ["postive"] * strays + labels[strays:])
    texts, labels = noisy_rows(1000, 1)
    assert np.mean(classifier.predict(texts) == "postive") < 0.005
    assert classifier.score(texts, labels) > 0.68


def test_boilerplate_follows_the_text_in_some_batches_and_is_the_same_each_time():
    examples = WithBoilerplate(TokenIds.from_lists([[row] * (row % 3) for row in range(80)]), np.arange(80), None, 500)
    lengthened = 0
    for rows in np.arange(80).reshape(-1, 2):
        batch = examples.__getitems__(rows)
        assert batch["input_ids"].equal(examples.__getitems__(rows)["input_ids"])
        assert batch["labels"].tolist() == rows.tolist()
        assert all(batch["input_ids"][place, : row % 3].eq(row).all() for place, row in enumerate(rows))
        assert batch["input_ids"].max() < 500
        lengthened += batch["input_ids"].shape[1] > 2
    assert 4 < lengthened < 20

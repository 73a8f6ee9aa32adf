import random

import numpy as np
import pytest
from samples import QUICK

from hf_textclf import TextClassifier
from hf_textclf.training import recipe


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


@pytest.mark.parametrize(
    ("rows_read", "cnn", "others"), [(5_000, 64, 64), (40_000, 128, 64), (76_800, 256, 64), (10**7, 256, 64)]
)
def test_only_textcnns_batches_grow_and_they_leave_enough_steps(rows_read, cnn, others):
    assert recipe.grown_batch_size(recipe.PACES["textclf_cnn"], 64, rows_read) == cnn
    assert recipe.grown_batch_size(recipe.USUAL_PACE, 64, rows_read) == others


def test_only_rows_that_are_read_once_go_without_regularisation():
    def dropout(rows, labels, epochs=None):
        repetition = recipe.repetition(rows, labels, epochs)
        return recipe.regularisation(20 * rows, "single", False, repetition)["embedding_dropout"]

    assert dropout(100_000, 2) == dropout(550_000, 2, epochs=5) == dropout(100_000, 2, epochs=1) == 0.2
    assert dropout(550_000, 2) == 0 < dropout(550_000, 100) < 0.2


@pytest.mark.parametrize(("problem_type", "factor"), [("single", 2), ("regression", 2), ("multi", 1)])
def test_the_learning_rate_grows_with_the_batch_unless_the_data_is_multi_label(problem_type, factor):
    pace = recipe.PACES["textclf_cnn"]
    assert recipe.learning_rate(pace, 1024, problem_type) == factor * pace.learning_rate

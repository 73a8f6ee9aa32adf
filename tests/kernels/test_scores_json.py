import json

import numpy as np

from hf_textclf.kernels.scores_json import ScoresWriter


def test_a_reader_gets_each_label_and_the_exact_probability():
    labels, generator = ['a "b"\\\n\0', "", "苹果😀", "long " * 40], np.random.default_rng(0)
    smallest, one = np.array([np.finfo(np.float32).tiny, 1], np.float32).view(np.uint32)
    probabilities = generator.integers(smallest, one, (5000, 4), np.uint32).view(np.float32)
    probabilities[:127, 0] = 0.5 ** np.arange(127)
    probabilities[1:126, 1] = np.nextafter(probabilities[1:126, 0], np.float32(0))
    probabilities[0, 1] = 0
    order, endings = generator.random((5000, 4)).argsort(), generator.integers(0, 2, 5000)
    written = ScoresWriter(labels, ["}", ',"more":true}'])(probabilities, order, endings)
    assert [json.loads(bytes(each)) for each in written] == [
        [{"label": labels[label], "score": row[label]} | ({"more": True} if ending else {}) for label in ranks]
        for row, ranks, ending in zip(probabilities.tolist(), order, endings, strict=True)
    ]


def test_the_smallest_numbers_and_nan_are_still_json():
    probabilities = np.array([[1e-45, 1e-40, np.nan, -np.nan]], np.float32)
    (written,) = ScoresWriter("abcd", ["}"])(probabilities, np.arange(4)[None], np.zeros(1, int))
    scores = [each["score"] for each in json.loads(bytes(written))]
    assert np.float32(scores[:2]).tolist() == probabilities[0, :2].tolist() and scores[2:] == [None, None]

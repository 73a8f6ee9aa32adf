import numpy as np

from hf_textclf.distillation.cache import ScoreCache


def test_each_text_is_scored_once_and_gets_its_own_scores(tmp_path):
    draw, asked = np.random.default_rng(0), []

    def score(texts):
        asked.extend(texts)
        return np.array([[int(text), -int(text)] for text in texts], np.float32)

    for _ in range(20):
        numbers = draw.integers(100, size=draw.integers(30))
        found = ScoreCache(tmp_path, 2).scores(list(map(str, numbers)), score)
        np.testing.assert_array_equal(found, np.stack([numbers, -numbers], 1))
    assert len(asked) == len(set(asked)) > 50

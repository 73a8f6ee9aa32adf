import numpy as np
import pytest

from hf_textclf import TextCNNConfig
from hf_textclf.evaluation.calibration import fit_path_weights, fit_thresholds


def test_the_true_weights_of_the_paths_are_recovered():
    random = np.random.default_rng(0)
    paths = random.normal(size=(5000, 3, 2)).astype(np.float32)
    targets = (paths @ [2.0, 0.5] + random.gumbel(size=(5000, 3))).argmax(1)
    config = TextCNNConfig(num_labels=3, problem_type="single_label_classification")
    assert fit_path_weights(paths, targets, config) == pytest.approx([2.0, 0.5], abs=0.1)


def test_a_few_right_answers_do_not_make_the_model_certain():
    paths = np.array([[[1.0], [-1.0]]] * 3, np.float32)
    config = TextCNNConfig(num_labels=2, problem_type="single_label_classification")
    assert 1 < fit_path_weights(paths, np.zeros(3, int), config)[0] < 1.5


def test_thresholds_follow_each_label_as_far_as_it_has_rows():
    probabilities = np.random.default_rng(0).uniform(size=(4000, 3))
    truth = probabilities > [0.2, 0.7, 2]
    low, high, unseen = fit_thresholds(probabilities, truth)
    assert (low, high) == pytest.approx((0.2, 0.7), abs=0.03)
    assert low <= unseen <= high + 0.03

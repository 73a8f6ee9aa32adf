import json

import numpy as np
import pytest
from samples import reviews, write_csv
from scipy import stats
from scipy.special import logit
from sklearn import metrics
from sklearn.calibration import calibration_curve

from hf_textclf import TextCNNConfig
from hf_textclf.data.labelled import from_lists
from hf_textclf.data.labels import LabelSpace
from hf_textclf.evaluation.figures import all_figures
from hf_textclf.evaluation.intervals import intervals, paired_p_value, wilson_interval
from hf_textclf.evaluation.metrics import main_figures
from hf_textclf.evaluation.mistakes import Mistakes
from hf_textclf.evaluation.outcomes import Outcomes
from hf_textclf.models.loss import MULTI
from hf_textclf.prediction.predictions import Predictions
from hf_textclf.prediction.predictor import Predictor

NAMES = tuple("abcde")


def outcomes_of(kind, true, predicted, scores=(), true_scores=()):
    arrays = map(np.asarray, (true, predicted, np.ones(len(true), bool), scores, true_scores))
    return Outcomes(LabelSpace(NAMES, kind), *arrays)


def multi_label_outcomes(true, scores, threshold=0.5, min_score=None):
    count = true.shape[1]
    config = TextCNNConfig(
        problem_type=MULTI, num_labels=count, label_thresholds=[threshold] * count, min_score=min_score
    )
    predictions = Predictions(logit(scores), np.ones(len(true), bool), config)
    return Outcomes.gathered(LabelSpace(tuple(NAMES * count)[:count], "multi"), true, [predictions])


def assert_matches_scikit_learn(figures, true, predicted, labels):
    assert figures["accuracy"] == pytest.approx(metrics.accuracy_score(true, predicted))
    options = {"labels": labels, "zero_division": 0}
    for average in ("macro", "micro"):
        assert figures[f"{average}_f1"] == pytest.approx(metrics.f1_score(true, predicted, average=average, **options))
    assert list(figures["per_class"]) == [NAMES[label] for label in labels]
    ours = [list(each.values()) for each in figures["per_class"].values()]
    assert np.allclose(ours, np.transpose(metrics.precision_recall_fscore_support(true, predicted, **options)))


def test_single_label_figures_match_scikit_learn():
    generator = np.random.default_rng(0)
    true, predicted = generator.choice([0, 1, 4], 500), generator.choice([0, 1, 3], 500)
    scores = generator.random(500)
    figures = all_figures(outcomes_of("single", true, predicted, scores))
    assert_matches_scikit_learn(figures, true, predicted, [0, 1, 3, 4])

    matrix = metrics.confusion_matrix(true, predicted, labels=range(5)) * (1 - np.eye(5))
    pairs = figures["most_confused"]
    both_ways = np.triu(matrix + matrix.T)
    assert [pair["both_ways"] for pair in pairs] == sorted(both_ways[both_ways > 0], reverse=True)
    for pair in pairs:
        given, said = NAMES.index(pair["label"]), NAMES.index(pair["predicted"])
        assert matrix[given, said] == pair["rows"] >= pair["reverse_rows"] == matrix[said, given]

    right, mean_scores = calibration_curve(true == predicted, scores, n_bins=10)
    expected = np.average(abs(right - mean_scores), weights=np.histogram(scores, 10, (0, 1))[0])
    assert figures["expected_calibration_error"] == pytest.approx(expected)


def test_multi_label_figures_match_scikit_learn():
    generator = np.random.default_rng(0)
    true, scores = generator.random((2, 300, 5)) * [1, 1, 0, 1, 1]
    true, predicted = true > 0.7, scores > 0.6
    figures = all_figures(multi_label_outcomes(true, scores, 0.6))
    assert_matches_scikit_learn(figures, true, predicted, [0, 1, 3, 4])
    assert figures["hamming_loss"] == pytest.approx(metrics.hamming_loss(true, predicted))
    step = next(step for step in figures["coverage"] if step["min_score"] == 0.9)
    assert step["coverage"] == (scores >= 0.9).any(1).mean()
    assert step["precision"] == pytest.approx(metrics.precision_score(true, scores >= 0.9, average="micro"))


def test_multi_label_outcomes_keep_few_scores_and_lose_nothing():
    generator = np.random.default_rng(0)
    scores = generator.uniform(0, 0.04, (200, 500))
    scores[generator.random(scores.shape) < 0.004] = 0.83
    true = generator.random(scores.shape) < scores**2
    outcomes = multi_label_outcomes(true, scores)
    assert outcomes.scores.nnz < 0.01 * scores.size
    bins = all_figures(outcomes)["reliability"]
    right, mean_scores = calibration_curve(true.ravel(), scores.ravel(), n_bins=10)
    assert np.allclose([[each["accuracy"], each["score"]] for each in bins], np.transpose([right, mean_scores]))
    step = all_figures(multi_label_outcomes(true, scores, min_score=0.03), min_score=0.03)["coverage"][0]
    assert step["precision"] == pytest.approx(true[scores >= 0.03].mean())


def test_the_most_confused_pairs_keep_their_ties():
    true, names = np.arange(14).repeat([3] * 12 + [1] * 2), tuple(map(str, range(28)))
    outcomes = Outcomes(LabelSpace(names, "single"), true, true + 14, true >= 0, np.ones(len(true)), true)
    assert [pair["both_ways"] for pair in all_figures(outcomes)["most_confused"]] == [3] * 12


def test_regression_figures_match_scikit_learn_and_scipy():
    generator = np.random.default_rng(0)
    true = generator.integers(1, 6, 200).astype(float)
    predicted = true + generator.normal(size=200)
    figures = all_figures(outcomes_of("regression", true, predicted))
    oracles = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
    for name, oracle in oracles.items():
        assert figures[name] == pytest.approx(oracle(true, predicted))
    assert figures["pearson"] == pytest.approx(stats.pearsonr(true, predicted).statistic)
    assert figures["spearman"] == pytest.approx(stats.spearmanr(true, predicted).statistic)
    assert "NaN" not in json.dumps(all_figures(outcomes_of("regression", [1.0], [2.0])))


@pytest.mark.parametrize(
    ("kind", "logits", "targets", "first"),
    [
        ("single_label_classification", [[1, 0], [1, 0]], [0, 1], ("accuracy", 0.5)),
        ("multi_label_classification", [[1, -1], [1, -1]], [[1.0, 0], [1, 1]], ("macro_f1", 0.5)),
        ("regression", [[1], [2]], [4.0, 5.0], ("rmse", 3)),
    ],
)
def test_training_reports_the_main_figure_first(kind, logits, targets, first):
    config = TextCNNConfig(problem_type=kind, num_labels=len(logits[0]))
    predictions = Predictions(np.float32(logits), np.ones(2, bool), config)
    outcomes = Outcomes.gathered(LabelSpace(NAMES, predictions.problem_type), np.array(targets), [predictions])
    assert next(iter(outcomes.main_figures().items())) == first


def test_the_interval_is_wilsons():
    assert wilson_interval(0.7, 10) == pytest.approx([0.3968, 0.8922], abs=1e-4)
    assert wilson_interval(1, 2) == pytest.approx([0.3424, 1], abs=1e-4)


@pytest.mark.parametrize("kind", ["single", "multi", "regression"])
def test_intervals_hold_the_true_figure_and_are_not_wide(kind):
    generator = np.random.default_rng(0)
    noise = generator.random((50_000, 3))
    true = {"single": noise.argmax(1), "multi": noise > 0.7, "regression": noise[:, 0]}[kind]
    predicted = np.where(generator.random(true.shape) < 0.3, generator.permutation(true), true)
    truth, held = main_figures(kind, predicted, true), []
    for rows in np.arange(6000).reshape(20, -1):
        figures = main_figures(kind, predicted[rows], true[rows])
        for name, (low, high) in intervals(kind, predicted[rows], true[rows], figures).items():
            held.append(low <= truth[name] <= high)
            assert high - low < (1 if name == "r2" else 0.15)
    assert np.mean(held) >= 0.85


@pytest.mark.parametrize("kind", ["single", "multi", "regression"])
def test_copies_make_no_interval_narrower_and_no_difference_surer(kind):
    noise = np.random.default_rng(0).random((3, 60, 3))
    true, one, other = {"single": noise.argmax(2), "multi": noise > 0.5, "regression": noise[..., 0]}[kind]
    figures, rows = main_figures(kind, one, true), np.arange(60).repeat(10)
    once, copied = intervals(kind, one, true, figures), intervals(kind, one[rows], true[rows], figures, rows)
    assert np.allclose(list(copied.values()), list(once.values()))
    p_value = paired_p_value(kind, one[rows], other[rows], true[rows], rows)
    assert p_value == pytest.approx(paired_p_value(kind, one, other, true), abs=0.02)


def test_groups_widen_an_interval_only_as_far_as_their_rows_are_alike():
    generator, groups, true = np.random.default_rng(0), np.arange(100).repeat(10), np.zeros(1000, int)

    def width(wrong, clusters):
        return np.ptp(intervals("single", wrong * 1, true, {"accuracy": 1 - wrong.mean()}, clusters)["accuracy"])

    scattered, together = generator.random(1000) < 0.2, (generator.random(100) < 0.2)[groups]
    assert width(scattered, groups) < 1.2 * width(scattered, None)
    assert width(together, groups) > 3 * width(together, None)


def test_one_label_that_may_be_absent_is_not_taken_for_two_classes():
    true, predicted = np.array([[1], [1], [0], [0], [0]], bool), np.array([[1], [0], [0], [0], [0]], bool)
    assert main_figures("multi", predicted, true) == pytest.approx(
        {"macro_f1": 2 / 3, "micro_f1": 2 / 3, "accuracy": 0.8}
    )


def test_only_a_confident_mistake_is_a_suspect():
    true, predicted = [0, 0, 0, 0, 1, 1], [0, 0, 1, 1, 1, 1]
    scores, true_scores = [0.9, 0.9, 0.6, 0.99, 0.9, 0.8], [0.9, 0.9, 0.4, 0.01, 0.9, 0.8]
    mistakes = Mistakes.of(outcomes_of("single", true, predicted, scores, true_scores))
    assert mistakes.rows[mistakes.worst(5)].tolist() == [3, 2]
    assert mistakes.rows[mistakes.suspects()].tolist() == [3]


def test_a_missing_and_a_stray_label_are_suspects():
    scores = np.array([[0.9, 0.1], [0.8, 0.1], [0.1, 0.9], [0.95, 0.9], [0.9, 0.01], [0.55, 0.9]])
    true = np.array([[1, 0], [1, 0], [0, 1], [0, 1], [1, 1], [0, 1]], bool)
    mistakes = Mistakes.of(multi_label_outcomes(true, scores))
    suspects = mistakes.suspects()
    assert (mistakes.rows[suspects].tolist(), mistakes.labels[suspects].tolist()) == ([4, 3], [1, 0])


def test_a_label_that_the_model_never_finds_is_not_suspected():
    scores, true = np.array([[0.01], [0.1], [0.05], [0.05]]), np.array([[1], [1], [0], [0]], bool)
    mistakes = Mistakes.of(multi_label_outcomes(true, scores))
    assert (len(mistakes.rows), len(mistakes.suspects())) == (2, 0)


def test_outcomes_line_up_across_chunks(trained, monkeypatch):
    predictor, (texts, labels) = Predictor.from_pretrained(trained()), reviews(20)
    probabilities = predictor.score(texts).probabilities
    parts = [predictor.score(texts[start : start + 7]) for start in (0, 7, 14)]
    monkeypatch.setattr(predictor, "stream", lambda inputs: iter(parts))
    outcomes = Outcomes.of(predictor, from_lists(texts, labels))
    assert np.allclose(outcomes.true_scores, probabilities[range(20), outcomes.true], atol=1e-2)


def test_coverage_is_what_min_score_gives(trained, command, tmp_path):
    texts, labels = reviews(60, seed=1)
    texts[:4] = ["qqq", "stripes cider", "crisp lassi", "the"]
    data = write_csv(tmp_path / "test.csv", texts, labels)
    figures = json.loads(command("evaluate", trained(), data, "--json").out)
    assert (figures["rows"], figures["unreadable"]) == (60, 1)
    lines = command("predict", trained(), data, "--min-score", 0.5).out.splitlines()
    right = [said == label for line, label in zip(lines, labels, strict=True) if (said := json.loads(line)["label"])]
    assert 0 < len(right) < 60
    assert {"min_score": 0.5, "coverage": len(right) / 60, "accuracy": np.mean(right)} in figures["coverage"]


def test_a_file_with_one_of_the_classes(trained, command, tmp_path):
    data = write_csv(tmp_path / "test.csv", ["stripes gallop", "savanna stripes"], ["zebra", "zebra"])
    figures = json.loads(command("evaluate", trained(), data, "--json").out)
    assert (figures["accuracy"], figures["macro_f1"], list(figures["per_class"])) == (1, 1, ["zebra"])
    printed = command("evaluate", trained(), data).out
    assert "100.0% (95% interval 34.2% to 100.0%)" in printed
    assert "zebra" in printed

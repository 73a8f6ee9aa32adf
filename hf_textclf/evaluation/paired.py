"""Whether two models differ on the same rows by more than the choice of those rows explains."""

import numpy as np
from scipy import stats

from hf_textclf.data.options import ProblemType
from hf_textclf.evaluation.metrics import MAIN_FIGURES, main_figures

_GROUPS = 40


def paired_p_value(problem_type: ProblemType, first: np.ndarray, second: np.ndarray, true: np.ndarray) -> float:
    """Two-sided, for the main figure: McNemar's exact test for accuracy, else a jackknife t-test."""
    if problem_type == "single":
        wins, losses = (
            int(np.sum((one == true) & (other != true))) for one, other in ((first, second), (second, first))
        )
        return float(stats.binomtest(wins, wins + losses).pvalue) if wins + losses else 1.0

    def difference(rows: np.ndarray) -> float:
        one, other = (main_figures(problem_type, each[rows], true[rows]) for each in (first, second))
        return one[MAIN_FIGURES[problem_type][0]] - other[MAIN_FIGURES[problem_type][0]]

    if (groups := min(_GROUPS, len(true))) < 3:
        return 1.0
    group_of = np.random.default_rng(0).permutation(len(true)) % groups
    error = np.sqrt(groups - 1) * np.std([difference(group_of != group) for group in range(groups)])
    return float(2 * stats.t.sf(abs(difference(group_of >= 0)) / max(error, 1e-12), groups - 1))

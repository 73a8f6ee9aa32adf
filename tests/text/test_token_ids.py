import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from hf_textclf.text.token_ids import TokenIds


@given(st.lists(st.integers(0, 300), max_size=200), st.integers(1, 2000))
@settings(max_examples=100, derandomize=True, deadline=None)
def test_batches_hold_each_row_once_within_the_budget(lengths, budget):
    batches = list(TokenIds.from_lists([[1] * length for length in lengths]).rows_by_length(budget))
    assert sorted(row for rows in batches for row in rows) == list(range(len(lengths)))
    assert all(len(rows) == 1 or len(rows) * max(lengths[row] for row in rows) <= budget for rows in batches)


def test_each_text_of_a_pair_is_cut_alone():
    pairs = TokenIds.from_lists([[1, 2, 3], [4], [], [5, 6], [7], [8, 9, 10]]).paired()
    assert pairs.longer_than(2).tolist() == [True, False, True]
    inputs = TokenIds.stored([pairs]).cut(2).padded(np.arange(3))
    assert inputs["input_ids"].tolist() == [[1, 2, 4], [5, 6, 0], [7, 8, 9]]
    assert inputs["token_type_ids"].tolist() == [[0, 0, 1], [1, 1, 0], [0, 1, 1]]

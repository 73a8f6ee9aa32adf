import io

import numpy as np
import pyarrow as pa
import pytest
import xxhash

from hf_textclf.data.labelled import from_lists
from hf_textclf.data.loading import load_splits
from hf_textclf.data.splitting import split_validation
from hf_textclf.errors import UserError


def numbered(count):
    return [f"text {index}" for index in range(count)]


def test_the_split_is_stratified_and_complete():
    data = from_lists(numbered(201), ["a"] * 150 + ["b"] * 50 + ["lonely"])
    train, validation = split_validation(data, 0.2)
    assert validation.label_counts == {"a": 30, "b": 10}
    assert train.label_counts == {"a": 120, "b": 40, "lonely": 1}
    assert sorted(train.texts.to_pylist() + validation.texts.to_pylist()) == sorted(numbered(201))


def test_a_file_that_grows_keeps_its_training_rows_out_of_validation():
    train, _ = split_validation(from_lists(numbered(2000), ["a", "b"] * 1000), 0.1)
    _, validation = split_validation(from_lists(numbered(2200)[::-1], ["b", "a"] * 1100), 0.1)
    assert len(set(train.texts.to_pylist()) & set(validation.texts.to_pylist())) < 0.05 * len(validation)


@pytest.mark.parametrize("seed", range(5))
def test_no_text_is_on_both_sides_and_every_label_is_trained(seed):
    random = np.random.default_rng(seed)
    texts = numbered(40) + [text.upper() for text in numbered(40)]
    data = from_lists(texts, [random.choice(60, random.integers(3)).tolist() for _ in texts])
    train, validation = split_validation(data, 0.3)
    assert {text.lower() for text in train.texts.to_pylist()}.isdisjoint(map(str.lower, validation.texts.to_pylist()))
    assert train.label_names == data.label_names


def test_regression_is_stratified_by_value():
    _, validation = split_validation(from_lists(numbered(100), np.arange(100) + 0.5), 0.1)
    assert sorted(value // 10 for value in validation.labels.to_pylist()) == list(range(10))


def test_tiny_data_keeps_every_row():
    data = from_lists(numbered(3), ["a", "b", "c"])
    assert split_validation(data, 0.5) == (data, None)


def test_select_and_fingerprint_do_not_depend_on_chunks(saved, any_block_size):
    data = load_splits(saved("text,label\n" + "".join(f"text {row},{row % 2}\n" for row in range(9)))).train
    assert data.select([8, 0, 4, 4, -2]).texts.to_pylist() == ["text 8", "text 0", "text 4", "text 4", "text 7"]
    assert len(data.select([])) == 0
    assert data.fingerprint() == from_lists(numbered(9), [row % 2 for row in range(9)]).fingerprint()
    assert data.fingerprint() != from_lists(numbered(9), [row % 3 for row in range(9)]).fingerprint()


def test_large_data_is_not_held_in_memory(saved):
    path = saved("text,label\n" + "".join(f"{'word ' * 400}{row},{row % 2}\n" for row in range(6000)))
    before = pa.total_allocated_bytes()
    train, _ = split_validation(load_splits(path).train, 0.1)
    assert train.dataset.num_rows == 5400
    assert train.texts.nbytes > 10_000_000 > 20 * (pa.total_allocated_bytes() - before)
    assert not train.texts.chunk(0).buffers()[2].is_mutable


def test_text_keys_never_change():
    """Saved models hold them."""
    texts = ["good food", " Good  FOOD\n", "ｇｏｏｄ\u00a0food", "good\x1cfood", "Good food "]
    data = from_lists([*texts, "Straße"], list("aaaaab"))
    assert data.text_keys.tolist() == [xxhash.xxh3_64_intdigest(key) for key in [b"good food"] * 5 + [b"strasse"]]
    assert data.select([5, 0]).text_keys.tolist() == data.text_keys[[5, 0]].tolist()


def test_a_full_temporary_folder_is_named(monkeypatch):
    monkeypatch.setattr("tempfile.TemporaryFile", lambda **_: io.FileIO("/dev/full", "r+"))
    with pytest.raises(UserError, match=r"No space left.*TMPDIR"):
        from_lists(["one", "two"], ["a", "b"])


@pytest.mark.parametrize("left_out", [[], [0], [3999], [7, 8, 2500], range(0, 4000, 3)])
def test_selecting_rows_gives_the_same_whether_it_slices_or_copies(left_out):
    texts = [f"text {row}" for row in range(4000)]
    rows = np.delete(np.arange(4000), list(left_out))
    selected = from_lists(texts, [row % 2 for row in range(4000)]).select(rows)
    assert selected.texts.to_pylist() == [texts[row] for row in rows]

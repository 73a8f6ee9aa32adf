import os
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from safetensors.numpy import load_file

from hf_textclf.files import cache_folder, mark_used, trim_cache
from hf_textclf.kernels.table_cache import cached


class Table(NamedTuple):
    arrays: tuple[np.ndarray, ...]
    setting: Any


def test_the_least_recently_used_files_and_folders_go_first(tmp_path):
    for age, name in enumerate(["new", "folder/inner/file", "old", "used", "kept", ".draft"]):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name.partition("/")[0], (1000 - age, 1000 - age))
    mark_used(tmp_path / "used")
    for max_bytes, left in [(40, {"new", "folder", "used"}), (20, {"used"}), (0, set())]:
        trim_cache(tmp_path / "kept", max_bytes)
        assert {path.name for path in tmp_path.iterdir()} == left | {"kept", ".draft"}


@settings(max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    st.lists(arrays(st.sampled_from(["?", "u1", "i2", "i4", "f4", "i8", "f8"]), array_shapes(min_side=0)), max_size=12),
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False),
)
def test_tables_come_back_mapped_and_aligned_from_a_safetensors_file(values, setting):
    table = Table(tuple(values), setting)
    cached("key", lambda: table, [Table])
    found = cached("key", pytest.fail, [Table])
    np.testing.assert_equal(found, table)
    for array, original in zip(found.arrays, values, strict=True):
        assert array.dtype == original.dtype and not array.flags.writeable and not array.flags.owndata
        assert array.ctypes.data % 64 == 0
    (path,) = cache_folder().glob("tables/*")
    assert len(load_file(path)) == 2 * len(values)
    path.unlink()


def test_any_damaged_byte_is_noticed():
    table = Table((np.arange(4, dtype=np.int16),), 7)
    cached("key", lambda: table, [Table])
    (path,) = cache_folder().glob("tables/*")
    whole = path.read_bytes()
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(len(whole))]
    with patch("hf_textclf.kernels.table_cache._write"):
        for damaged in flipped + [whole[:end] for end in range(0, len(whole), 7)]:
            path.write_bytes(damaged)
            assert cached("key", lambda: table, [Table]) is table

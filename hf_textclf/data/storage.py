"""Keeps Arrow tables on disk, so that data larger than memory can be used."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from weakref import WeakSet

import numpy as np
import pyarrow as pa

from hf_textclf.errors import UserError

_IN_MEMORY_BYTES = 8_000_000
_TAKE_BYTES = 16_000_000
_LONG_RUN = 500  # rows
_MAPPINGS: WeakSet[mmap.mmap] = WeakSet()


@contextmanager
def in_temporary_folder() -> Iterator[None]:
    """Turn an OSError from a temporary file into a UserError."""
    try:
        yield
    except OSError as error:
        where = tempfile.tempdir or "a temporary folder"
        raise UserError(f"Cannot keep the rows in {where}: {error.strerror or error}. Set TMPDIR to another.") from None


def store(parts: Iterable[pa.Table]) -> pa.Table:
    """Join one or more parts into one table, memory-mapped unless it is small.

    The file has no name, so the system removes it once it is unused, even if the process is killed.
    """
    parts = iter(parts)
    first = next(parts)
    with in_temporary_folder(), tempfile.TemporaryFile(prefix="hf-textclf-") as file:
        with pa.ipc.new_stream(file, first.schema) as writer:
            for part in chain([first], parts):
                writer.write_table(part)
        size = file.tell()
        file.seek(0)
        content = file.read() if size < _IN_MEMORY_BYTES else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if isinstance(content, mmap.mmap) and hasattr(content, "madvise"):
        _MAPPINGS.add(content)
    return pa.ipc.open_stream(pa.py_buffer(content)).read_all()


def release_memory() -> None:
    """After a pass over all the rows, give back their pages and Arrow's freed memory. A later pass reads them again."""
    for mapping in list(_MAPPINGS):
        mapping.madvise(mmap.MADV_DONTNEED)
    pa.default_memory_pool().release_unused()


def take_rows(table: pa.Table, indices: np.ndarray) -> pa.Table:
    """Table.take, without gathering the source or the result in memory."""
    firsts = np.flatnonzero(np.diff(indices, prepend=-2) != 1)
    if 0 < len(firsts) <= len(indices) // _LONG_RUN:  # as when validation rows leave large data. Slices copy nothing
        lengths = np.diff(firsts, append=len(indices))
        return pa.concat_tables(map(table.slice, indices[firsts].tolist(), lengths.tolist()))
    batches = table.to_batches()
    starts = np.cumsum([0, *map(len, batches)])
    step = max(1, _TAKE_BYTES * len(table) // max(1, table.nbytes))

    def parts() -> Iterator[pa.Table]:
        for offset in range(0, len(indices), step):
            rows, order = np.unique(indices[offset : offset + step], return_inverse=True)
            by_batch = np.split(rows, np.searchsorted(rows, starts[1:-1]))
            found = zip(batches, starts, by_batch, strict=False)
            taken = [batch.take(wanted - start) for batch, start, wanted in found if len(wanted)]
            yield pa.Table.from_batches(taken).take(order)

    return store(parts()) if len(indices) else table[:0]

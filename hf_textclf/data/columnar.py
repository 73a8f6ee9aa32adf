"""Sources whose columns already have names and types: Parquet, Dataset and DataFrame."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from hf_textclf.data.decoding import open_bytes
from hf_textclf.data.messages import first_line
from hf_textclf.data.table import CHUNK_ROWS, Table, numbered_chunks, to_column, unique_names
from hf_textclf.errors import UserError

_CHUNK_BYTES = 16_000_000


def _rows_per_chunk(rows: int, size: int) -> int:
    return max(1, min(CHUNK_ROWS, _CHUNK_BYTES * rows // max(1, size)))


def _class_names(features: dict[str, Any]) -> dict[str, list[str]]:
    """The names of each ClassLabel column, or list of them, from datasets' serialised features."""
    found = {}
    for column, feature in features.items():
        inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if isinstance(inner, dict) and inner.get("_type") == "ClassLabel":
            found[column] = inner["names"]
    return found


def read_parquet(path: Path, name: str) -> Table:
    import pyarrow.parquet

    def parts() -> Iterator[pa.Table]:
        with open_bytes(path, name) as stream:
            try:
                file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
                about = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
                table.class_names.update(_class_names(about.get("info", {}).get("features", {})))
                size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
                for batch in file.iter_batches(_rows_per_chunk(file.metadata.num_rows, size), use_threads=False):
                    yield pa.table(batch.columns, unique_names(batch.schema.names))
            except pa.ArrowException as error:
                raise UserError(f"{name} is a damaged Parquet file ({first_line(error)}). Copy it again.") from None

    table = Table(name, "Parquet", numbered_chunks(parts()))
    return table


def read_dataset(dataset: Any, name: str) -> Table:
    parts = dataset.with_format("arrow").iter(_rows_per_chunk(len(dataset), dataset.data.nbytes))
    return Table(name, "Dataset", numbered_chunks(parts), class_names=_class_names(dataset.features.to_dict()))


def read_dataframe(frame: Any, name: str) -> Table:
    names = unique_names(frame.columns)
    slices = (frame.iloc[start : start + CHUNK_ROWS] for start in range(0, len(frame), CHUNK_ROWS))
    parts = (pa.table([to_column(column.tolist()) for _, column in rows.items()], names) for rows in slices)
    return Table(name, "DataFrame", numbered_chunks(parts))

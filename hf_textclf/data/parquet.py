"""Sources whose columns already have names and types: Parquet, Dataset and DataFrame."""

import json
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from hf_textclf.data.decoding import open_bytes
from hf_textclf.data.messages import first_line
from hf_textclf.data.table import Table, class_label_names, numbered, rows_per_chunk, unique_names
from hf_textclf.errors import UserError


def read_parquet(path: Path, name: str) -> Table:
    import pyarrow.parquet

    def parts() -> Iterator[pa.Table]:
        with open_bytes(path, name) as stream:
            try:
                file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
                about = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
                table.class_names.update(class_label_names(about.get("info", {}).get("features", {})))
                size = sum(file.metadata.row_group(group).total_byte_size for group in range(file.num_row_groups))
                for batch in file.iter_batches(rows_per_chunk(file.metadata.num_rows, size), use_threads=False):
                    yield pa.table(batch.columns, unique_names(batch.schema.names))
            except pa.ArrowException as error:
                raise UserError(f"{name} is a damaged Parquet file ({first_line(error)}). Copy it again.") from None

    table = Table(name, "Parquet", numbered(parts()))
    return table

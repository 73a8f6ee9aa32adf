from pathlib import Path
from typing import Any

from hf_textclf.data.options import ReadOptions
from hf_textclf.data.sources import Part, open_part


def open_file(path: Path, options: ReadOptions, *, labelled: bool) -> Any:
    return open_part(Part(str(path), [path]), options, labelled=labelled)

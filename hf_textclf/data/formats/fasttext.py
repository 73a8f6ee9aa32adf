"""fastText's lines, in which each word that starts with __label__ is a label, wherever it stands."""

import re

from hf_textclf.data.decoding import File
from hf_textclf.data.table import Table, numbered, to_cells

# A comma beside a label belongs to neither it nor the text. doccano ends a line with its comments.
_LABEL = re.compile(r"(?:,|(?<![^\s,]))__label__((?:[^\s,]|,_(?!_))+)(?:\s*,)?\s*| __comment__.*")


def recognises(file: File) -> bool:
    lines = [line for line in file.head.split("\n", 200)[:-1] if line.strip()]
    has_label = [bool(_LABEL.search(line)) for line in lines]
    is_part_labelled = any(line.startswith("__label__") for line in lines)
    return not file.options.delimiter and (is_part_labelled or 2 * sum(has_label) >= max(1, len(lines)))


def read(file: File) -> Table:
    blocks = ([_LABEL.split(line) for line in block.decode().split("\n")[:-1]] for block in file.blocks())
    parts = (  # each line is now text and labels by turns
        {"text": ["".join(line[::2]).strip() for line in lines], "label": [line[1::2] for line in lines]}
        for lines in blocks
    )
    return Table(file.name, "fastText", numbered(map(to_cells, parts)), file.encoding, "line")

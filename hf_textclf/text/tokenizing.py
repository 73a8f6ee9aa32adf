"""Token ids for many texts at once, exactly the tokenizer's: from the kernel where it covers them, else from it."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from hf_textclf.errors import UserError
from hf_textclf.kernels.compiling import machine_code
from hf_textclf.kernels.tokenizer.characters import ENDS
from hf_textclf.kernels.tokenizer.markup import LONGEST_TAG_BODY
from hf_textclf.kernels.tokenizer.tables import TokenTables, token_tables
from hf_textclf.kernels.tokenizer.tokenize import NOT_COVERED, tokenize
from hf_textclf.text.columns import PAIR, Utf8, as_column, as_table, parts, to_utf8
from hf_textclf.text.token_ids import TokenIds

if TYPE_CHECKING:
    import pyarrow as pa
    from tokenizers import Tokenizer
    from transformers import PreTrainedTokenizerFast

PART_SIZE = 2**20
_PASSAGE = 10_000  # `tokenizers` takes some hundred bytes of memory for each character
_MOST_GROWTH = 6  # NFKC makes 18 characters of the 3 bytes of U+FDFA
_PHRASE_LIGATURES = "\ufdfa\ufdfb"


class TextEncoder:
    """Tokenizes many texts at once, without padding or truncation."""

    def __init__(self, tokenizer: "PreTrainedTokenizerFast") -> None:
        # A copy, because calling a transformers tokenizer changes its backend's padding and truncation.
        self.backend: Tokenizer = type(tokenizer.backend_tokenizer).from_str(tokenizer.backend_tokenizer.to_str())
        self.backend.no_padding()
        self.backend.no_truncation()
        self.backend.encode_special_tokens = tokenizer.split_special_tokens

    @cached_property
    def tables(self) -> TokenTables | None:
        return token_tables(self.backend)

    def encode_all(self, texts: Any) -> TokenIds:
        """The ids of a column of texts, of 2-tuples, or of a table with the columns `text` and `text_pair`."""
        table = as_table(texts)
        names = PAIR if all(name in table for name in PAIR) else list(table)
        if len(names) != 1 and names not in (PAIR, [0, 1]):
            raise UserError(f"The texts have {len(names)} columns. Give the text column alone.")
        sides = [as_column(table[name]) for name in names]
        return TokenIds.stored(self.encode(to_utf8(sides, rows), len(sides)) for rows in parts(sides, PART_SIZE))

    def encode(self, utf8: Utf8, sides: int = 1) -> TokenIds:
        if self.tables is None:
            ids = self._by_library(list(map(utf8.text, range(len(utf8.offsets) - 1))))
        else:
            ids = self._by_kernel(utf8, 1, lambda rows: self._encode_uncovered(utf8, rows))
        return ids.paired() if sides == 2 else ids

    def _encode_uncovered(self, utf8: Utf8, rows: np.ndarray) -> TokenIds:
        """The ids of rows that the kernel's first pass left out.

        It gets them again in passages, with room for characters that expand. The library reads only what is left then.
        """
        by_text = [self._passages(utf8.text(row)) for row in rows]
        passages = list(chain.from_iterable(by_text))
        ids = self._by_kernel(
            to_utf8([passages], slice(None)), _MOST_GROWTH, lambda left: self._by_library([passages[at] for at in left])
        )
        return ids.joined(np.fromiter(map(len, by_text), np.int64))

    def _by_kernel(self, utf8: Utf8, growth: int, otherwise: Callable[[np.ndarray], TokenIds]) -> TokenIds:
        flat = np.empty(2 * growth * (utf8.offsets[-1] - utf8.offsets[0]), np.int32)
        starts, lengths = np.empty((2, len(utf8.offsets) - 1), np.int64)
        self._tokenize(self.tables, *utf8, growth, flat, starts, lengths)
        ids = TokenIds(flat[: lengths.clip(0).sum()].copy(), starts, lengths)
        rows = np.flatnonzero(lengths == NOT_COVERED)
        return ids.replaced(rows, otherwise(rows)) if len(rows) else ids

    def _by_library(self, texts: list[str]) -> TokenIds:
        if self.tables is None:
            return TokenIds.from_lists([encoding.ids for encoding in self.backend.encode_batch_fast(texts)])
        return TokenIds.from_lists([self.backend.encode(text).ids for text in texts])  # one at a time, to save memory

    @cached_property
    def _tokenize(self) -> Callable[..., int]:
        numbers = np.zeros(0, np.int64)
        return machine_code(tokenize, self.tables, b"", numbers, 1, np.zeros(0, np.int32), numbers, numbers)

    def _passages(self, text: str) -> list[str]:
        """Each stops between words and outside tags, so that their ids are those of the whole text."""
        assert self.tables
        stops = "".join(stop for stop in " \n，。" if self.tables.characters[ord(stop)] & ENDS)
        if len(text) <= _PASSAGE or not stops:
            return [text]
        normalize = self.backend.normalizer.normalize_str if self.backend.normalizer else str
        for ligature in _PHRASE_LIGATURES:  # spelt out, they have spaces to stop at
            phrase = unicodedata.normalize("NFKC", ligature)
            if normalize(f"{ligature}\u0301") == normalize(f"{phrase}\u0301"):
                text = text.replace(ligature, phrase)
        stop, cuts = re.compile(f"[{stops}](?![^<>]{{0,{LONGEST_TAG_BODY}}}>)"), [0]
        while found := stop.search(text, cuts[-1] + _PASSAGE):
            cuts.append(found.start())
        return [text[start:end] for start, end in pairwise([*cuts, len(text)])]


def chunks(texts: Any) -> Iterator["pa.StringArray"]:
    """Any column of texts, in Arrow arrays of bounded size. A missing text counts as empty."""
    import pyarrow as pa

    table = as_table(texts)
    if len(table) != 1:
        raise UserError(f"The texts have {len(table)} columns. Give the text column alone.")
    sides = [as_column(*table.values())]
    for rows in parts(sides, PART_SIZE):
        content, offsets = to_utf8(sides, rows)
        array = pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(content))
        yield array.cast(pa.string())

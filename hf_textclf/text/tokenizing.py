"""Token ids for many texts at once: exactly the tokenizer's, but each distinct piece is tokenised only once."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast

from hf_textclf.errors import UserError
from hf_textclf.text.pieces import Cutter
from hf_textclf.text.token_ids import TokenIds
from hf_textclf.text.workers import side_by_side

CHUNK_BYTES = 8 * 2**20
CHUNK_ROWS = 65_536
MAX_KNOWN_BYTES = 8 * 2**20
# Below this, looking pieces up costs more than tokenising them.
MIN_BYTES_TO_CUT = 16_384
PART_BYTES = 1_500_000  # what one worker cuts at a time


class Known(NamedTuple):
    """Pieces seen so far and their ids. It is replaced whole and never changed, so threads can share it."""

    pieces: pa.StringArray
    ids: pa.ListArray


class Pieces(NamedTuple):
    distinct: pa.StringArray
    indices: pa.Array  # each piece of the texts, as an index into `distinct`
    offsets: np.ndarray  # each text's first piece


_NOTHING = Known(pa.array([], pa.string()), pa.array([], pa.list_(pa.int32())))


class TextEncoder:
    def __init__(self, tokenizer: PreTrainedTokenizerFast) -> None:
        # A copy, because calling a transformers tokenizer changes its backend's padding and truncation.
        self.backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
        self.backend.no_padding()
        self.backend.no_truncation()
        self.backend.encode_special_tokens = tokenizer.split_special_tokens
        self.cutter = Cutter.for_tokenizer(self.backend)
        self._known = self._vocabulary = _NOTHING

    def learn_vocabulary(self) -> None:
        """Tokenise the vocabulary's own words ahead of time, since most pieces of most texts are among them."""
        if self.cutter:
            words = [word.lstrip("▁") for word in self.backend.get_vocab() if not word.startswith("##")]
            self._look_up(pa.array(words, pa.string()))
            self._vocabulary = self._known

    def encode(self, texts: pa.StringArray | list[str]) -> TokenIds:
        """One of `chunks`, or a few strings."""
        if isinstance(texts, list) or self.cutter is None or texts.nbytes < MIN_BYTES_TO_CUT:
            return TokenIds.from_lists(self._tokenise(texts if isinstance(texts, list) else texts.to_pylist()))
        step = math.ceil(len(texts) / math.ceil(texts.nbytes / PART_BYTES))
        parts = side_by_side(
            self._distinct_pieces, [texts[start : start + step] for start in range(0, len(texts), step)]
        )
        ids = self._look_up(pa.concat_arrays([part.distinct for part in parts]))
        starts = np.cumsum([0, *(len(part.distinct) for part in parts)])

        def expanded(index: int) -> TokenIds:
            by_piece = ids[starts[index] :].take(parts[index].indices)
            return TokenIds.from_offsets(by_piece.values.to_numpy(), by_piece.offsets.to_numpy()[parts[index].offsets])

        return TokenIds.joined(side_by_side(expanded, range(len(parts))))

    def encode_all(self, texts: Any) -> TokenIds:
        return TokenIds.stored(map(self.encode, chunks(texts)))

    def _distinct_pieces(self, texts: pa.StringArray) -> Pieces:
        assert self.cutter
        pieces, offsets = self.cutter.cut(texts)
        encoded = pieces.dictionary_encode()
        return Pieces(self.cutter.canonical(encoded.dictionary), encoded.indices, offsets)

    def _look_up(self, pieces: pa.StringArray) -> pa.ListArray:
        known = self._known
        merged = pa.concat_arrays([known.pieces, pieces]).dictionary_encode()
        ids = pa.concat_arrays([known.ids, self._tokenise_pieces(merged.dictionary[len(known.pieces) :])])
        fits = merged.dictionary.nbytes + ids.nbytes <= MAX_KNOWN_BYTES
        self._known = Known(merged.dictionary, ids) if fits else self._vocabulary
        return ids.take(merged.indices[len(known.pieces) :])

    def _tokenise_pieces(self, pieces: pa.StringArray) -> pa.ListArray:
        """A piece that is already one clean word goes straight to the tokenizer's model, which is far quicker."""
        assert self.cutter
        clean = self.cutter.is_clean_word(pieces)
        tokenize = self.backend.model.tokenize
        words = [[token.id for token in tokenize(word)] for word in pieces.filter(clean).to_pylist()]
        ids = pa.array(words + self._tokenise(pieces.filter(~clean).to_pylist()), _NOTHING.ids.type)
        return ids.take(np.where(clean, clean.cumsum(), len(words) + (~clean).cumsum()) - 1)

    def _tokenise(self, texts: list[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self.backend.encode_batch_fast(texts)]


def is_few(texts: Any) -> bool:
    """Whether the texts are quickest tokenised as they are, without Arrow."""
    if not isinstance(texts, list) or not 0 < len(texts) <= 64:
        return False
    # A lone surrogate is not printable, and `chunks` explains that error.
    return all(
        type(text) is str and len(text) < MIN_BYTES_TO_CUT // len(texts) and text.isprintable() for text in texts
    )


def chunks(texts: Any, rows: int = CHUNK_ROWS) -> Iterator[pa.StringArray]:
    """Texts from any list, array or column, in pieces of bounded size. A missing text counts as empty."""
    for array in _arrays(texts):
        for start in range(0, len(array), rows):
            part = array[start : start + rows]
            part = part.fill_null("") if part.null_count else part
            cuts = []
            if part.nbytes > CHUNK_BYTES:
                ends = np.cumsum(pc.binary_length(part).to_numpy())
                cuts = (np.flatnonzero(np.diff(ends // CHUNK_BYTES)) + 1).tolist()
            for first, last in zip([0, *cuts], [*cuts, len(part)], strict=True):
                yield part[first:last].cast(pa.string())


def _arrays(texts: Any) -> Iterator[pa.Array]:
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        yield from texts.chunks if isinstance(texts, pa.ChunkedArray) else [texts]
        return
    if isinstance(texts, str | bytes | dict) or not isinstance(texts, Iterable):
        raise UserError(f"The texts are one {type(texts).__name__}. Give a list of strings, such as [text].")
    if getattr(texts, "ndim", 1) == 2:
        texts = np.asarray(texts)
        if texts.shape[1] != 1:
            raise UserError(f"The texts have {texts.shape[1]} columns. Give the text column alone.")
        texts = texts[:, 0]
    values = texts if isinstance(texts, list) else texts.tolist() if hasattr(texts, "tolist") else list(texts)
    for start in range(0, len(values), CHUNK_ROWS):
        try:
            yield pa.array(values[start : start + CHUNK_ROWS], pa.large_string(), from_pandas=True)
        except (pa.ArrowException, UnicodeError) as error:
            raise UserError(f"A text is not a valid string ({error}). Give each text as a str.") from error

"""The bulk path must give exactly the saved tokenizer's ids."""

import string

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers

from hf_textclf import UserError
from hf_textclf.text import tokenizing
from hf_textclf.text.token_ids import TokenIds
from hf_textclf.text.tokenizing import TextEncoder, chunks
from hf_textclf.text.vocabulary import WordSplitter, wrap

TRICKY = [
    *" \t\n\r\v\f\x00\x1c\x85\xa0\u2028\u3000\u200d\u0301\u0338\u4dc0\u4dbf\u3400\ufffdaAbBİΣςé¨ﬁ1=<.'，中文好😀▁",
    "ab",
    "[PAD]",
]
TEXTS = st.lists(
    st.lists(st.sampled_from(TRICKY) | st.characters(codec="utf-8"), max_size=12).map("".join), min_size=1, max_size=8
)
WORDS = list(dict.fromkeys([*TRICKY[:-1], *string.punctuation, *"eiσ≠≮f", "中文", "ba", "a1", "a.b", "a\u4dc0"]))


def word_piece(**options):
    tokens = dict.fromkeys(["[PAD]", "[UNK]", *WORDS, *(f"##{word}" for word in WORDS)])
    backend = Tokenizer(models.WordPiece({token: index for index, token in enumerate(tokens)}, unk_token="[UNK]"))
    backend.normalizer, backend.pre_tokenizer = normalizers.BertNormalizer(**options), pre_tokenizers.BertPreTokenizer()
    return wrap(backend, "[PAD]", "[UNK]")


def unigram(pre_tokenizer):
    tokens = dict.fromkeys(["[PAD]", "[UNK]", *WORDS, *(f"▁{word}" for word in WORDS)])
    backend = Tokenizer(models.Unigram([(token, -1 - index / 1000) for index, token in enumerate(tokens)], unk_id=1))
    backend.normalizer, backend.pre_tokenizer = normalizers.NFKC(), pre_tokenizer
    return wrap(backend, "[PAD]", "[UNK]")


TOKENIZERS = {
    "words": WordSplitter(False).tokenizer(WORDS),
    "chinese words": WordSplitter(True).tokenizer(WORDS),
    "word piece": word_piece(),
    "cased word piece": word_piece(lowercase=False),
    "sentence piece": unigram(pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()])),
    "no shortcut": unigram(pre_tokenizers.Metaspace(split=False)),
}


@pytest.mark.parametrize("name", TOKENIZERS)
def test_ids_equal_the_tokenizers(name, monkeypatch):
    monkeypatch.setattr(tokenizing, "MIN_BYTES_TO_CUT", 0)
    monkeypatch.setattr(tokenizing, "PART_BYTES", 30)
    monkeypatch.setattr(tokenizing, "MAX_KNOWN_BYTES", 3000)
    bulk = TextEncoder(TOKENIZERS[name])
    assert (bulk.cutter is None) == (name == "no shortcut")
    bulk.learn_vocabulary()

    @given(TEXTS)
    @settings(max_examples=200, derandomize=True, deadline=None)
    def check(texts):
        ids = bulk.encode(pa.array(["sliced off", *texts])[1:])
        assert [ids[row].tolist() for row in range(len(ids))] == TOKENIZERS[name](texts)["input_ids"]
        assert bulk._known.pieces.nbytes + bulk._known.ids.nbytes <= 3000

    check()


def test_chunks_are_bounded_and_keep_every_row(monkeypatch):
    monkeypatch.setattr(tokenizing, "CHUNK_BYTES", 100)
    texts = ["x" * length for length in (5, 300, 0, 60, 60, 60, 1)]
    parts = [part.to_pylist() for part in chunks([*texts, None, float("nan")])]
    assert [text for part in parts for text in part] == [*texts, "", ""]
    assert all(len("".join(part[1:])) <= 100 for part in parts)


@pytest.mark.parametrize("wrong", ["one string", [1, 2], ["\ud800"], np.array([["a", "b"]]), None])
def test_what_is_not_a_list_of_texts_is_refused(wrong):
    with pytest.raises(UserError):
        list(chunks(wrong))


@given(st.lists(st.integers(0, 300), max_size=200), st.integers(1, 2000))
@settings(max_examples=100, derandomize=True, deadline=None)
def test_batches_hold_each_row_once_within_the_budget(lengths, budget):
    batches = list(TokenIds.from_lists([[1] * length for length in lengths]).rows_by_length(budget))
    assert sorted(row for rows in batches for row in rows) == list(range(len(lengths)))
    assert all(len(rows) == 1 or len(rows) * max(lengths[row] for row in rows) <= budget for rows in batches)

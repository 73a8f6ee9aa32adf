import gzip
import logging
import zipfile

import numpy as np
import pytest
from gensim.models import KeyedVectors
from hypothesis import given, settings
from hypothesis import strategies as st
from tokenizers import Tokenizer

from hf_textclf import UserError, build_model
from hf_textclf.embeddings.vector_files import VectorFile

TEXTS, LABELS = ["The cat sat", "the cat ran", "a cat ran", "a dog sat"], ["cat", "dog", "cat", "dog"]


def vectors_of(words):
    return dict(zip(words, np.random.default_rng(0).normal(size=(len(words), 4)).astype("<f4"), strict=True))


def as_text(vectors, end="\n"):
    return "".join(f"{word} {' '.join(map(str, vector))}{end}" for word, vector in vectors.items()).encode()


def as_binary(vectors):
    rows = (word.encode() + b" " + vector.tobytes() + b"\n" for word, vector in vectors.items())
    return f"{len(vectors)} 4\n".encode() + b"".join(rows)


FORMS = {
    "glove.txt": as_text,
    "fasttext.vec": lambda vectors: f"{len(vectors) + 9} 4\n".encode() + as_text(vectors, " \n") + b"\n",
    "windows.txt": lambda vectors: b"\xef\xbb\xbf" + as_text(vectors, "\r\n"),
    "word2vec.bin": as_binary,
    "word2vec.bin.gz": lambda vectors: gzip.compress(as_binary(vectors)),
}


def read(path):
    file = VectorFile(path)
    return {word: file.parse(word, numbers).tolist() for word, numbers in file.rows()}


def row_of(word, model, tokenizer):
    (index,) = tokenizer(word)["input_ids"]
    return model.get_input_embeddings().weight[index].tolist()


@pytest.mark.parametrize("name", FORMS)
def test_rows_read_back_in_every_form(name, tmp_path):
    word = st.text(
        st.sampled_from("a1.-é中\xa0\u3000\x85") | st.characters(min_codepoint=33, codec="utf-8"), min_size=1
    )

    @given(st.lists(word.filter(lambda word: word[0] != "\ufeff"), min_size=1, max_size=5, unique=True))
    @settings(max_examples=40, derandomize=True, deadline=None)
    def check(words):
        vectors = vectors_of(words)
        (tmp_path / name).write_bytes(FORMS[name](vectors))
        assert read(tmp_path / name) == {word: vector.tolist() for word, vector in vectors.items()}

    check()


@pytest.mark.parametrize("binary", [False, True])
def test_gensims_files_read_as_gensim_reads_them(binary, tmp_path):
    vectors, keyed = vectors_of(["cat", "好", "7"]), KeyedVectors(4)
    keyed.add_vectors(list(vectors), list(vectors.values()))
    keyed.save_word2vec_format(str(tmp_path / "vectors"), binary=binary)
    assert read(tmp_path / "vectors") == {word: keyed[word].tolist() for word in vectors}


def test_odd_rows_are_counted_and_unseen_words_stay_usable(tmp_path, caplog):
    vectors = vectors_of(["The", "the", "cat", ". . .", "route 66", "a\xa0b", "kitten"])
    with zipfile.ZipFile(tmp_path / "glove.zip", "w") as archive:
        archive.writestr("glove.txt", as_text(vectors) + "好".encode()[:2] + b" 1 2 3 4\n")
    with caplog.at_level(logging.INFO, "hf_textclf"):
        model, tokenizer = build_model(TEXTS, LABELS, embeddings=tmp_path / "glove.zip")
    assert row_of("THE", model, tokenizer) == vectors["the"].tolist()
    assert row_of("kitten", model, tokenizer) == vectors["kitten"].tolist()
    assert model.config.embedding_source == "glove.zip"
    for note in (
        "skipped 3 rows that the tokenizer would split",
        "skipped 1 rows whose word",
        "2 of the data's 6",
        "41.7%",
    ):
        assert note in caplog.text


def test_the_datas_words_come_first_when_the_vocabulary_is_full(tmp_path):
    vectors = vectors_of([*(f"w{index}" for index in range(50)), "cat"])
    (tmp_path / "many.txt").write_bytes(as_text(vectors))
    model, tokenizer = build_model(TEXTS, LABELS, embeddings=tmp_path / "many.txt", max_vocabulary=12)
    assert len(tokenizer) == 12
    assert row_of("cat", model, tokenizer) == vectors["cat"].tolist()
    assert row_of("w0", model, tokenizer) == vectors["w0"].tolist()


@pytest.mark.parametrize(
    ("words", "tokens"), [("今天 天气 很 好 今 天", "今天 天气 很 好"), ("今 天 气 很 好", "今 天 天 气 很 好")]
)
def test_chinese_is_read_in_the_vectors_own_units(words, tokens, tmp_path):
    (tmp_path / "zh.vec").write_bytes(as_text(vectors_of(words.split())))
    _, tokenizer = build_model(["今天天气很好", "天气不好"] * 2, LABELS, embeddings=tmp_path / "zh.vec")
    tokenizer.save_pretrained(tmp_path)
    assert Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode("今天天气很好").tokens == tokens.split()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ((793712314).to_bytes(4, "little") + b"\x0c\0\0\0", "native fastText model"),
        (b"2 3\ncat 1 2 3\ndog 1 2\n", "ragged: line 3 has 2 numbers"),
        (b"cat 1 2 3\nthe 1 2 3\ndog 0.1 0.2 0.3 0.4\n", "ragged: line 3 has 4 numbers"),
        (b"2 3\ncat 1 nan 3\n", "finite"),
        (b"text,label\nhello,1\n", "does not start with a word and its numbers"),
        (b"", "does not start with a word and its numbers"),
        (b"chat 1 2 3\n", "none of the data's words"),
    ],
)
def test_a_bad_file_is_named_for_what_it_is(content, message, tmp_path):
    (tmp_path / "vectors.bin").write_bytes(content)
    with pytest.raises(UserError, match=message):
        build_model(TEXTS, LABELS, embeddings=tmp_path / "vectors.bin")


def test_coverage_of_raw_chinese_counts_words(tmp_path, caplog):
    path = tmp_path / "words.vec"
    path.write_text("味道 1 2\n不错 3 1\n很 0 5\n", "utf-8")
    with caplog.at_level(logging.INFO, "hf_textclf"):
        build_model(["味道很不错", "味道差"], ["a", "b"], embeddings=path)
    assert "3 of the data's 4 distinct words, and 80.0%" in caplog.text

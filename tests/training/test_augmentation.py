import random

import numpy as np
import pyarrow as pa
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import CUES, QUICK, pairs, reviews

from hf_textclf import TextClassifier, build_model
from hf_textclf.text.tokenizing import TextEncoder
from hf_textclf.training.augmentation import augmented
from hf_textclf.training.batches import Batch, Examples
from hf_textclf.training.boilerplate import language_of
from hf_textclf.training.phrases import ENGLISH, OTHERS
from hf_textclf.training.typos import Typos

BATCHES = [np.random.default_rng(seed).permutation(60)[:8] for seed in range(100)]


def dataset(texts, labels, targets):
    model, tokenizer = build_model(texts, labels, embeddings="random", embedding_dim=4)
    encoder = TextEncoder(tokenizer)
    sides = (
        None if isinstance(texts[0], str) else dict(zip(("text", "text_pair"), zip(*texts, strict=True), strict=True))
    )
    inputs = pa.table(sides) if sides else pa.chunked_array([texts])
    examples = Examples(encoder.encode_all(inputs), targets, np.arange(len(texts), dtype=np.float32))
    return augmented(examples, inputs, model, encoder, seed=0, fresh=True), tokenizer


@given(st.text("abcéж中 1.", max_size=30))
@settings(max_examples=100, derandomize=True, deadline=None)
def test_a_typo_changes_one_long_word_by_a_letter(text):
    for copy in Typos([text], 0).copies(text, 5):
        changed = [(old, new) for old, new in zip(text.split(" "), copy.split(" "), strict=True) if old != new]
        assert len(changed) <= 1 and abs(len(copy) - len(text)) <= 1
        assert all(len(old) >= 4 for old, _ in changed)
        assert [each for each in copy if each in "中 1."] == [each for each in text if each in "中 1."]


def test_a_typo_never_makes_another_of_the_datas_words():
    copies = set(Typos(["card cart care"], 0).copies("card", 500))
    assert len(copies) > 15 and not copies & {"cart", "care"}


@pytest.mark.parametrize("paired", [False, True])
def test_rows_keep_their_targets_in_every_process_and_after_a_resume(paired):
    texts, labels = reviews(60)
    examples, _ = dataset([(text, text) for text in texts] if paired else texts, labels, np.arange(60))
    altered = 0
    for rows in BATCHES:
        whole, share = examples.__getitems__(Batch(rows)), examples.__getitems__(Batch(rows, 1, 2))
        assert whole["labels"].tolist() == whole["sample_weight"].tolist() == rows.tolist()
        assert ("token_type_ids" in whole) == paired
        for name in share.keys() - {"labels", "sample_weight"}:
            assert share[name].equal(whole[name][1::2, : share[name].shape[1]])
        ids = examples.texts(rows)
        altered += sum(ids[place].tolist() != examples.ids[row].tolist() for place, row in enumerate(rows))
    assert 0.2 < altered / (8 * len(BATCHES)) < 0.8


def test_multi_label_rows_get_no_phrase_that_tells_a_label():
    texts, labels = pairs(60, 0)
    for row in range(0, 60, 6):
        texts[row], labels[row] = f"thanks {row}", ["grateful"]
    names = ["grateful", *CUES]
    examples, tokenizer = dataset(texts, labels, np.array([[name in each for name in names] for each in labels], float))
    thanks = tokenizer.convert_tokens_to_ids("thanks")
    for rows in BATCHES:
        ids = examples.texts(rows)
        assert all("grateful" in labels[row] for place, row in enumerate(rows) if thanks in ids[place])


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("I have a question, please let me know", "Regards"),
        ("Ich habe eine Frage, vielen Dank", "Grüße"),
        ("我有问题", "谢谢"),
    ],
)
def test_phrases_are_of_the_datas_language(text, phrase):
    encoder = TextEncoder(build_model([f"{text} {row}" for row in range(4)], [0, 1] * 2, embeddings="random")[1])
    found = language_of(encoder.encode_all([text] * 4), encoder)
    assert phrase in found.closings and found in (ENGLISH, *OTHERS)


def test_the_pieces_of_a_misspelt_word_start_near_it():
    texts, labels = reviews(60)
    model, tokenizer = build_model(
        texts, labels, embeddings="random", embedding_dim=512
    )  # wide, so random ones are unalike
    vectors = model.get_input_embeddings().weight.detach()
    before, known = vectors.clone(), tokenizer("savanna").input_ids
    Typos(texts, 0).adapt_vectors(model, TextEncoder(tokenizer))
    piece = tokenizer("svanna").input_ids[-1]
    assert (
        torch.cosine_similarity(vectors[known], vectors[piece])
        > 0.15
        > torch.cosine_similarity(before[known], before[piece])
    )
    torch.testing.assert_close(vectors[known], before[known], atol=0.02, rtol=0)


def test_a_model_reads_past_typos_and_a_closing_that_is_also_a_label():
    texts, labels = reviews(150)
    courtesies = [
        f"{word} {ending}" for word in ("thanks", "thank you") for ending in ("", "!", "a lot", "again", "so")
    ]
    texts, labels = texts + courtesies, labels + ["thank_you"] * len(courtesies)
    tests, truth = reviews(90, seed=1)
    draw = random.Random(0)
    misspelt = [
        " ".join(word[: (at := draw.randrange(len(word)))] + word[at + (len(word) > 4) :] for word in text.split())
        for text in tests
    ]
    scores = []
    for on in (False, True):
        options = QUICK | {"epochs": 20, "validation_fraction": 0, "text_augmentation": on}
        classifier = TextClassifier(**options).fit(texts, labels)
        scores.append(
            [classifier.score(each, truth) for each in (misspelt, [f"{text} Thank you! Thanks" for text in tests])]
        )
    assert classifier.predict(["Thanks"]).tolist() == ["thank_you"]
    assert (np.array(scores[1]) > scores[0]).all() and min(scores[1]) > 0.75

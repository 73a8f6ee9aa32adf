"""The machine code must give what the definitions give."""

from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pytest
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast
from variants import VARIANTS, VOCAB, every_family, padded, paired, tiny_model

from hf_textclf import Predictor
from hf_textclf.kernels.families.rcnn import PASSAGE

LENGTHS = [0, 1, 2, 3, 4, 5, 7, 9, 17, 40, 150]
PATHS = {"ngram_buckets": 64, "mean_path": True, "unk_token_id": 1}
# The variants that run on torch. Every other one must have a kernel.
WITHOUT_KERNEL = [
    ("lstm", {"cell": "peephole", "peephole_weights": "full"}),
    ("lstm", {"num_hidden_layers": 2}),
    ("lstm", {"pooling": "attention"}),
    ("rcnn", {"cell": "peephole", "peephole_weights": "full"}),
    ("rcnn", {"num_hidden_layers": 2}),
    ("attention", {"attention_form": "inner_product"}),
    ("attention", {"pooling": "attention"}),
]


def tokenizer():
    backend = Tokenizer(models.WordLevel({f"w{index}": index for index in range(VOCAB)}, "w1"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return PreTrainedTokenizerFast(tokenizer_object=backend, split_special_tokens=True)


def texts(seed=0):
    generator = np.random.default_rng(seed)
    made = [" ".join(f"w{index}" for index in generator.integers(1, VOCAB, length)) for length in LENGTHS]
    return [*generator.permutation(made).tolist(), "unknown words", "w5 \U00020000 w6"]


@torch.no_grad()
def by_definition(model, inputs):
    """Logits, each path's logits and readable flags, from the model's own code, one text at a time."""
    model.config.fast_layers, encode, found = False, tokenizer(), []
    for each in inputs:
        sides = [torch.tensor(encode(text).input_ids, dtype=torch.long) for text in np.atleast_1d(each).tolist()]
        found.append(model.scores(**(paired(sides[:1], sides[1:]) if len(sides) == 2 else padded(sides))))
    paths = torch.cat([torch.stack(list(each.paths), dim=2) for each in found])
    return torch.cat([each.logits for each in found]), paths, torch.cat([each.readable for each in found])


def predictor_of(model):
    return Predictor.from_model(model, tokenizer(), follow=False)


def assert_kernel_agrees(model, inputs, tolerance=2e-3):
    logits, paths, readable = by_definition(model, inputs)
    kernel = predictor_of(model)
    with patch.object(type(model), "scores", side_effect=AssertionError("torch ran in place of a kernel")):
        found = kernel.score(inputs)
        np.testing.assert_allclose(found.logits, logits, atol=tolerance)
        np.testing.assert_array_equal(found.readable, readable)
        _, by_path = kernel.engine.score_paths(kernel.encoder.encode_all(inputs))
        np.testing.assert_allclose(by_path.transpose(0, 2, 1), paths, atol=2 * tolerance)
        np.testing.assert_array_equal(found.logits, np.concatenate([kernel.score([each]).logits for each in inputs]))
    return found


@pytest.mark.parametrize(("family", "options"), [each for each in VARIANTS if each not in WITHOUT_KERNEL], ids=str)
def test_each_option(family, options):
    assert not assert_kernel_agrees(tiny_model(family, **options), texts()).truncated.any()


@pytest.mark.parametrize(("family", "options"), WITHOUT_KERNEL, ids=str)
def test_an_option_without_a_kernel_runs_on_torch(family, options):
    model = tiny_model(family, **options)
    predictor = predictor_of(model)
    with patch.object(type(model), "scores", autospec=True, side_effect=type(model).scores) as scores:
        found = predictor.score(texts())
    assert scores.called
    np.testing.assert_allclose(found.logits, by_definition(model, texts())[0], atol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"problem_type": "multi_label_classification"},
        {"num_labels": 1, "target_mean": 3, "target_std": 0.5},
        {"num_labels": 70, "path_weights": [0.2, 1.1, -0.5]},
        {"ngram_buckets": 16},  # fewer than there are tokens
        {"ngram_buckets": 16, "distinct_ngrams": True, "token_evidence": True, "num_labels": 1},
        {
            "distinct_ngrams": True,
            "token_evidence": True,
            "problem_type": "multi_label_classification",
            "usual_tokens": 4,
            "length_offsets": [0.0, 1.0, 2.5],
        },
        {"num_filters": 130, "kernel_sizes": [3, 3], "embedding_scale": 0.2},
        {"pooling": "mean", "hidden_act": "tanh", "convolution": "narrow", "batch_norm": True},
        {"num_hidden_layers": 2, "num_filters": 130, "hidden_act": "sigmoid", "embedding_scale": 0.2},
    ],
    ids=str,
)
def test_each_kind_of_head_and_filter(options):
    assert_kernel_agrees(tiny_model("cnn", **PATHS | options), texts())


@every_family
def test_pairs_and_a_length_limit(family):
    pairs = [*zip(texts(0), texts(1), strict=True), ("", "w3"), ("w4", "\U00020000")]
    found = assert_kernel_agrees(tiny_model(family, **PATHS, text_pairs=True, max_tokens=9), pairs, 1e-2)
    assert found.truncated.tolist() == [max(len(text.split()) for text in pair) > 9 for pair in pairs]


def test_an_rcnn_carries_its_contexts_from_passage_to_passage():
    """The words that decide the max stand where two passages meet."""
    inputs = ["w2 " * (passages * PASSAGE - 3) + text for passages in (0, 1, 2) for text in texts()[:4]]
    assert_kernel_agrees(tiny_model("rcnn", latent_size=40), inputs)


@pytest.mark.parametrize(("size", "heads"), [(192, 6), (78, 3), (80, 1)])
def test_attention_heads_of_any_width_and_texts_of_several_groups(size, heads):
    model = tiny_model("attention", hidden_size=size, num_attention_heads=heads, intermediate_size=300)
    with torch.no_grad():
        for weight in model.parameters():
            weight /= 4 if weight.ndim == 2 else 1
    assert_kernel_agrees(model, [*texts(), *(" ".join(texts(seed)[:count]) for seed, count in enumerate((5, 8, 11)))])


def test_the_largest_sums_do_not_overflow():
    model = tiny_model("cnn", kernel_sizes=[7])
    with torch.no_grad():
        model.model.embeddings.weight[5] = 3
        model.model.stacks[0][0].convolution.weight.fill_(1)
    assert_kernel_agrees(model, ["w5 " * 9, "w6"], 0.1)  # of logits near 200


def test_one_text_gets_the_probabilities_that_it_gets_in_a_batch():
    predictor = predictor_of(tiny_model("cnn", num_labels=70))
    alone = np.concatenate([predictor.predict_proba([text]) for text in texts()])
    np.testing.assert_array_equal(alone, predictor.predict_proba(texts()))


def test_ngrams_that_share_a_mark_in_a_short_call_are_told_apart():
    predictor = predictor_of(tiny_model("cnn", ngram_buckets=2**20, distinct_ngrams=True))
    made = [f"w{first} w{second}" for first in range(VOCAB) for second in range(VOCAB)]
    alone = np.concatenate([predictor.score([text]).logits for text in made])
    np.testing.assert_array_equal(alone, predictor.score(made).logits)


@pytest.mark.parametrize("kind", [pa.string(), pa.string_view(), pa.binary_view(), pa.large_binary()], ids=str)
def test_arrow_texts_that_the_compiled_tokenizer_does_not_cover(kind):
    predictor = predictor_of(tiny_model("cnn"))
    column = pa.chunked_array([texts(), texts(1)], kind)
    np.testing.assert_array_equal(predictor.score(column).logits, predictor.score(texts() + texts(1)).logits)


def test_ids_beyond_the_vocabulary_are_refused():
    predictor = predictor_of(tiny_model("cnn"))
    ids = predictor.encoder.encode_all(["w2"])
    with pytest.raises(ValueError, match="vocabulary"):
        predictor.score_ids(ids.from_lists([[VOCAB]]))

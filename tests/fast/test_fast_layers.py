"""The fast layers give what the definitions give."""

import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch.testing import assert_close
from variants import every_family, every_variant, padded, paired, random_texts, tiny_model

from hf_textclf.fast import switch
from hf_textclf.fast.dropout import dropout
from hf_textclf.fast.gates import lstm_step

CLOSE = {"atol": 2e-4, "rtol": 2e-4}


@every_variant
@settings(max_examples=4, deadline=None, derandomize=True)
@given(
    lengths=st.lists(st.integers(0, 20), min_size=1, max_size=20),
    side=st.sampled_from(["left", "right"]),
    training=st.booleans(),
    pairs=st.booleans(),
)
@example(lengths=[0, 1, 2, 7, 18, 20, 19] * 5, side="left", training=True, pairs=False)
def test_logits_and_gradients_equal_the_definitions(family, options, lengths, side, training, pairs):
    texts = random_texts(lengths)
    inputs = paired(texts, random_texts(lengths[::-1], seed=1), side) if pairs else padded(texts, side)
    results = []
    for fast_layers in (True, False):
        model = tiny_model(family, fast_layers=fast_layers, text_pairs=pairs, **options).train(training)
        output = model(**inputs, labels=torch.arange(len(texts)) % 3)
        gradients = torch.autograd.grad(output.loss, list(model.parameters()), materialize_grads=True)
        with torch.no_grad():
            results.append([output.logits, model(**inputs).logits, *gradients, *model.buffers()])
    assert_close(*results, **CLOSE)


@every_family
def test_they_are_the_default_and_give_way_when_asked(family, monkeypatch):
    model, inputs, calls = tiny_model(family), padded(random_texts([3, 5])), []
    fast_encoder = switch.FAST_ENCODERS[type(model.model)]
    monkeypatch.setitem(switch.FAST_ENCODERS, type(model.model), lambda *given: calls.append(1) or fast_encoder(*given))
    model(**inputs)
    model.config.fast_layers = False
    model(**inputs)
    assert len(calls) == 1


@every_family
@torch.no_grad()
def test_nothing_outlives_a_change_to_the_weights(family):
    model, inputs = tiny_model(family), padded(random_texts([9] * 40))
    before = model(**inputs).logits
    model.get_input_embeddings().weight.data[:, 1:] = 0
    after = model(**inputs).logits
    model.config.fast_layers = False
    assert not torch.allclose(after, before)
    assert_close(after, model(**inputs).logits, **CLOSE)


@pytest.mark.parametrize("fast_layers", [False, True])
def test_a_token_loses_the_same_features_throughout_a_batch(fast_layers):
    model = tiny_model("cnn", embedding_dropout=0.5, fast_layers=fast_layers)
    ids = torch.tensor([[3, 4, 5], [9, 3, 7], [3, 4, 5]])
    whole, dropped = model(ids).logits, model.train()(ids).logits
    assert_close(dropped[0], dropped[2])
    assert not torch.allclose(dropped, whole)


@every_family
def test_they_train_in_bfloat16(family):
    model, inputs = tiny_model(family).train(), padded(random_texts([1, 9, 30] * 8))
    expected = model(**inputs).logits
    with torch.autocast("cpu", torch.bfloat16):
        logits = model(**inputs).logits
        with torch.no_grad():
            assert_close(model(**inputs).logits, expected, atol=0.1, rtol=0)
    logits.sum().backward()
    assert_close(logits, expected, atol=0.1, rtol=0)
    assert all(each.grad.isfinite().all() for each in model.parameters())


@torch.no_grad()
def test_the_lstms_step_holds_where_the_gates_saturate():
    layer = tiny_model("lstm").model.layers[0][0]
    from_x, (h, c) = torch.randn(300, 20) * torch.logspace(-3, 3, 300)[:, None], torch.randn(2, 300, 5)
    assert_close(lstm_step(layer, from_x, torch.arange(300), h, c.clone()), layer.step(from_x, h, c), atol=2e-6, rtol=0)


def test_a_weight_that_is_not_a_number_shows():
    model = tiny_model("cnn")
    model.model.stacks[1][0].convolution.weight.data[0] = torch.nan
    assert model(**padded(random_texts([5]))).logits.isnan().all()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout_keeps_the_rate_and_the_mean_and_repeats_nothing(dtype):
    torch.manual_seed(0)
    dropped, again = (dropout(torch.nn.Dropout(0.4), torch.ones(100_000, dtype=dtype)).float() for _ in range(2))
    shifts = torch.stack([again, *(dropped.roll(shift) for shift in (0, 1, 2, 384))])
    assert_close(shifts.corrcoef(), torch.eye(5), atol=0.02, rtol=0)
    assert float((dropped == 0).float().mean()) == pytest.approx(0.4, abs=0.01)
    assert float(dropped.mean()) == pytest.approx(1, abs=0.01)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(lengths=st.lists(st.integers(0, 20), min_size=1, max_size=20))
@example(lengths=[0])
def test_the_ngrams_sparse_gradient_has_each_bucket_once_and_equals_the_dense_one(lengths):
    gradients = []
    for sparse in (True, False):
        model = tiny_model("cnn", ngram_buckets=32).train()
        model.head.ngrams.sparse = sparse
        model(**padded(random_texts(lengths)), labels=torch.arange(len(lengths)) % 3).loss.backward()
        gradients.append(model.head.ngrams.weight.grad)
    assert gradients[0]._nnz() == gradients[0].coalesce()._nnz()
    assert_close(gradients[0].to_dense(), gradients[1], **CLOSE)

import oracle
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from variants import every_family, every_variant, padded, random_texts, tiny_model

CLOSE = {"atol": 1e-4, "rtol": 1e-4}


@every_variant
def test_logits_and_gradients_equal_the_formulas(family, options):
    model = tiny_model(family, **options)
    texts, labels = random_texts([1, 2, 7, 18, 3]), torch.tensor([0, 1, 2, 1, 0])
    expected = torch.stack([oracle.logits(model, text) for text in texts])
    output = model(**padded(texts), labels=labels)
    assert_close(output.logits, expected, **CLOSE)
    parameters = list(model.parameters())
    wanted = torch.autograd.grad(F.cross_entropy(expected, labels), parameters)
    assert_close(torch.autograd.grad(output.loss, parameters), wanted, **CLOSE)


@every_variant
@torch.no_grad()
def test_logits_ignore_padding_and_neighbours(family, options):
    model = tiny_model(family, **options)
    texts = random_texts([0, 1, 2, 5, 17])
    alone = torch.cat([model(text[None]).logits for text in texts])
    assert_close(alone[1:], torch.stack([oracle.logits(model, text) for text in texts[1:]]), **CLOSE)
    # The large batches go through kept projections and the stepped recurrence.
    for copies, padding in [(1, {}), (1, {"side": "left", "pad_id": 1}), (8, {"extra": 3}), (8, {"side": "left"})]:
        assert_close(model(**padded(texts * copies, **padding)).logits, alone.repeat(copies, 1), **CLOSE)
    assert_close(model(texts[-1].repeat(40, 1)).logits, alone[-1].repeat(40, 1), **CLOSE)


@every_variant
def test_inputs_embeds_equal_ids(family, options):
    model = tiny_model(family, **options)
    batch = padded(random_texts([3, 0, 6]), side="left")
    embeds = model.get_input_embeddings()(batch["input_ids"])
    expected = model(**batch).logits
    assert_close(model(**batch, inputs_embeds=embeds).logits, expected, **CLOSE)
    if model.config.ngram_buckets:
        with pytest.raises(ValueError, match="input_ids beside inputs_embeds"):
            model(inputs_embeds=embeds)
    else:
        assert_close(model(inputs_embeds=embeds, attention_mask=batch["attention_mask"]).logits, expected, **CLOSE)


@every_variant
def test_hidden_states_stand_at_the_inputs_positions(family, options):
    model = tiny_model(family, **options)
    texts = random_texts([3, 6])
    right, left = (model.base_model(**padded(texts, side)) for side in ("right", "left"))
    assert right.last_hidden_state.shape == (2, 6, right.pooler_output.shape[1])
    assert_close(left.last_hidden_state[0, 3:], right.last_hidden_state[0, :3], **CLOSE)
    with_states = model(**padded(texts), output_hidden_states=True)
    assert_close(with_states.hidden_states[-1], right.last_hidden_state)
    assert_close(with_states.logits, model(**padded(texts)).logits, **CLOSE)


@pytest.mark.parametrize("form", ["multi_head", "inner_product"])
def test_attention_weights_cover_real_tokens_only(form):
    model = tiny_model("attention", attention_form=form)
    texts = random_texts([3, 5])
    output = model(**padded(texts, "left"), output_attentions=True)
    assert_close(output.logits, model(**padded(texts)).logits, **CLOSE)
    weights = output.attentions[0][0, 0]
    assert_close(weights[2:, 2:].sum(1), torch.ones(3))
    if form == "inner_product":
        words = model.get_input_embeddings()(texts[0])
        assert_close(weights[2:, 2:], (words @ words.T).softmax(1))


@every_family
def test_text_past_the_limit_is_cut_from_the_end(family):
    model = tiny_model(family, max_tokens=8, ngram_buckets=64)
    texts = random_texts([20, 12])
    expected = model(**padded([text[:8] for text in texts])).logits
    for side in ("left", "right"):
        assert_close(model(**padded(texts, side)).logits, expected, **CLOSE)


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@torch.no_grad()
def test_a_large_batch_is_pooled_in_blocks_to_the_same_result(activation):
    model, texts = tiny_model("cnn", hidden_act=activation), random_texts([1, 2, 30])
    expected = torch.stack([oracle.logits(model, text) for text in texts])
    assert_close(model(**padded(texts * 200)).logits, expected.repeat(200, 1), **CLOSE)


def test_batch_norm_statistics_ignore_padding():
    texts = random_texts([2, 9, 4])
    tight, loose = (tiny_model("cnn", batch_norm=True).train()(**padded(texts, extra=n)).logits for n in (0, 7))
    assert_close(tight, loose, **CLOSE)


def test_multi_label_and_regression_losses():
    batch = padded(random_texts([4, 2]))
    targets = torch.tensor([[1, 0, 1], [0, 0, 0]])
    output = tiny_model("cnn", problem_type="multi_label_classification")(**batch, labels=targets)
    assert_close(output.loss, F.binary_cross_entropy_with_logits(output.logits, targets.float()))
    output = tiny_model("cnn", num_labels=1, target_mean=50, target_std=9)(**batch, labels=torch.tensor([40.0, 61.0]))
    assert_close(output.loss, ((output.logits[:, 0] - torch.tensor([40, 61])) ** 2).mean())


@every_family
def test_empty_and_unknown_text_get_no_confident_label(family):
    batch = padded([torch.tensor([], dtype=torch.long), torch.tensor([1, 1])])
    assert_close(tiny_model(family, unk_token_id=1)(**batch).logits.softmax(1), torch.full((2, 3), 1 / 3))
    multi = tiny_model(family, unk_token_id=1, problem_type="multi_label_classification")
    assert multi(**batch).logits.sigmoid().max() < 0.001


def test_max_norm_bounds_the_classifier_rows():
    model = tiny_model("cnn", max_norm=0.5).train()
    model.head.linear.weight.data.mul_(100)
    assert_close(model.eval().head.linear.weight.norm(dim=1), torch.full((3,), 0.5))

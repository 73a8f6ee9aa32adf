"""Nothing derived from the weights may outlive them."""

import copy

import oracle
import pytest
import torch
from torch.testing import assert_close
from variants import every_family, padded, random_texts, tiny_model

TEXTS = random_texts([9] * 40)
BATCH = padded(TEXTS)
LABELS = torch.arange(40) % 3


def fused_step_after_a_prediction(model):
    model(**BATCH, labels=LABELS).loss.backward()
    with torch.no_grad():
        model(**BATCH)
    torch.optim.AdamW(model.parameters(), lr=0.1, fused=True).step()


def training_step(model):
    model.train()(**BATCH, labels=LABELS).loss.backward()
    torch.optim.AdamW(model.parameters(), lr=0.1, fused=True).step()
    model.eval()


def load_other_weights(model):
    model.load_state_dict({name: tensor * 0.5 for name, tensor in model.state_dict().items()})


def edit_one_vector(model):
    model.get_input_embeddings().weight.data[TEXTS[0][0]] = 3.0


def edit_the_biases(model):
    for name, parameter in model.base_model.named_parameters():
        parameter.data += name.endswith("bias")


def round_trip_through_bfloat16(model):
    model.to(torch.bfloat16).to(torch.float32)


@every_family
@pytest.mark.parametrize(
    "change",
    [
        fused_step_after_a_prediction,
        training_step,
        load_other_weights,
        edit_one_vector,
        edit_the_biases,
        round_trip_through_bfloat16,
    ],
)
def test_predictions_follow_the_weights(family, change):
    model = tiny_model(family)
    with torch.inference_mode():
        before = model(**BATCH).logits
    change(model)
    with torch.no_grad():
        after = model(**BATCH).logits
        assert not torch.equal(after, before)
        assert_close(after[0], oracle.logits(model, TEXTS[0]), atol=1e-5, rtol=1e-5)


def test_projections_are_kept_only_within_the_bound(monkeypatch):
    model = tiny_model("cnn")
    with torch.no_grad():
        expected = model(**BATCH).logits
        assert model.model.stacks[0][0].projection._kept
        monkeypatch.setattr("hf_textclf.models.projection.MAX_KEPT_BYTES", 10)
        bounded = copy.deepcopy(model)
        assert_close(bounded(**BATCH).logits, expected)
    assert bounded.model.stacks[0][0].projection._kept is None


def test_training_drops_the_calibration():
    model = tiny_model("cnn", path_weights=[3.0], label_thresholds=[0.1, 0.2, 0.3])
    assert_close(model(**BATCH).logits, 3 * tiny_model("cnn")(**BATCH).logits)
    model(**BATCH).logits.sum().backward()  # as an explanation does
    assert model.config.path_weights == [3.0]
    training_step(model)
    assert model.config.path_weights is None
    assert model.config.label_thresholds is None

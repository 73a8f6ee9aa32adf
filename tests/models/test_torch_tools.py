"""torch's own tools work on the models as they come, since the fast layers give way to the definitions."""

import copy

import pytest
import torch
from captum.attr import LayerIntegratedGradients
from torch import nn
from torch.testing import assert_close
from variants import every_family, padded, random_texts, tiny_model

BATCH = padded(random_texts([3, 0, 6]), side="left")
OTHER = padded(random_texts([2, 6, 1], seed=1))
CLOSE = {"atol": 1e-4, "rtol": 1e-4}

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")


@pytest.fixture
def model(family):
    return tiny_model(family, ngram_buckets=64, unk_token_id=1, problem_type="multi_label_classification")


@every_family
def test_compile_has_no_graph_break(model):
    torch.compiler.reset()
    compiled = torch.compile(model, fullgraph=True, backend="eager")
    assert_close(compiled(**BATCH).logits, model(**BATCH).logits, **CLOSE)
    model.train()
    labels = torch.eye(3)
    assert_close(compiled(**BATCH, labels=labels).loss, model(**BATCH, labels=labels).loss, **CLOSE)


@every_family
def test_export(model):
    exported = torch.export.export(model, (), BATCH).module()
    assert_close(exported(**OTHER).logits, model(**OTHER).logits, **CLOSE)


@every_family
def test_a_trace_holds_at_other_shapes(model):
    traced = torch.jit.trace(model, tuple(BATCH.values()), strict=False)
    longer = padded(random_texts([11, 4]))
    assert_close(traced(*longer.values())["logits"], model(**longer).logits, **CLOSE)


@every_family
def test_functional_gradients(model):
    def loss(parameters):
        return torch.func.functional_call(model, parameters, kwargs=OTHER).logits.sum()

    parameters = dict(model.named_parameters())
    expected = torch.autograd.grad(loss(parameters), list(parameters.values()))
    assert_close(tuple(torch.func.grad(loss)(parameters).values()), expected, **CLOSE)


@every_family
def test_dynamic_quantisation(model):
    quantised = torch.ao.quantization.quantize_dynamic(copy.deepcopy(model), {nn.Linear})
    assert type(quantised.head.linear) is not nn.Linear
    assert_close(quantised(**OTHER).logits, model(**OTHER).logits, atol=0.1, rtol=0)


@every_family
def test_a_forward_hook_sees_each_layer_run(model):
    for layer in model.modules():
        if list(layer.parameters(recurse=False)) or layer is model.base_model:
            calls = []
            with layer.register_forward_hook(lambda *_, calls=calls: calls.append(1)):
                model(**BATCH)
            assert calls, layer


@every_family
def test_integrated_gradients_add_up_to_the_change_in_a_logit(family):
    model, ids = tiny_model(family), random_texts([6])[0][None]
    method = LayerIntegratedGradients(lambda ids: model(ids).logits, model.get_input_embeddings())
    attributions = method.attribute(ids, torch.zeros_like(ids), target=1, n_steps=200)
    assert attributions.shape == (1, 6, model.config.embedding_dim)
    change = (model(ids).logits - model(torch.zeros_like(ids)).logits)[0, 1]
    assert attributions.sum().item() == pytest.approx(change.item(), abs=0.02)

import pytest
import torch
from samples import QUICK, reviews
from torch.testing import assert_close
from transformers import AutoModelForSequenceClassification
from variants import every_family, every_variant, padded, random_texts, tiny_model

from hf_textclf import TextClassifier

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@every_variant
def test_cuda_agrees_with_the_cpu_and_saves(family, options, tmp_path):
    model, batch = tiny_model(family, **options), padded(random_texts([0, 1, 7, 20] * 10))
    expected = model(**batch).logits
    on_gpu = {name: rows.cuda() for name, rows in batch.items()}
    with torch.no_grad():
        assert_close(model.cuda()(**on_gpu).logits.cpu(), expected, atol=5e-3, rtol=0)  # cuDNN may use TF32
    model(**on_gpu).logits.sum().backward()
    model.save_pretrained(tmp_path)
    assert_close(AutoModelForSequenceClassification.from_pretrained(tmp_path)(**batch).logits, expected)


@every_family
def test_training_on_cuda(family):
    classifier = TextClassifier(family, **QUICK).fit(*reviews())
    assert classifier.model_.device.type == "cuda"
    assert classifier.score(*reviews(30, seed=1)) > 0.9

"""Models saved by each format version must open, whole, in every later release. Never regenerate these folders."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from hf_textclf import TextClassifier
from hf_textclf.models import FAMILIES
from hf_textclf.models.formats import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize(
    "folder", [f"v{version + 1}/{family}" for version in range(FORMAT_VERSION - 1) for family in FAMILIES]
)
def test_a_saved_model_gives_its_logits(folder):
    expected = json.loads((SAVED / folder / "expected.json").read_text("utf-8"))
    classifier = TextClassifier.from_pretrained(SAVED / folder)
    np.testing.assert_allclose(classifier.predictor_.score(expected["texts"]).logits, expected["logits"], atol=1e-4)
    assert classifier.predict(expected["texts"]).tolist() == expected["labels"]

    inputs = AutoTokenizer.from_pretrained(SAVED / folder)(expected["texts"], padding=True, return_tensors="pt")
    model = AutoModelForSequenceClassification.from_pretrained(SAVED / folder)
    np.testing.assert_allclose(model(**inputs).logits.detach(), expected["logits"], atol=1e-4)
    torch.testing.assert_close(AutoModel.from_pretrained(SAVED / folder).state_dict(), model.model.state_dict())

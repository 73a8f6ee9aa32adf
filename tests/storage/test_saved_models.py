"""Models saved by each format version must open, whole, in every later release. Never regenerate these folders."""

import json
from pathlib import Path

import numpy as np
import pytest

from hf_textclf import TextClassifier
from hf_textclf.models import FAMILIES
from hf_textclf.models.configuration import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved"


@pytest.mark.parametrize(
    "folder", [f"v{version + 1}/{family}" for version in range(FORMAT_VERSION) for family in FAMILIES]
)
def test_a_saved_model_gives_its_logits(folder):
    expected = json.loads((SAVED / folder / "expected.json").read_text("utf-8"))
    classifier = TextClassifier.from_pretrained(SAVED / folder)
    np.testing.assert_allclose(classifier.predictor_.score(expected["texts"]).logits, expected["logits"], atol=1e-4)
    assert classifier.predict(expected["texts"]).tolist() == expected["labels"]

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from samples import QUICK, reviews
from transformers import AutoModel, AutoModelForSequenceClassification, pipeline
from variants import every_variant, padded, random_texts, tiny_model

from hf_textclf import Predictor, TextClassifier, UserError
from hf_textclf.models.formats import upgraded
from hf_textclf.publishing.compressing import compress
from hf_textclf.publishing.quantising import quantised
from hf_textclf.publishing.sensitivity import Sensitivity

TEXTS = [*reviews(8, seed=1)[0], "", "unheard"]


@pytest.fixture(scope="module")
def small(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    compress(trained(), folder)
    return folder


def noise_after(model, most_bytes, most_noise):
    """The stored bytes, and the change in the logits."""
    inputs = padded(random_texts([24] * 50))
    inputs["token_type_ids"] = (torch.arange(24) > 9).long().expand(50, -1)
    before = model(**inputs).logits
    weights = {name: tensor.numpy().copy() for name, tensor in model.state_dict().items()}
    stored = quantised(weights, Sensitivity.of(model), most_bytes, most_noise)
    model.load_state_dict({name: torch.tensor(array) for name, array in upgraded(stored, {}).items()})
    return sum(array.nbytes for array in stored.values()), (model(**inputs).logits - before).square().mean().sqrt()


@every_variant
def test_with_room_to_spare_the_logits_hardly_move(family, options):
    assert noise_after(tiny_model(family, **options), 1e6, 1)[1] < 0.03


@pytest.mark.parametrize("options", [{}, {"text_pairs": True, "ngram_buckets": 256, "mean_path": True}])
def test_the_size_holds_unless_the_noise_would_be_too_great(options):
    def model():
        return tiny_model("cnn", vocab_size=2000, embedding_dim=16, **options)

    size, noise = noise_after(model(), 12_000, np.inf)
    assert 10_000 < size <= 12_000
    size, lower = noise_after(model(), 12_000, 0.05)
    assert size > 12_000
    assert lower < min(0.1, noise)


def test_everything_loads_it(small, trained, tmp_path):
    probabilities = Predictor.from_pretrained(small, exact=True).predict_proba(TEXTS)
    np.testing.assert_allclose(probabilities, Predictor.from_pretrained(trained()).predict_proba(TEXTS), atol=0.02)
    scores = [each["score"] for each in pipeline("text-classification", str(small))(TEXTS)]
    np.testing.assert_allclose(scores, probabilities.max(1), atol=1e-4)
    model = AutoModelForSequenceClassification.from_pretrained(small)
    torch.testing.assert_close(AutoModel.from_pretrained(small).state_dict(), model.model.state_dict())

    TextClassifier.from_pretrained(small).save_pretrained(tmp_path)
    np.testing.assert_allclose(
        Predictor.from_pretrained(tmp_path, exact=True).predict_proba(TEXTS), probabilities, atol=1e-4
    )
    settings = {key: value for key, value in QUICK.items() if key != "embeddings"}
    assert TextClassifier(start_from=str(small), **settings).fit(*reviews()).score(*reviews(30, seed=1)) > 0.9


def test_it_loads_without_the_package(small, tmp_path):
    script = f"""
import json, os, sys
sys.modules["hf_textclf"] = None
os.environ["HF_MODULES_CACHE"] = "modules"
from transformers import pipeline
print(json.dumps(pipeline("text-classification", {str(small)!r}, trust_remote_code=True)({TEXTS!r})))"""
    found = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))
    expected = Predictor.from_pretrained(small, exact=True).predict_proba(TEXTS).max(1)
    np.testing.assert_allclose([each["score"] for each in found], expected, atol=1e-4)


def test_the_command_reports_sizes_and_scores(command, trained, reviews_csv, tmp_path):
    arguments = ("compress", trained(), "--output", tmp_path / "small", "--data", reviews_csv)
    result = json.loads(command(*arguments, "--json").out)
    assert result["bytes_after"] == sum(file.stat().st_size for file in (tmp_path / "small").iterdir())
    assert result["bytes_after"] < result["bytes_before"] * 0.7
    assert result["scores_after"]["accuracy"] == pytest.approx(result["scores_before"]["accuracy"], abs=0.02)
    assert "Add --overwrite" in command(*arguments, status=1).err
    assert "accuracy" in command(*arguments, "--overwrite").out


def test_nothing_is_lost_or_half_written(trained, tmp_path):
    with pytest.raises(UserError, match="the model itself is kept"):
        compress(trained(), trained(), overwrite=True)
    with pytest.raises(UserError, match="cannot fit"):
        compress(trained(), tmp_path / "small", megabytes=0.01)
    with pytest.raises(UserError):
        compress(trained(), tmp_path / "small", data=tmp_path / "missing.csv")
    assert not list(tmp_path.glob("small/*"))

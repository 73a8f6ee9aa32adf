import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    "imports",
    [
        "import transformers, hf_textclf",
        "import hf_textclf; assert not {'torch', 'transformers'} & set(sys.modules)",
        "import hf_textclf.models.configuration",  # which imports transformers when it is itself half-imported
    ],
)
def test_the_auto_classes_know_the_models_whatever_is_imported_first(imports):
    script = f"""
import sys
{imports}
from transformers import AutoConfig, AutoModelForSequenceClassification
AutoModelForSequenceClassification.from_config(AutoConfig.for_model("textclf_lstm", vocab_size=9))
assert "hf_textclf.fast.switch" in sys.modules"""
    subprocess.run([sys.executable, "-c", script], check=True)

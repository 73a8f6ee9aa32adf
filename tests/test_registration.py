import os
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


def test_the_package_lists_its_public_names_and_each_has_an_example():
    import hf_textclf

    assert dir(hf_textclf) == sorted(hf_textclf.__all__)
    undocumented = [name for name in dir(hf_textclf) if ">>>" not in (getattr(hf_textclf, name).__doc__ or "")]
    assert not undocumented


@pytest.mark.parametrize(
    ("given", "expected"), [({}, "3000"), ({"GOMP_SPINCOUNT": "7"}, "7"), ({"OMP_WAIT_POLICY": "active"}, "None")]
)
def test_importing_limits_openmps_spinning_unless_the_user_has_chosen(given, expected):
    others = {name: value for name, value in os.environ.items() if name not in ("GOMP_SPINCOUNT", "OMP_WAIT_POLICY")}
    script = "import os, hf_textclf; print(os.environ.get('GOMP_SPINCOUNT'))"
    assert subprocess.check_output([sys.executable, "-c", script], env=others | given, text=True).strip() == expected

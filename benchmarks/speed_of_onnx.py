"""The recipe in docs/onnx.md, beside the definition's graph in unsorted batches.

python benchmarks/speed_of_onnx.py MODEL DATA_FOLDER

DATA_FOLDER holds imdb, whose sentences are the texts.
"""

import contextlib
import re
import sys
import tempfile
from pathlib import Path

from corpus import read, sentences
from workbench import seconds

from hf_textclf import Predictor
from hf_textclf.publishing.onnx_export import export_onnx

RECIPE = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/onnx.md").read_text("utf-8"), re.DOTALL)[
    0
]


def texts_a_second(model: str, texts: list[str], fast_layers: bool, texts_a_call: int) -> float:
    predictor, recipe = Predictor.from_pretrained(model), {}
    predictor.model.config.fast_layers = fast_layers
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        export_onnx(predictor, Path("my-onnx"))
        exec(RECIPE, recipe)
    calls = [texts[start : start + texts_a_call] for start in range(0, len(texts), texts_a_call)]
    return len(texts) / min(seconds(lambda: list(map(recipe["predict_proba"], calls))) for _ in range(3))


if __name__ == "__main__":
    texts = sentences(read(Path(sys.argv[2]) / "imdb", "test")[0])[:5000]
    ours, plain = texts_a_second(sys.argv[1], texts, True, len(texts)), texts_a_second(sys.argv[1], texts, False, 32)
    print(f"{ours:,.0f} texts a second, beside {plain:,.0f}: {ours / plain:.1f}×")

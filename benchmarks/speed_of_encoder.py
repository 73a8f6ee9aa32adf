"""A whole sentence encoder in the attention kernel, and the cascade, beside encoders as int8 in ONNX Runtime.

python benchmarks/speed_of_encoder.py DATA_FOLDER [--only encoder cascade] [--rounds 5] [--scratch FOLDER]

DATA_FOLDER holds sst2 and imdb. Both sides start from raw text. The first run downloads, exports and trains the models.
"""

from functools import partial
from pathlib import Path

import onnxruntime
import torch
from corpus import read
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import quantize_dynamic
from tokenizers import Tokenizer
from tokenizers.processors import TemplateProcessing
from transformers import AutoModel, AutoTokenizer
from workbench import Timed, Workbench, in_sorted_batches, run, seconds

from hf_textclf import Predictor
from hf_textclf.threads import usable_cpus

MINILM, E5, BERT = "sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2", "google-bert/bert-base-uncased"
MAX_TOKENS = 256
TOKENS_PER_BATCH = (128, 256, 512, 1024, 2048)
INPUTS = ["input_ids", "attention_mask", "token_type_ids"]


def encoder(bench: Workbench) -> None:
    folder = bench.model("attention", embeddings=MINILM, num_hidden_layers=6, max_tokens=MAX_TOKENS)
    graph = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    for kind, texts in (("sst2's sentences", read(bench.data / "sst2", "test")[0][:600]), ("IMDB", bench.long[:60])):
        for threads in sorted({1, usable_cpus()}):
            peer = _peer(MINILM, graph, texts, threads, framed=False)  # as the attention family reads them
            work = f"MiniLM's six layers, {kind}, {threads} thread(s)"
            bench.compare(work, len(texts), bench.ours(folder, texts, threads), peer)


def cascade(bench: Workbench) -> None:
    folder = bench.model("cascade", embeddings=E5, defer=0.2)
    texts = read(bench.data / "sst2", "test")[0]
    deferred = Predictor.from_pretrained(folder).score(texts).deferred.mean()
    for name, share in ((E5, 6), (BERT, 18)):  # the peers are slow, so they get a sample, and their time is scaled up
        for threads in sorted({1, usable_cpus()}):
            peer = _peer(name, _int8_graph(bench, name), texts[::share], threads, len(texts))
            work = f"The cascade, deferring {deferred:.1%} of sst2's sentences, {threads} thread(s)"
            bench.compare(work, len(texts), bench.ours(folder, texts, threads), peer)


def _peer(
    name: str, graph: str | Path, texts: list[str], threads: int, count: int = 0, framed: bool = True
) -> dict[str, Timed]:
    """ONNX Runtime at its best batch size: its time for `count` such texts. It does not pool or classify."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # This fusion slows our own exports on a CPU. It does not apply to the Hub's graph.
    session = onnxruntime.InferenceSession(graph, options, disabled_optimizers=["SkipLayerNormFusion"])
    tokenizer = Tokenizer.from_str(AutoTokenizer.from_pretrained(name).backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    if not framed:  # by [CLS] and [SEP]
        tokenizer.post_processor = TemplateProcessing("$A")
    prompted = [f"query: {text}" if name == E5 else text for text in texts]

    def encode(texts: list[str], tokens_per_batch: int) -> None:
        for _, ids, mask in in_sorted_batches(tokenizer, texts, tokens_per_batch):
            session.run(None, dict(zip(INPUTS, (ids, mask, 0 * ids), strict=True)))

    encode(prompted[::2], TOKENS_PER_BATCH[-1])  # the first run allocates its memory
    best = min(TOKENS_PER_BATCH, key=lambda size: seconds(partial(encode, prompted[::2], size), threads))
    scale = (count or len(texts)) / len(texts)
    label = f"{name.split('/')[1]} as int8, batches of {best} tokens"
    return {label: lambda: scale * seconds(partial(encode, prompted, best), threads)}


def _int8_graph(bench: Workbench, name: str) -> Path:
    """Export an encoder, and quantize it dynamically, as the MiniLM graph on the Hub was."""
    path = bench.scratch / f"{name.split('/')[1]}-int8.onnx"
    if not path.exists():
        model = AutoModel.from_pretrained(name, attn_implementation="eager", add_pooling_layer=False, use_cache=False)
        example = AutoTokenizer.from_pretrained(name)(["A", "A fine film."], padding=True, return_tensors="pt")
        floats, axes = path.with_suffix(".float32"), {each: {0: "texts", 1: "tokens"} for each in INPUTS}
        inputs = tuple(example[each] for each in INPUTS)
        torch.onnx.export(_States(model).eval(), inputs, floats, input_names=INPUTS, dynamic_axes=axes, dynamo=False)
        quantize_dynamic(floats, path, per_channel=True)
        floats.unlink()
    return path


class _States(torch.nn.Module):
    """An encoder with positional arguments and one output, for the exporter."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.model(**dict(zip(INPUTS, inputs, strict=True))).last_hidden_state


PARTS = {"encoder": encoder, "cascade": cascade}

if __name__ == "__main__":
    run(PARTS, __doc__)

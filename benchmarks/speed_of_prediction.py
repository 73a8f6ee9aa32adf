"""Prediction beside fastText, plain PyTorch and ONNX Runtime."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import plain
import torch
from corpus import read
from peers import cleaned, train_fasttext
from tokenizers import Tokenizer
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer
from workbench import Workbench, seconds

from hf_textclf import TextClassifier


def beside_fasttext(bench: Workbench) -> None:
    for language, data, texts in (("English", "sst2", bench.english), ("Chinese", "waimai_10k", bench.chinese)):
        texts = texts[:50_000]
        peer = {
            "fastText": partial(
                seconds, partial(train_fasttext(*read(bench.data / data, "train")).predict, cleaned(texts))
            )
        }
        ours = bench.ours(bench.model(data=data), texts)
        bench.compare(f"TextCNN, 50,000 short {language} texts", len(texts), ours, peer)
        with _one_thread():
            bench.compare("The same, one thread each", len(texts), ours, peer)


def beside_plain(bench: Workbench) -> None:
    for family, short, long in (
        ("cnn", 20_000, 2000),
        ("lstm", 10_000, 1000),
        ("rcnn", 10_000, 1000),
        ("attention", 3000, 200),
    ):
        folder = bench.model(family)
        peers = _plain_predictors(bench, folder)
        for kind, texts in (("short", bench.english[:short]), ("long", bench.long[:long])):
            timed = {name: partial(seconds, partial(predict, texts)) for name, predict in peers.items()}
            bench.compare(f"{family}, {len(texts):,} {kind} texts", len(texts), bench.ours(folder, texts), timed)


def one_at_a_time(bench: Workbench) -> None:
    folder, texts = bench.model(), bench.english[:2000]
    peers = _plain_predictors(bench, folder)

    def latency(predict: Callable[[list[str]], Any], percentile: int) -> float:
        times = []
        time.sleep(0.1)
        for text in texts:
            started = time.perf_counter()
            predict([text])
            times.append(time.perf_counter() - started)
        return float(np.percentile(times, percentile))

    for name, percentile in (("median", 50), ("p99", 99)):
        timed = {peer: partial(latency, predict, percentile) for peer, predict in peers.items()}
        ours = partial(lambda p: latency(TextClassifier.from_pretrained(folder).predict, p), percentile)
        bench.compare(f"TextCNN, one text at a time, {name}", 1, ours, timed)


@torch.inference_mode()
def from_ids(bench: Workbench) -> None:
    """A bare model(**batch), beside nn.Conv1d on the same length-sorted batches."""
    folder = bench.model()
    model, tokenizer = AutoModelForSequenceClassification.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    texts = sorted(bench.english[:20_000], key=lambda text: len(tokenizer.backend_tokenizer.encode(text)))
    batches = [
        dict(tokenizer(texts[start : start + 256], padding=True, return_tensors="pt"))
        for start in range(0, len(texts), 256)
    ]

    def timed(module: torch.nn.Module) -> float:
        return seconds(lambda: [module(**batch) for batch in batches])

    peer = {"nn.Conv1d": partial(timed, plain.Plain(model.config).eval())}
    bench.compare("TextCNN, `model(**batch)` from ids, batches of 256", len(texts), partial(timed, model), peer)


def _plain_predictors(bench: Workbench, folder: Path) -> dict[str, Callable[[list[str]], Any]]:
    config = AutoConfig.from_pretrained(folder)
    module, tokenizer = plain.Plain(config), Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(config.max_tokens)
    runners = {
        "PyTorch": plain.torch_runner(module),
        "ONNX Runtime": plain.onnx_runner(module, bench.scratch / f"{module.family}.onnx"),
    }
    return {name: partial(plain.predict, run, tokenizer) for name, run in runners.items()}


@contextmanager
def _one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    yield
    torch.set_num_threads(threads)
    del os.environ["TOKENIZERS_PARALLELISM"]

"""Prediction by the torch model itself: for a model that may change, a GPU, `exact`, or options that no kernel has."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import xxhash

from hf_textclf.fast.switch import is_plain
from hf_textclf.prediction.predictions import Predictions, label_space
from hf_textclf.text.columns import Column, to_utf8
from hf_textclf.text.token_ids import TokenIds
from hf_textclf.text.tokenizing import TextEncoder
from hf_textclf.threads import usable_cpus

TOKENS_PER_BATCH = 65_536


class TorchEngine:
    is_compiled = False

    def __init__(self, model: Any, encoder: TextEncoder, exact: bool) -> None:
        self.model, self.encoder, self.exact = model, encoder, exact

    @property
    def config(self) -> Any:
        return self.model.config

    @property
    def classes(self) -> np.ndarray:
        return np.array(label_space(self.config).names, object)

    def score(self, sides: list[Column], threads: int | None) -> Predictions:
        return self.score_ids(self.encoder.encode(to_utf8(sides, slice(None)), len(sides)), threads)

    def score_ids(self, ids: TokenIds, threads: int | None) -> Predictions:
        threads = threads or usable_cpus()
        logits, readable, *deferred = run(self.model, ids, threads, self.exact, _final_outputs)
        return Predictions(logits, readable, self.config, ids.longer_than(self.config.max_tokens), *deferred)

    def score_one(self, text: str) -> None:
        return None


@contextmanager
def own_thread(threads: int | None) -> Iterator[ThreadPoolExecutor]:
    """A new thread to run torch in. After `fork`, one that has used torch would wait for ever for OpenMP."""
    usual = torch.get_num_threads()

    def start() -> None:
        torch.get_num_threads()  # a thread's first call into torch resets its count
        torch.set_num_threads(min(threads or usual, usual))

    with ThreadPoolExecutor(1) as pool:
        pool.submit(start).result()
        torch.set_num_threads(usual)  # each thread has its own count, but the last one set is the default for new ones
        yield pool


def run(model: Any, ids: TokenIds, threads: int, exact: bool, outputs: Callable[[Any, Any], Any]) -> list[np.ndarray]:
    """Runs the model over at least one text, and gathers the tensors that `outputs` gives for each batch."""
    if model.training:
        model.eval()
    ids, device, cuda = ids.cut(model.config.max_tokens), model.device, model.device.type == "cuda"
    batches = list(ids.rows_by_length(TOKENS_PER_BATCH))

    @torch.inference_mode()
    def score(rows: np.ndarray) -> Any:
        inputs = {name: torch.from_numpy(each).to(device, non_blocking=cuda) for name, each in ids.padded(rows).items()}
        with torch.autocast("cuda", torch.float16, enabled=cuda and not exact):
            return outputs(model, inputs)

    def score_all() -> list[np.ndarray]:
        scored = list(map(score, batches))  # a GPU works on without being waited for
        return [_to_numpy(torch.cat(parts)) for parts in zip(*scored, strict=True)]

    if cuda:  # cuDNN keeps its plans for each thread, and CUDA cannot be forked anyway
        results = score_all()
    else:
        with own_thread(threads) as pool:
            results = pool.submit(score_all).result()
    places = np.empty(len(ids), np.int64)
    places[np.concatenate(batches)] = np.arange(len(ids))
    return [result.take(places, axis=0) for result in results]


def path_logits(model: Any, ids: TokenIds) -> list[np.ndarray]:
    """Each path's logits, [texts, labels, paths]; their blend; and which texts are readable. No text is deferred."""

    def outputs(model: Any, inputs: dict[str, torch.Tensor]) -> tuple[torch.Tensor, ...]:
        scores = model.family_scores(**inputs)
        return torch.stack(scores.paths, 2), scores.logits, scores.readable

    return run(model, ids, usable_cpus(), False, outputs)


def _final_outputs(model: Any, inputs: dict[str, torch.Tensor]) -> list[torch.Tensor]:
    scores = model.scores(**inputs)
    return [each for each in (scores.logits, scores.readable, scores.deferred) if each is not None]


def weights_of(model: Any) -> dict[str, np.ndarray]:
    return {name: tensor.numpy() for name, tensor in model.state_dict().items()}


def state_hash(model: Any) -> str | None:
    """A hash of the config and every weight, since fused optimisers and writes through `.data` leave no other trace."""
    if not is_plain(model):
        return None
    digest = xxhash.xxh3_128(repr(vars(model.config)).encode())
    for array in weights_of(model).values():
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _to_numpy(tensor: torch.Tensor) -> np.ndarray:
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy(force=True)

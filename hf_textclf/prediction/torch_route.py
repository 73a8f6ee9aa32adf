"""Prediction by the torch model itself: for a model that may change, a GPU, `exact`, or options that no kernel has."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import xxhash

from hf_textclf.text.token_ids import TokenIds

TOKENS_PER_BATCH = {"cpu": 8192}
_TOKENS_PER_BATCH_ON_AN_ACCELERATOR = 131_072


@contextmanager
def own_thread(threads: int | None) -> Iterator[ThreadPoolExecutor]:
    """torch's OpenMP workers belong to the thread that calls it, and after `fork` that thread would wait for them for
    ever. A new thread starts its own."""
    usual = torch.get_num_threads()

    def start() -> None:
        torch.get_num_threads()  # a thread's first call into torch resets its count
        torch.set_num_threads(min(threads or usual, usual))

    try:
        with ThreadPoolExecutor(1, initializer=start) as pool:
            yield pool
    finally:
        torch.set_num_threads(usual)  # the last value set is also the default for new threads


def run(model: Any, ids: TokenIds, threads: int, pick: Callable[[Any], Any]) -> list[np.ndarray]:
    """Runs the model over at least one text, and gathers the tensors that `pick` takes from each batch's scores."""
    if model.training:
        model.eval()
    ids, device = ids.cut(model.config.max_tokens), model.device
    batches = list(ids.rows_by_length(TOKENS_PER_BATCH.get(device.type, _TOKENS_PER_BATCH_ON_AN_ACCELERATOR)))

    @torch.inference_mode()
    def score(rows: np.ndarray) -> list[np.ndarray]:
        inputs = {name: torch.from_numpy(array).to(device) for name, array in ids.padded(rows).items()}
        return list(map(_to_numpy, pick(model.scores(**inputs))))

    with own_thread(threads) as pool:
        results = list(pool.map(score, batches))
    places = np.empty(len(ids), np.int64)
    places[np.concatenate(batches)] = np.arange(len(ids))
    return [np.concatenate(parts).take(places, axis=0) for parts in zip(*results, strict=True)]


def is_plain(model: Any) -> bool:
    """Whether a kernel, which reads the weights alone, would give what the model gives."""
    layers = [(type(layer).__module__, layer._forward_hooks or layer._forward_pre_hooks) for layer in model.modules()]
    ours = all(module.startswith(("torch.nn.modules.", "hf_textclf.")) and not hooks for module, hooks in layers)
    return ours and all(each.is_cpu and each.dtype == torch.float32 for each in model.parameters())


def weights_of(model: Any) -> dict[str, np.ndarray]:
    return {name: tensor.numpy() for name, tensor in model.state_dict().items()}


def state_hash(model: Any) -> str | None:
    """Of every weight, since fused optimisers and writes through `.data` leave no other trace."""
    if not is_plain(model):
        return None
    digest = xxhash.xxh3_128(repr(vars(model.config)).encode())
    for array in weights_of(model).values():
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _to_numpy(tensor: torch.Tensor) -> np.ndarray:
    return (tensor.float() if tensor.is_floating_point() else tensor).numpy(force=True)

"""Traces a model's definition into an ONNX graph."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import onnx_ir
import torch
import torch.nn.functional as F
from onnx.parser import parse_function
from onnx_ir.passes import common as passes
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from hf_textclf.models.classification import TextClfForSequenceClassification
from hf_textclf.models.recurrence import Recurrence
from hf_textclf.publishing.onnx_recurrence import FULL_PEEPHOLE_FUNCTION, OPSET, OnnxRecurrence


class _Traceable(nn.Module):
    def __init__(self, model: TextClfForSequenceClassification) -> None:
        super().__init__()
        self.classifier = copy.deepcopy(model)
        for name, layer in list(self.classifier.named_modules()):
            if isinstance(layer, Recurrence):
                self.classifier.set_submodule(name, OnnxRecurrence(layer, model.config))

    def forward(self, *inputs: Tensor) -> Tensor:
        with _GatheredBags():
            return self.classifier.scores(*inputs).logits


class _GatheredBags(TorchFunctionMode):
    """The exporter would make a slow loop of embedding_bag."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is F.embedding_bag:
            return (F.embedding(*args[:2]) * kwargs["per_sample_weights"][:, :, None]).sum(1)
        return function(*args, **kwargs or {})


def onnx_graph(model: TextClfForSequenceClassification) -> bytes:
    """The serialised graph with its weights, for any number of texts of any length. The model is float32 on a CPU."""
    names = ["input_ids", "attention_mask", "token_type_ids"][: 3 if model.config.text_pairs else 2]
    example = tuple(torch.ones(3, 7, dtype=torch.long) for _ in names)
    with torch.no_grad(), _quiet_exporter():
        program = torch.onnx.export(
            _Traceable(model).eval(),
            example,
            input_names=names,
            output_names=["logits"],
            dynamic_shapes=[tuple({0: "texts", 1: "tokens"} for _ in names)],
            opset_version=OPSET,
            verbose=False,
        )
    assert program
    graph = program.model
    function = onnx_ir.serde.deserialize_function(parse_function(FULL_PEEPHOLE_FUNCTION))
    graph.functions[function.identifier()] = function
    # Inlining leaves standard operators only. The metadata holds stack traces, with this machine's paths.
    for step in (passes.InlinePass(), passes.RemoveUnusedOpsetsPass(), passes.ClearMetadataAndDocStringPass()):
        step(graph)
    return onnx_ir.to_proto(graph).SerializeToString()


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """It warns of its own deprecations and of torchvision's absence, which the user can do nothing about."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)

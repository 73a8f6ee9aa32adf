"""Traces a model's own `forward` into an ONNX graph."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import onnx_ir
import torch
from onnx.parser import parse_function
from onnx_ir.passes import common as passes
from torch import Tensor, nn

from hf_textclf.models.classification import TextClfForSequenceClassification
from hf_textclf.models.recurrence import Recurrence, RecurrentConfig
from hf_textclf.publishing.onnx_recurrence import FULL_PEEPHOLE_FUNCTION, OPSET, OnnxRecurrence

INPUT_NAMES = ["input_ids", "attention_mask"]


class _Traceable(nn.Module):
    def __init__(self, model: TextClfForSequenceClassification) -> None:
        super().__init__()
        self.classifier = copy.deepcopy(model)
        config = cast(RecurrentConfig, model.config)  # if there is any layer to swap
        for name, layer in list(self.classifier.named_modules()):
            if isinstance(layer, Recurrence):
                self.classifier.set_submodule(name, OnnxRecurrence(layer, config))

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        options = {"output_hidden_states": False, "output_attentions": False, "return_dict": True}
        return self.classifier(input_ids, attention_mask, **options).logits


def onnx_graph(model: TextClfForSequenceClassification) -> bytes:
    """The serialised graph with its weights, for any number of texts of any length. The model is float32 on a CPU."""
    # The tracer fixes any size that is 1 in the example, as the count of narrow windows would be in a short text.
    width = min(max(model.config.max_tokens - 2, 2), 1000)
    example = tuple(torch.ones(3, width, dtype=torch.long) for _ in INPUT_NAMES)
    with torch.no_grad(), _quiet_exporter():
        program = torch.onnx.export(
            _Traceable(model).eval(),
            example,
            input_names=INPUT_NAMES,
            output_names=["logits"],
            dynamic_shapes=[{0: "texts", 1: "tokens"} for _ in INPUT_NAMES],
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

"""Writes the three files that ONNX Runtime and `tokenizers` need, once they are shown to agree with the model."""

import json
from pathlib import Path

from tokenizers import Tokenizer
from transformers import CONFIG_NAME, PreTrainedConfig
from transformers.utils import SAFE_WEIGHTS_NAME

from hf_textclf.errors import UserError, explained, import_extra
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.storage.writing import replace_model

GRAPH_NAME, TOKENIZER_NAME = "model.onnx", "tokenizer.json"
_NONCHARACTER = "\uffff"


def export_onnx(predictor: Predictor, folder: Path, overwrite: bool = False) -> float:
    """Returns the largest difference from the model that the check found."""
    _check_folder(folder, overwrite)
    for module in ("onnx", "onnxscript", "onnxruntime"):
        import_extra(module, "onnx")
    from hf_textclf.publishing.onnx_check import check_graph
    from hf_textclf.publishing.onnx_graph import onnx_graph

    model = predictor.model
    with explained("The model cannot be exported", "Upgrade torch, onnxscript and onnxruntime"):
        graph = onnx_graph(model)
        difference = check_graph(graph, model)

    def write(staging: Path) -> None:
        (staging / GRAPH_NAME).write_bytes(graph)
        (staging / TOKENIZER_NAME).write_text(standalone_tokenizer(predictor.encoder.backend), "utf-8")
        (staging / CONFIG_NAME).write_text(_without_code(model.config), "utf-8")

    with explained(f"The export cannot be written in {folder}", "Free some space, or choose another folder"):
        replace_model(folder, write)
    return difference


def standalone_tokenizer(backend: Tokenizer) -> str:
    """A tokenizer.json that gives `backend`'s ids with nothing else set.

    That a literal "[PAD]" is read as text is a switch that the file cannot hold, so the special tokens are unlisted.
    """
    description = json.loads(backend.to_str())
    if backend.encode_special_tokens:
        # One that the vocabulary lacks keeps its place, under a name no text has, or later tokens would be renumbered.
        description["added_tokens"] = [
            token | {"content": _NONCHARACTER + token["content"], "normalized": False} if token["special"] else token
            for token in description["added_tokens"]
            if not token["special"] or backend.model.token_to_id(token["content"]) is None
        ]
    return json.dumps(description, ensure_ascii=False)


def _without_code(config: PreTrainedConfig) -> str:
    fields = json.loads(config.to_json_string())
    fields.pop("auto_map", None)  # it names Python files that an export does not have
    return json.dumps(fields, indent=2, ensure_ascii=False) + "\n"


def _check_folder(folder: Path, overwrite: bool) -> None:
    if folder.is_file():
        raise UserError(f"{folder} is a file. Give --output a folder.")
    if (folder / SAFE_WEIGHTS_NAME).exists():
        raise UserError(f"{folder} holds a model, whose tokenizer and config would be lost. Give another --output.")
    taken = [name for name in (GRAPH_NAME, TOKENIZER_NAME, CONFIG_NAME) if (folder / name).exists()]
    if taken and not overwrite:
        raise UserError(f"{folder} already holds {taken[0]}. Add --overwrite, or give another --output.")

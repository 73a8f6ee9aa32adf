"""Opens and verifies a saved model. It never runs the folder's code, and reads weights from safetensors only."""

import copy
import io
import json
import logging
import mmap
import os
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

import numpy as np
import xxhash

from hf_textclf.errors import UserError, explained, one_line
from hf_textclf.models.formats import FORMAT_VERSION, upgraded
from hf_textclf.storage import layout
from hf_textclf.storage.locating import REMEDY, locate
from hf_textclf.storage.quantized_scores import without_original_scores
from hf_textclf.storage.summary import Summary
from hf_textclf.storage.weights import checksum, is_quantized, read_weights, zero_filled

if TYPE_CHECKING:
    from tokenizers import Tokenizer
    from transformers import PreTrainedTokenizerFast

    from hf_textclf.models.classification import TextClfForSequenceClassification

logger = logging.getLogger(__name__)

# With these in its config, transformers would read a pickle or fetch code.
_UNSAFE_FIELDS = ("transformers_weights", "attn_implementation", "quantization_config")
_OPEN_MODELS: "WeakSet[SavedModel]" = WeakSet()


def open_model(source: str | os.PathLike[str], revision: str | None = None, token: str | None = None) -> "SavedModel":
    """Open a model from a folder or a Hub id. This needs no torch, and maps the weights without loading them."""
    with explained(f"{source} cannot be loaded", REMEDY):
        folder = locate(source, revision, token)
        config = _checked_config(json.loads((folder / layout.CONFIG_NAME).read_bytes()), source)
        files = {name: (folder / name).read_bytes() for name in (layout.TOKENIZER_NAME, layout.TOKENIZER_CONFIG_NAME)}
        with (folder / layout.WEIGHTS_NAME).open("rb") as file:
            found, mapped = checksum(file), mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    config.pop(layout.FILES_FIELD, None)
    recorded = config.pop(layout.CHECKSUM_FIELD, None)
    if recorded not in (None, found):
        raise UserError(
            f"The {layout.WEIGHTS_NAME} of {source} is damaged, or another model's. Copy the folder again, or, if you "
            f"changed the weights yourself, remove {layout.CHECKSUM_FIELD} from {layout.CONFIG_NAME}."
        )
    with explained(f"{source} cannot be loaded", REMEDY):
        quantized = is_quantized(mapped)
    summary = _summary(folder, source)
    if summary and quantized:  # release 0.2 left the original's scores in a compressed model's summary
        summary = without_original_scores(summary)
    saved = SavedModel(str(source), folder.resolve(), config, summary, quantized, files, mapped, found, bool(recorded))
    _OPEN_MODELS.add(saved)
    if os.name == "nt":  # or no other process could replace the model while this one runs
        saved.unmap()
    return saved


def unmap_models(folder: Path) -> None:
    """Close this process's mappings of a folder's weights. Windows and its shares cannot replace a mapped file."""
    for saved in list(_OPEN_MODELS):
        if saved.folder == folder.resolve():
            saved.unmap()


@dataclass(eq=False)
class SavedModel:
    """A model as it was when opened, even if its folder is then replaced or removed. A pickle holds all of it."""

    source: str
    folder: Path
    config: dict[str, Any] = field(repr=False)
    summary: Summary | None = field(repr=False)
    quantized: bool
    tokenizer_files: dict[str, bytes] = field(repr=False)
    _weights_file: mmap.mmap | bytes = field(repr=False)
    _checksum: str
    _verified: bool  # format 1, and a folder that transformers saved, record no checksum

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"_weights_file": self.weights_file()}
        state.pop("backend", None)  # a pickled Tokenizer forgets encode_special_tokens
        return state

    @property
    def weights_checksum(self) -> str:
        return self._checksum

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the weights, config and tokenizer: the cache key of anything derived from them."""
        parts = [self._checksum.encode(), json.dumps(self.config).encode(), *self.tokenizer_files.values()]
        return xxhash.xxh3_128_hexdigest(b"\0".join(parts))

    @cached_property
    def backend(self) -> "Tokenizer":
        """The tokenizer, checked against the config, and set to neither pad nor truncate."""
        from tokenizers import Tokenizer

        with explained(f"{self.source} cannot be loaded", REMEDY):
            backend = Tokenizer.from_buffer(self.tokenizer_files[layout.TOKENIZER_NAME])
            settings = json.loads(self.tokenizer_files[layout.TOKENIZER_CONFIG_NAME])
            tokens, rows = backend.get_vocab_size(), self.config["vocab_size"]
        if not 0 <= rows - tokens < 128:  # room for a vocabulary padded to a round size
            raise UserError(f"{self.source} has a tokenizer of {tokens:,} tokens and a model of {rows:,}. {REMEDY}.")
        if (mark := self.config.get("vocabulary_mark")) and mark != _mark(backend, int(mark.partition(":")[0])):
            raise UserError(f"The tokenizer in {self.source} is another model's. {REMEDY}.")
        backend.encode_special_tokens = bool(settings.get("split_special_tokens"))
        backend.no_padding()
        backend.no_truncation()
        return backend

    def weights_file(self) -> bytes:
        """The bytes of model.safetensors. Saving puts a new file in its place, but `cp` would write into this one."""
        file = self._weights_file
        content = b"" if isinstance(file, mmap.mmap) and file.size() != len(file) else file[:]
        if checksum(io.BytesIO(content)) != self._checksum:
            raise UserError(
                f"The {layout.WEIGHTS_NAME} of {self.source} has changed since it was opened. Load it again."
            )
        return content

    def unmap(self) -> None:
        """Keep the weights in memory from now on, and let go of their file."""
        try:
            self._weights_file = self.weights_file()
        except UserError:  # it was written over, and `weights_file` will say so again
            self._weights_file = b""

    def write_copy(self, folder: Path) -> None:
        """Write the files that `open_model` needs to open this very model again."""
        config = self.config | ({layout.CHECKSUM_FIELD: self._checksum} if self._verified else {})
        files = {layout.CONFIG_NAME: json.dumps(config).encode(), layout.WEIGHTS_NAME: self.weights_file()}
        for name, content in (files | self.tokenizer_files).items():
            (folder / name).write_bytes(content)
        if self.summary:
            self.summary.save(folder)

    def weights(self) -> dict[str, np.ndarray]:
        """The weights as floats under the current format's names. Each call reads them again."""
        _ = self.backend  # they are of no use with another model's tokenizer
        with explained(f"{self.source} cannot be loaded", REMEDY):
            stored = read_weights(self.weights_file())
            if not self._verified and (name := zero_filled(stored)):
                raise UserError(f"The weights in {self.source} are damaged: {name} is filled with zeros. {REMEDY}.")
        with explained(f"The weights in {self.source} do not match its {layout.CONFIG_NAME}", REMEDY):
            return upgraded(stored, self.config)

    def load(self) -> tuple["TextClfForSequenceClassification", "PreTrainedTokenizerFast"]:
        """A new torch model, and its transformers tokenizer."""
        with explained(f"{self.source} cannot be loaded", REMEDY):
            return self._torch_model(), self._transformers_tokenizer()

    def _torch_model(self) -> "TextClfForSequenceClassification":
        import torch

        from hf_textclf.models import MODELS

        model_type = self.config["model_type"]
        family: Any = {each.config_class.model_type: each for each in MODELS.values()}.get(model_type)
        if family is None:
            raise UserError(f"{self.source} is a {model_type} model, a family that is not known. Upgrade hf-textclf.")
        config = family.config_class(**copy.deepcopy(self.config) | {"format_version": FORMAT_VERSION})
        weights = {
            name: torch.from_numpy(np.require(array, requirements=["C", "W"])) for name, array in self.weights().items()
        }
        model, found = family.from_pretrained(
            None, config=config, state_dict=weights, output_loading_info=True, ignore_mismatched_sizes=True
        )
        wrong = [*found["missing_keys"], *found["unexpected_keys"], *(key for key, *_ in found["mismatched_keys"])]
        if wrong:
            raise UserError(f"The weights in {self.source} do not match its config.json, at {min(wrong)}. {REMEDY}.")
        model.name_or_path = model.config.name_or_path = self.source
        return model

    def _transformers_tokenizer(self) -> "PreTrainedTokenizerFast":
        from transformers import PreTrainedTokenizerFast

        with tempfile.TemporaryDirectory() as folder:
            for name, content in self.tokenizer_files.items():
                Path(folder, name).write_bytes(content)
            tokenizer = PreTrainedTokenizerFast.from_pretrained(folder)
        tokenizer.name_or_path = self.source
        return tokenizer


def vocabulary_mark(tokenizer: "PreTrainedTokenizerFast", count: int) -> str:
    """A hash of the first tokens, which still holds after more are added."""
    return _mark(tokenizer.backend_tokenizer, count)


def _mark(backend: "Tokenizer", count: int) -> str:
    tokens = map(backend.id_to_token, range(count))
    return f"{count}:{xxhash.xxh3_64_hexdigest(' '.join(filter(None, tokens)).encode())}"


def _checked_config(config: dict[str, Any], source: object) -> dict[str, Any]:
    if not str(config.get("model_type")).startswith(layout.MODEL_TYPE_PREFIX):
        raise UserError(f"{source} is a {config.get('model_type')} model, not an hf-textclf one. {REMEDY}.")
    if config.get("format_version", 1) > FORMAT_VERSION:
        raise UserError(
            f"{source} has format version {config['format_version']}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade hf-textclf."
        )
    if unsafe := [name for name in config if any(part in name for part in _UNSAFE_FIELDS)]:
        raise UserError(f"The config.json of {source} sets {unsafe[0]}, which could run code. Remove that entry.")
    return config


def _summary(folder: Path, source: object) -> Summary | None:
    """The folder's summary. A model works without one, so an unreadable summary is only a warning."""
    try:
        return Summary.load(folder)
    except (OSError, TypeError, ValueError) as error:
        logger.warning("The %s of %s is left out: %s.", layout.SUMMARY_NAME, source, one_line(error))
        return None

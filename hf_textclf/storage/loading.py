"""Opens a saved model with this package's own code and safetensors only, and whole or not at all."""

import logging
import os
from pathlib import Path
from typing import Any

import xxhash
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError, RepositoryNotFoundError
from transformers import PreTrainedConfig, PreTrainedTokenizerFast

from hf_textclf.errors import UserError, explained, one_line
from hf_textclf.models import FAMILIES
from hf_textclf.models.classification import TextClfForSequenceClassification
from hf_textclf.storage.summary import SUMMARY_NAME, Summary

logger = logging.getLogger(__name__)

_REMEDY = "Give the folder that train wrote, whole, or a Hub id"
# With these in its config, transformers would read a pickle or fetch code.
_UNSAFE_FIELDS = ("transformers_weights", "attn_implementation", "quantization_config")


def load_model(source: str | os.PathLike[str]) -> tuple[TextClfForSequenceClassification, PreTrainedTokenizerFast]:
    source = locate(source)
    with explained(f"{source} cannot be loaded", _REMEDY):
        if not Path(source).is_dir():
            _check_repository(source)
        model = _load_model(source)
        tokenizer = PreTrainedTokenizerFast.from_pretrained(source)
    if not 0 <= model.config.vocab_size - len(tokenizer) < 128:  # room for a vocabulary padded to a round size
        raise UserError(
            f"{source} has a tokenizer of {len(tokenizer):,} tokens and a model of {model.config.vocab_size:,}. "
            f"{_REMEDY}."
        )
    if (mark := model.config.vocabulary_mark) and mark != vocabulary_mark(tokenizer, int(mark.partition(":")[0])):
        raise UserError(f"The tokenizer in {source} is another model's. {_REMEDY}.")
    return model, tokenizer


def vocabulary_mark(tokenizer: PreTrainedTokenizerFast, count: int) -> str:
    """A hash of the first tokens, which still holds after more are added."""
    tokens = map(tokenizer.backend_tokenizer.id_to_token, range(count))
    return f"{count}:{xxhash.xxh3_64_hexdigest(' '.join(filter(None, tokens)).encode())}"


def locate(source: str | os.PathLike[str]) -> str:
    """A folder or a Hub id. A mistyped path is refused here, rather than sent to the Hub."""
    path = Path(source).expanduser()
    if path.is_dir():
        if not (path / "config.json").is_file():
            unfinished = "Its run is unfinished: train again with --resume" if any(path.glob("checkpoint-*")) else None
            raise UserError(f"{source} holds no model (config.json is missing). {unfinished or _REMEDY}.")
        return str(path)
    if not isinstance(source, str) or len(path.parts) != 2 or path.parent.exists() or source.startswith((".", "~")):
        raise UserError(f"{source} is not a folder. Give a model's folder, or a Hub id such as owner/name.")
    return source


def _check_repository(repo_id: str) -> None:
    """transformers' own messages for these cases advise arguments that we do not have."""
    for name in ("config.json", "tokenizer.json"):
        try:
            hf_hub_download(repo_id, name)
        except RepositoryNotFoundError as error:
            raise UserError(
                f"{repo_id} is neither a folder nor a Hub model that you may read. Check the name; "
                "for a private or gated model, run `hf auth login` or set HF_TOKEN."
            ) from error
        except LocalEntryNotFoundError as error:
            raise UserError(
                f"{repo_id} is neither a folder nor in the cache, and the Hub is out of reach or offline mode is on. "
                "Check the name, the connection and HF_HUB_OFFLINE."
            ) from error
        except EntryNotFoundError as error:
            raise UserError(f"{repo_id} holds no model ({name} is missing). Push model and tokenizer.") from error


def _load_model(source: str) -> TextClfForSequenceClassification:
    fields = PreTrainedConfig.get_config_dict(source)[0]
    model_type = fields.get("model_type")
    family = next((each for each in FAMILIES.values() if each.config_class.model_type == model_type), None)
    if family is None:
        raise UserError(f"{source} is a {model_type} model, not an hf-textclf one. {_REMEDY}.")
    if unsafe := [name for name in fields if any(part in name for part in _UNSAFE_FIELDS)]:
        raise UserError(f"The config.json of {source} sets {unsafe[0]}, which could run code. Remove that entry.")
    load: Any = family.from_pretrained  # typed as if it never returned the loading info
    model, found = load(source, use_safetensors=True, output_loading_info=True, ignore_mismatched_sizes=True)
    wrong = [*found["missing_keys"], *found["unexpected_keys"], *(key for key, *_ in found["mismatched_keys"])]
    if wrong:
        raise UserError(f"The weights in {source} do not match its config.json, at {min(wrong)}. {_REMEDY}.")
    return model


def find_summary(source: str | os.PathLike[str]) -> Summary | None:
    """That of the model in a folder or on the Hub. A model is of use without one, so trouble is only noted."""
    folder = Path(source).expanduser()
    try:
        return Summary.load(folder if folder.is_dir() else Path(hf_hub_download(str(source), SUMMARY_NAME)).parent)
    except EntryNotFoundError:
        return None
    except (OSError, TypeError, ValueError) as error:
        logger.warning("The %s of %s is left out: %s.", SUMMARY_NAME, source, one_line(error))
        return None

"""Turns the value of --embeddings into a tokenizer and starting vectors."""

import logging
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from hf_textclf.embeddings.encoders import encoder_embeddings
from hf_textclf.embeddings.word_vectors import file_embeddings, random_embeddings, word2vec_embeddings
from hf_textclf.errors import UserError
from hf_textclf.text.scripts import Language, detect_language
from hf_textclf.text.vocabulary import Embeddings

logger = logging.getLogger(__name__)

AUTO_ENCODERS: dict[Language, str] = {
    "en": "sentence-transformers/all-MiniLM-L6-v2",
    "zh": "google-bert/bert-base-chinese",
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
_VECTOR_FILE_NAME = re.compile(r"\.(txt|vec|bin|gz|zip)$", re.IGNORECASE)


@dataclass(frozen=True)
class Request:
    sample: list[str]  # of the training texts
    all_texts: Callable[[], Iterable[str]]  # training and unlabelled texts, for word2vec
    width: int
    max_vocabulary: int | None
    seed: int
    depths: tuple[int, ...] = ()  # numbers of an encoder's layers that the model could use, best first
    layers_required: bool = False


def load_embeddings(source: str, request: Request) -> Embeddings:
    sample, limit = request.sample, request.max_vocabulary
    if source == "auto":
        language = detect_language(sample)
        source = AUTO_ENCODERS[language]
        logger.info("Embeddings: %s, chosen for the texts' language (%s).", source, language)
    path = Path(source).expanduser()
    if request.layers_required and (source in ("random", "word2vec") or path.is_file()):
        raise UserError(f"--embeddings {source} has no layers. Give an encoder, or leave out pretrained_layers.")
    if source == "random":
        return random_embeddings(sample, limit)
    if source == "word2vec":
        return word2vec_embeddings(sample, request.all_texts, request.width, limit, request.seed)
    if path.is_file():
        return file_embeddings(path, sample, limit)
    if not path.is_dir() and (_VECTOR_FILE_NAME.search(source) or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", source)):
        raise UserError(
            f"There is no file {source}. Give --embeddings auto, random, word2vec, a vector file or an encoder's id."
        )
    source = str(path) if path.is_dir() else source
    return encoder_embeddings(source, sample, request.width, limit, request.depths, request.layers_required)

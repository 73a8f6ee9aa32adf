"""Reads what a run is given: labelled rows, unlabelled texts, or texts for a teacher or an encoder to label."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hf_textclf.data.columns import NoLabelsError
from hf_textclf.data.hashes import is_among
from hf_textclf.data.inputs import take_inputs, texts_of
from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace
from hf_textclf.data.loading import Splits, load_splits, load_texts
from hf_textclf.data.options import ReadOptions
from hf_textclf.distillation.classifier import PretrainedClassifier, is_classifier
from hf_textclf.distillation.descriptions import read_descriptions
from hf_textclf.distillation.frozen import MOST_TEXTS, evenly_spread
from hf_textclf.distillation.sentence_vectors import SentenceVectors
from hf_textclf.distillation.soft_targets import labelled_by
from hf_textclf.distillation.zero_shot import labelled_from
from hf_textclf.embeddings import sources
from hf_textclf.embeddings.pretrained import load_encoder, public_name
from hf_textclf.errors import UserError
from hf_textclf.text.columns import PAIR, as_list, as_table, column_names
from hf_textclf.text.scripts import detect_language
from hf_textclf.text.tokenizing import chunks
from hf_textclf.text.values import cell_text
from hf_textclf.training.settings import Settings

logger = logging.getLogger(__name__)

_SAMPLE_BYTES = 16 * 2**20


def load_data(
    source: Any, settings: Settings, validation: Any = None, test: Any = None, later: Sequence[Any] = ()
) -> Splits:
    """The labelled rows. A lone source may be plain texts, if a teacher or the descriptions of --labels label them."""
    can_label = not later and (bool(settings.teacher) or settings.labels is not None)
    try:
        if not (can_label and _is_column(source)):
            return load_splits(source, settings.reading, validation, test, later)
    except NoLabelsError:
        if not can_label:
            raise
    if settings.teacher and is_classifier(settings.teacher):
        logger.info("The data has no labels, so the student copies the teacher.")
        teacher = PretrainedClassifier(settings.teacher, settings.device)
        labelled = labelled_by(teacher, load_unlabelled(source, settings.reading), settings.teacher_labels)
        return load_splits(labelled, settings.reading, validation, test)
    if settings.labels is None:
        raise UserError(
            f"The data has no labels for {settings.teacher} to learn. Give a classifier as --teacher, or add --labels."
        )
    labelled = _labelled_from_descriptions(source, settings)
    return _without_held_out(load_splits(labelled, settings.reading, validation, test))


def _is_column(source: Any) -> bool:
    """Whether the source is a list, an array or a series, which has no room for labels."""
    return not isinstance(source, str | os.PathLike | Mapping | LabelledData) and not column_names(source)


def _labelled_from_descriptions(source: Any, settings: Settings) -> LabelledData:
    descriptions, inputs = read_descriptions(settings.labels), load_unlabelled(source, settings.reading)
    if isinstance(inputs, pa.Table) or settings.reading.problem_type not in (None, "single"):
        raise UserError("From --labels alone, the encoder gives one label to each single text. Give labelled rows.")
    if len(descriptions) < 2 or not len(inputs):
        raise UserError("The data has no labels, so it needs some texts, and two labels or more in --labels. Add them.")
    texts = list(dict.fromkeys(texts_of(take_inputs(inputs, evenly_spread(len(inputs))))))
    choice = _labeller(texts, LabelSpace(tuple(descriptions), "single"), settings)
    count = f"{len(texts):,} of its {len(inputs):,}" if len(inputs) > MOST_TEXTS else "its"
    logger.info("The data has no labels, so %s labels %s texts from --labels.", public_name(choice), count)
    return labelled_from(descriptions, texts, SentenceVectors(load_encoder(choice), settings.device))


def _labeller(texts: list[str], labels: LabelSpace, settings: Settings) -> str:
    """An encoder that the user names, or else the one that `auto` takes."""
    if settings.teacher or (settings.embeddings != "auto" and sources.is_encoder(settings.embeddings)):
        return settings.teacher or settings.embeddings
    return sources.AUTO_ENCODERS[sources.encoder_use(detect_language(texts), labels, layers_are_run=True)]


def _without_held_out(data: Splits) -> Splits:
    """Drop the training texts that are also validation or test rows, so that those rows can score the model."""
    if not len(kept := np.flatnonzero(~is_among(data.train.text_keys, data.held_out_keys))):
        raise UserError("Every text is also a validation or test text. Give other texts to learn from.")
    return data._replace(train=data.train.select(kept))


def load_unlabelled(source: Any, reading: ReadOptions, pairs: bool | None = None) -> Any:
    """A column of texts or a table of pairs; None for no source. `pairs` says whether they must be pairs."""
    if source is None:
        return None
    if not _is_column(source):
        inputs = load_texts(source, reading)
    elif len(sides := as_table(source)) == len(PAIR):
        inputs = pa.table([pa.chunked_array(list(chunks(side)), pa.string()) for side in sides.values()], names=PAIR)
    else:
        texts = [text for text in map(cell_text, as_list(source)) if text.strip()]
        inputs = pa.chunked_array(list(chunks(texts)), pa.string())
    if pairs not in (None, isinstance(inputs, pa.Table)):
        raise UserError("Either the data or the unlabelled texts are pairs, but not both. Give them in the same form.")
    return inputs


def sample_texts(texts: pa.ChunkedArray) -> list[str]:
    """All the texts, or an even spread of them if they are many."""
    step = texts.nbytes // _SAMPLE_BYTES + 1
    return [text for chunk in chunks(texts) for text in chunk.take(np.arange(0, len(chunk), step)).to_pylist()]

"""Who teaches a fit, if anybody."""

from typing import Any

from hf_textclf.data.loading import Splits
from hf_textclf.distillation.frozen import FrozenLesson
from hf_textclf.distillation.lesson import Lesson
from hf_textclf.distillation.taught import TaughtLesson
from hf_textclf.embeddings.pretrained import load_encoder
from hf_textclf.embeddings.sources import encoder_named
from hf_textclf.errors import UserError
from hf_textclf.training.building import has_layers, sample_texts
from hf_textclf.training.settings import Settings
from hf_textclf.training.start import family_config


def lesson_for(splits: Splits, settings: Settings, unlabelled: Any) -> Lesson | None:
    """`settings` are settled, so `augment` is 0 where the rows are too many for the encoder to add anything."""
    if settings.teacher:
        return TaughtLesson(splits, settings, unlabelled)
    source = None if settings.start_from else encoder_named(settings.embeddings, sample_texts(splits.train.texts))
    if source is None:
        if unlabelled is not None and settings.embeddings != "word2vec":
            raise UserError("Nothing would use --unlabelled. Add --teacher, or leave out --embeddings and --from.")
        return None
    # Another encoder may be large and slow, and a model with pretrained layers has the encoder's knowledge already.
    config = family_config(settings.model or "cnn", {}, settings)
    by_default = settings.embeddings == "auto" and not splits.train.has_pairs and not has_layers(config)
    if unlabelled is not None or (by_default if settings.augment is None else settings.augment):
        return FrozenLesson(splits, settings, unlabelled, load_encoder(source))
    return None

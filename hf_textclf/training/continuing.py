"""--from: a trained model, made ready for the same or new labels."""

import pyarrow as pa
import torch

from hf_textclf.data.labelled import LabelledData
from hf_textclf.data.labels import LabelSpace
from hf_textclf.errors import UserError, explained
from hf_textclf.inference.loading import load_predictor
from hf_textclf.inference.predictor import Predictor
from hf_textclf.models import FAMILIES, family_of
from hf_textclf.training.settings import Settings, config_keys
from hf_textclf.training.start import Start, family_config, ngram_importance, start_from_label_rates, target_fields


def continued(data: LabelledData, texts: pa.ChunkedArray, settings: Settings) -> Start:
    assert settings.start_from
    old = load_predictor(settings.start_from)
    family = family_of(old.model)
    if settings.model not in (None, family) or settings.embeddings != "auto":
        raise UserError(
            f"--from keeps its model's family ({family}) and embeddings. Leave out --model and --embeddings."
        )
    labels = LabelSpace.of(data)
    same_type = labels.problem_type == old.labels.problem_type
    if same_type and set(labels.names) <= set(old.labels.names):
        labels = old.labels
    targets = labels.encode(data)
    kept = {key: getattr(old.model.config, key) for key in config_keys(family)}
    uncalibrated = {"path_weights": None, "label_thresholds": None}
    fields = kept | uncalibrated | {"label_type": "str", "label_offsets": None, "target_mean": 0.0, "target_std": 1.0}
    model = FAMILIES[family](family_config(family, fields | target_fields(labels, targets, settings), settings))

    start_from_label_rates(model, targets)
    # Labels that the old model knew keep their weights.
    pairs = [(new, old.labels.names.index(name)) for new, name in enumerate(labels.names) if name in old.labels.names]
    new_rows, old_rows = torch.tensor(pairs if same_type else [], dtype=torch.long).view(-1, 2).T
    state, fresh = old.model.state_dict(), model.state_dict()
    with explained(f"The settings change the shape of {settings.start_from}", "Leave them out, or leave out --from"):
        for name, axis in {"head.linear.weight": 0, "head.linear.bias": 0, "head.ngrams.weight": 1}.items():
            if name in state:
                state[name] = fresh[name].index_copy(axis, new_rows, state[name].index_select(axis, old_rows))
        model.load_state_dict(state)
    ids = old.bulk.encode_all(texts)
    if ngrams := model.head.ngrams:
        ngrams.importance.copy_(torch.where(ngrams.importance > 0, ngrams.importance, ngram_importance(model, ids)))
    return Start(Predictor(model, old.tokenizer), ids, targets)

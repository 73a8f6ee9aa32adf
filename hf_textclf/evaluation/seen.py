"""Which rows a model has trained on. Its summary remembers them as short hashes, which are never uploaded."""

import numpy as np

from hf_textclf.data.hashes import distinct, is_among
from hf_textclf.data.labelled import LabelledData
from hf_textclf.storage.summary import Summary


def seen_by(summary: Summary | None, data: LabelledData) -> np.ndarray:
    if not summary or not summary.trained_texts:
        return np.zeros(len(data), bool)
    return is_among(_row_hashes(data), _stored_hashes(summary))


def trained_texts(data: LabelledData, parent: Summary | None) -> bytes:
    """The hashes to store for a model that trained on `data`, after starting from the model of `parent`."""
    return distinct(np.concatenate([_row_hashes(data), _stored_hashes(parent)])).tobytes()


def count_trained_texts(summary: Summary) -> int:
    return len(_stored_hashes(summary))


def _row_hashes(data: LabelledData) -> np.ndarray:
    return data.text_keys.astype("<u4")


def _stored_hashes(summary: Summary | None) -> np.ndarray:
    stored = summary.trained_texts if summary else b""
    return np.frombuffer(stored, "<u4", len(stored) // 4)

"""Which rows a model has trained on. Its summary remembers them as short hashes, which are never uploaded."""

import base64

import numpy as np

from hf_textclf.data.labelled import LabelledData
from hf_textclf.storage.summary import Summary


def seen_by(summary: Summary | None, data: LabelledData) -> np.ndarray:
    if not summary or not summary.trained_texts:
        return np.zeros(len(data), bool)
    return np.isin(_row_hashes(data), _stored_hashes(summary))


def trained_texts(data: LabelledData, parent: Summary | None) -> str:
    """The hashes to store for a model that trained on `data`, after starting from the model of `parent`."""
    return base64.b64encode(np.union1d(_row_hashes(data), _stored_hashes(parent)).tobytes()).decode()


def count_trained_texts(summary: Summary) -> int:
    return len(_stored_hashes(summary))


def _row_hashes(data: LabelledData) -> np.ndarray:
    return data.text_keys.astype("<u4")


def _stored_hashes(summary: Summary | None) -> np.ndarray:
    return np.frombuffer(base64.b64decode(summary.trained_texts if summary else ""), "<u4")

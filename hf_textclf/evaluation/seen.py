"""Which rows a model has trained on. Its summary remembers them as short hashes, which are never uploaded."""

import base64

import numpy as np

from hf_textclf.data.labelled import LabelledData
from hf_textclf.storage.summary import Summary


def seen_by(summary: Summary | None, data: LabelledData) -> np.ndarray:
    if not summary or not summary.trained_texts:
        return np.zeros(len(data), bool)
    return np.isin(_marks(data), _remembered(summary))


def trained_texts(data: LabelledData, before: Summary | None) -> str:
    """For the summary of a model that trained on `data`, after starting from the model of `before`."""
    return base64.b64encode(np.union1d(_marks(data), _remembered(before)).tobytes()).decode()


def _marks(data: LabelledData) -> np.ndarray:
    return data.text_keys.astype("<u4")


def _remembered(summary: Summary | None) -> np.ndarray:
    return np.frombuffer(base64.b64decode(summary.trained_texts if summary else ""), "<u4")

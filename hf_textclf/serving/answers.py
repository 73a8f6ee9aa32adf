"""What the server says to each request. Nothing here knows of HTTP."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import numpy as np

from hf_textclf.explaining.explanation import explain
from hf_textclf.prediction.predictions import Predictions
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.serving import protocol
from hf_textclf.serving.protocol import Explained, Parameters, Piece, Refusal, Score, Text

MAX_WAITING = 512
_NO_PARAMETERS = Parameters()


class Answers:
    def __init__(self, predictor: Predictor, name: str) -> None:
        self.predictor, self.name = predictor, name
        self.labels = predictor.labels.names
        self.text_pairs = predictor.config.text_pairs

    def inference(self, request: protocol.InferenceRequest, texts: list[Text]) -> list[list[Score]]:
        """Scores for each text, best first, as huggingface_hub's InferenceClient expects them."""
        given = request.parameters or _NO_PARAMETERS
        return self._ranked(self._score(texts), given.function_to_apply, given.top_k)

    def predict(self, request: protocol.PredictRequest, texts: list[Text]) -> Sequence[Score | list[Score]]:
        """Scores, best first, as Text Embeddings Inference gives them: a list, or for a batch a list of lists."""
        predictions = self._score(texts)
        if (
            request.truncate is False or request.truncation_direction.lower() == "left"
        ) and predictions.truncated.any():
            limit = self.predictor.config.max_tokens
            raise Refusal(
                413, f"The model reads a text's first {limit:,} tokens. Shorten it, or truncate on the right."
            )
        ranked = self._ranked(predictions, "none" if request.raw_scores else None)
        return ranked if request.is_batch else ranked[0]

    def explain(self, request: protocol.ExplainRequest, texts: list[Text]) -> Explained:
        """The scores of one text, and how much each word adds to a label."""
        if len("".join(texts[0])) > protocol.MAX_EXPLAINED_CHARACTERS:
            raise Refusal(413, f"At most {protocol.MAX_EXPLAINED_CHARACTERS:,} characters are explained. Shorten it.")
        scores = self._ranked(self._score(texts))[0]
        found = explain(self.predictor, texts[0], request.label, words_only=True)
        pieces = [Piece(text, contribution) for text, contribution, _ in found.pieces() if text]
        return Explained(found.label, scores, pieces, found.notes)

    def info(self) -> dict[str, Any]:
        """The model's labels and the server's limits, under the names that Text Embeddings Inference uses."""
        config, labels = self.predictor.config, dict(enumerate(self.labels))
        return {
            "model_id": self.name,
            "model_sha": None,
            "model_dtype": "float32",
            "model_type": {"classifier": {"id2label": labels, "label2id": {name: i for i, name in labels.items()}}},
            "max_concurrent_requests": MAX_WAITING,
            "max_input_length": config.max_tokens or protocol.MAX_BODY_BYTES,
            "max_batch_tokens": protocol.MAX_BODY_BYTES,
            "max_batch_requests": None,
            "max_client_batch_size": protocol.MAX_TEXTS,
            "auto_truncate": True,
            "tokenization_workers": 1,
            "version": version("hf-textclf"),
            "sha": None,
            "docker_label": None,
            # These are ours.
            "max_body_bytes": protocol.MAX_BODY_BYTES,
            "problem_type": self.predictor.labels.problem_type,
            "label_thresholds": config.label_thresholds,
            "text_pairs": self.text_pairs,
        }

    def _score(self, texts: list[Text]) -> Predictions:
        for text in texts:
            if isinstance(text, tuple) != self.text_pairs:
                raise Refusal(
                    422,
                    'This model reads pairs. Send each as {"text": "a", "text_pair": "b"}.'
                    if self.text_pairs
                    else 'This model reads single texts, and was sent a pair. Send a batch as [["a"], ["b"]].',
                )
        return self.predictor.score(texts)

    def _ranked(
        self, predictions: Predictions, function: str | None = None, top_k: int | None = None
    ) -> list[list[Score]]:
        values = _values(predictions, function).tolist()
        rows = zip(values, predictions.readable.tolist(), predictions.truncated.tolist(), strict=True)
        return [
            [
                Score(self.labels[index], row[index], not readable, truncated)
                for index in sorted(range(len(row)), key=row.__getitem__, reverse=True)[:top_k]
            ]
            for row, readable, truncated in rows
        ]


def _values(predictions: Predictions, function: str | None) -> np.ndarray:
    """By default probabilities, or a regression's value."""
    logits = predictions.logits
    if function == "softmax":
        return np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True))
    if function == "sigmoid":
        return np.exp(-np.logaddexp(0, -logits))
    return logits if function == "none" or predictions.problem_type == "regression" else predictions.probabilities

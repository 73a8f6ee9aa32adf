"""Builds the answer to each kind of request, independently of HTTP."""

from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from msgspec.structs import replace

from hf_textclf.explaining.explanation import explain
from hf_textclf.prediction.predictions import check_min_score
from hf_textclf.prediction.predictor import Predictor
from hf_textclf.serving import protocol
from hf_textclf.serving.batching import Batcher
from hf_textclf.serving.protocol import Explained, Parameters, Piece, Refusal, Score, Text
from hf_textclf.serving.scoring import Row, Scorer

VERSION = version("hf-textclf")
_NO_PARAMETERS = Parameters()


class Answers:
    """All of the server that depends on the model."""

    def __init__(self, predictor: Predictor, name: str) -> None:
        self.predictor, self.name = predictor, name
        self.score = Scorer(predictor)
        self.score_together = Batcher(self.score)
        self.labels = predictor.classes_
        self.text_pairs = predictor.config.text_pairs
        self.problem_type, self.min_score = predictor.labels.problem_type, predictor.config.min_score
        self.max_texts = min(protocol.MAX_TEXTS, protocol.MAX_SCORES // len(self.labels))

    def check(self, texts: list[Text]) -> None:
        if len(texts) > self.max_texts:
            raise Refusal(413, f"The batch is larger than the limit of {self.max_texts:,} texts. Split it.")
        for text in texts:
            if isinstance(text, tuple) != self.text_pairs:
                raise Refusal(
                    422,
                    'This model reads pairs. Send each as {"text": "a", "text_pair": "b"}.'
                    if self.text_pairs
                    else 'This model reads single texts, and was sent a pair. Send a batch as [["a"], ["b"]].',
                )

    def inference(self, request: protocol.InferenceRequest, rows: list[Row]) -> list[list[Score]]:
        """Scores for each text, best first, as huggingface_hub's InferenceClient expects them."""
        given = request.parameters or _NO_PARAMETERS
        check_min_score(given.min_score, self.problem_type)
        min_score = self.min_score if given.min_score is None else given.min_score
        return [self._scores(row, min_score, given.function_to_apply, given.top_k) for row in rows]

    def predict(self, request: protocol.PredictRequest, rows: list[Row]) -> Sequence[Score | list[Score]]:
        """Scores, best first, as Text Embeddings Inference gives them: a list, or for a batch a list of lists."""
        needs_the_end = request.truncate is False or request.truncation_direction.lower() == "left"
        if needs_the_end and any(row.truncated for row in rows):
            limit = self.predictor.config.max_tokens
            raise Refusal(413, f"The model reads only the first {limit:,} tokens of a text. Send a shorter one.")
        ranked = [self._scores(row, self.min_score, "none" if request.raw_scores else None) for row in rows]
        return ranked if request.is_batch else ranked[0]

    def explain(self, request: protocol.ExplainRequest, rows: list[Row]) -> Explained:
        """The scores of one text, and how much each word adds to a label."""
        found = explain(self.predictor, rows[0].text, request.label, words_only=True)
        pieces = [Piece(text, contribution) for text, contribution, _ in found.pieces() if text]
        return Explained(found.label, rows[0].ranked(), pieces, found.notes)

    def info(self) -> dict[str, Any]:
        """The model's labels and the server's limits, under the names that Text Embeddings Inference uses."""
        config, labels = self.predictor.config, dict(enumerate(self.labels))
        saved = self.predictor.source.saved
        return {
            "model_id": self.name,
            "model_sha": None,
            "model_dtype": "float32",
            "model_type": {"classifier": {"id2label": labels, "label2id": {name: i for i, name in labels.items()}}},
            "max_concurrent_requests": protocol.MAX_WAITING,
            "max_input_length": config.max_tokens or protocol.MAX_BODY_BYTES,
            "max_batch_tokens": protocol.MAX_BODY_BYTES,
            "max_batch_requests": None,
            "max_client_batch_size": self.max_texts,
            "auto_truncate": True,
            "tokenization_workers": 1,
            "version": VERSION,
            "sha": None,
            "docker_label": None,
            # These are ours.
            "weights_checksum": saved and saved.weights_checksum,
            "max_body_bytes": protocol.MAX_BODY_BYTES,
            "problem_type": self.problem_type,
            "min_score": self.min_score,
            "label_thresholds": config.label_thresholds,
            "text_pairs": self.text_pairs,
        }

    def _scores(self, row: Row, min_score: float | None, function: str | None, top_k: int | None = None) -> list[Score]:
        """The labels that reach `min_score`. If no class does, the best score is given with no label."""
        if min_score is None:
            return row.ranked(function, top_k) if function or top_k else row.all_scores()
        if reaching := row.count_reaching(min_score):
            return row.ranked(function, min(reaching, top_k or reaching))
        return [] if self.problem_type == "multi" else [replace(row.ranked(function, 1)[0], label=None)]

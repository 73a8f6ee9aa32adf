"""Why a model gave a text its label."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from hf_textclf.data.labels import label_name
from hf_textclf.data.messages import listed_quoted, quoted
from hf_textclf.errors import UserError
from hf_textclf.explaining.deletion import word_contributions
from hf_textclf.explaining.pages import render
from hf_textclf.explaining.phrases import Phrase, winning_phrases
from hf_textclf.explaining.word_attention import Attention, word_attention
from hf_textclf.explaining.words import Words, one_text
from hf_textclf.prediction.predictor import Predictor

MOST_PHRASES = 10


@dataclass(frozen=True)
class Word:
    text: str
    start: int
    end: int
    contribution: float


@dataclass(frozen=True)
class Explanation:
    text: str
    label: str | None  # None for regression
    score: float  # the label's probability, or the predicted value
    unreadable: bool
    truncated: bool  # whether the text goes on past the model's length limit
    words: list[Word]
    phrases: list[Phrase] = field(default_factory=list)
    attention: Attention | None = None

    def strongest(self, count: int = 10) -> list[Word]:
        """For or against."""
        moving = (word for word in self.words if word.contribution)
        return sorted(moving, key=lambda word: -abs(word.contribution))[:count]

    def pieces(self) -> Iterator[tuple[str, float, float]]:
        """All of the text in order: each piece, its contribution, and that as a share of the strongest one's size."""
        largest = max((abs(word.contribution) for word in self.words), default=0) or 1
        position = 0
        for word in self.words:
            yield self.text[position : word.start], 0, 0
            yield word.text, word.contribution, word.contribution / largest
            position = word.end
        yield self.text[position:], 0, 0

    @property
    def notes(self) -> list[str]:
        notes = {
            "The model knows no word of this text, so its answer means nothing.": self.unreadable,
            "The text is longer than the model's max_tokens. The rest was not read.": self.truncated,
        }
        return [note for note, applies in notes.items() if applies]

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self)
        if self.label is None:
            del fields["label"]
            fields["value"] = fields.pop("score")
        return fields

    def to_html(self) -> str:
        """A whole page."""
        return render("explaining/templates/explanation_page.jinja", explanation=self)

    def _repr_html_(self) -> str:
        return render("explaining/templates/explanation_cell.jinja", explanation=self)


def explain(predictor: Predictor, text: str, label: Any = None, words_only: bool = False) -> Explanation:
    """Without `label`, the one that scores highest is explained."""
    if not isinstance(text, str):
        raise UserError(f"The text is a {type(text).__name__}. Give one text, as a str.")
    try:
        text.encode()
    except UnicodeError:
        raise UserError("The text is not valid Unicode. Give it in UTF-8.") from None
    words = Words.of(predictor, text)
    predictions = predictor.score_ids(one_text(words.ids))
    regression = predictions.problem_type == "regression"
    index = int(predictions.logits[0].argmax()) if label is None else _label_index(predictor, label)
    contributions = word_contributions(predictor, words, index).tolist()
    explanation = Explanation(
        text=text,
        label=None if regression else predictor.labels.names[index],
        score=float((predictions.logits if regression else predictions.probabilities)[0, index]),
        unreadable=not predictions.readable[0],
        truncated=words.truncated,
        words=[
            Word(text[start:end], start, end, contribution)
            for (start, end), contribution in zip(words.spans.tolist(), contributions, strict=True)
        ],
    )
    if words_only or explanation.unreadable or not explanation.words:
        return explanation
    phrases = winning_phrases(predictor, words, index)[:MOST_PHRASES]
    return replace(explanation, phrases=phrases, attention=word_attention(predictor, words))


def _label_index(predictor: Predictor, label: Any) -> int:
    labels = predictor.labels
    if labels.problem_type == "regression":
        raise UserError("A regression model has no labels. Leave out the label.")
    for name in (label, label_name(label)):
        if name in labels.names:
            return labels.names.index(name)
    raise UserError(f"The model has no label {quoted(label)}. Give one of {listed_quoted(labels.names, 10)}.")

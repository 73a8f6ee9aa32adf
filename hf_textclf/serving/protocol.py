"""The JSON of Hugging Face's Inference API and of Text Embeddings Inference (TEI), and the server's limits."""

import re
from typing import Annotated, ClassVar, Literal, TypeVar, cast

import msgspec
from msgspec import Meta, Struct

MAX_BODY_BYTES = 2_000_000  # TEI's default
MAX_TEXTS = 1024
MAX_SCORES = 2**18  # texts × labels, so a model of many labels takes smaller batches
MAX_EXPLAINED_CHARACTERS = 10_000
MAX_WAITING = 512  # requests in a queue for a thread

Text = str | tuple[str, str]
Request = TypeVar("Request")

_ERROR_TYPES = {429: "Overloaded"}
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]|\xed[\xa0-\xbf]")
_WHOLE_ESCAPE = re.compile(rb"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..")


class Error(Struct):
    error: str
    error_type: str


class Refusal(Exception):
    """An error response, with its HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        self.status, self.answer = status, Error(message, _ERROR_TYPES.get(status, "Validation"))


class Pair(Struct):
    text: str
    text_pair: str | None = None


Input = str | Pair | Annotated[list[str], Meta(min_length=1, max_length=2)]
Inputs = str | Pair | Annotated[list[Input], Meta(min_length=1)]


class Parameters(Struct):
    top_k: Annotated[int, Meta(ge=1)] | None = None
    function_to_apply: Literal["softmax", "sigmoid", "none"] | None = None
    min_score: Annotated[float, Meta(ge=0, le=1)] | None = None


class InferenceRequest(Struct):
    """`inputs` is a text, a pair as {"text", "text_pair"}, or a list of either."""

    inputs: Inputs
    parameters: Parameters | None = None

    @property
    def min_score(self) -> float | None:
        return self.parameters.min_score if self.parameters else None

    def texts(self) -> list[Text]:
        return _texts(self.inputs if isinstance(self.inputs, list) else [self.inputs])


class PredictRequest(Struct):
    """`inputs` is a text, a pair as [a, b], or a batch as [[a], [b]] or [[a, b], [c, d]]."""

    inputs: Inputs
    raw_scores: bool = False
    truncate: bool | None = None
    truncation_direction: Literal["Left", "Right", "left", "right"] = "Right"
    min_score: ClassVar[None] = None  # this protocol has no such field

    @property
    def is_batch(self) -> bool:
        return isinstance(self.inputs, list) and not isinstance(self.inputs[0], str)

    def texts(self) -> list[Text]:
        if not isinstance(self.inputs, list):
            return _texts([self.inputs])
        if self.is_batch:
            return _texts(self.inputs)
        if len(self.inputs) > 2 or not isinstance(self.inputs[-1], str):
            raise Refusal(422, 'A list of strings in `inputs` is one pair. Send a batch as [["a"], ["b"], ["c"]].')
        return _texts([cast(list[str], self.inputs)])


class ExplainRequest(Struct):
    """`inputs` is a text, or a pair as {"text", "text_pair"}. Without `label`, the likeliest is explained."""

    inputs: str | Pair
    label: str | None = None

    def texts(self) -> list[Text]:
        texts = _texts([self.inputs])
        if len("".join(texts[0])) > MAX_EXPLAINED_CHARACTERS:
            raise Refusal(413, f"At most {MAX_EXPLAINED_CHARACTERS:,} characters are explained. Send a shorter text.")
        return texts


class Score(Struct, omit_defaults=True, gc=False):
    """A label's score. The label is null if even the best scores below min_score.

    `unreadable`: the model knows no word of the text. `truncated`: it did not read it all. `deferred`: a cascade
    asked its encoder.
    """

    label: str | None
    score: float
    unreadable: bool = False
    truncated: bool = False
    deferred: bool = False


class Piece(Struct):
    text: str
    contribution: float


class Explained(Struct):
    """The pieces, joined, are the text. A contribution is what the label loses when that word is deleted."""

    label: str | None
    scores: list[Score]
    pieces: list[Piece]
    notes: list[str]


def parse(body: bytes, kind: type[Request]) -> Request:
    try:
        return msgspec.json.decode(body, type=kind)
    except msgspec.ValidationError as error:
        raise Refusal(422, f"{error}. See /docs.") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        if _SURROGATE.search(body) and _SURROGATE.search(_WHOLE_ESCAPE.sub(b"", body)):
            raise Refusal(400, "The body holds a lone surrogate, which is not valid Unicode. Remove it.") from None
        raise Refusal(400, f"The body is not JSON in UTF-8: {error}.") from None


def _texts(inputs: list[Input]) -> list[Text]:
    """The texts or pairs, up to one past the limit, which is enough to refuse a batch."""
    return [each if isinstance(each, str) else _text(each) for each in inputs[: MAX_TEXTS + 1]]


def _text(given: Pair | list[str]) -> Text:
    if isinstance(given, Pair):
        return given.text if given.text_pair is None else (given.text, given.text_pair)
    return given[0] if len(given) == 1 else (given[0], given[1])

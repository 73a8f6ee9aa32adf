"""The defaults: one recipe for all data, scaled by the data's size."""

import math
from dataclasses import dataclass, replace

import numpy as np

from hf_textclf.data.labelled import LabelledData
from hf_textclf.models.configuration import TextClfConfig
from hf_textclf.text.scripts import Language

EMBEDDING_WIDTH = 384
WORD2VEC_WIDTH = 128
USUAL_BATCH_SIZE = 64
EMBEDDING_STEP = 0.5
RANDOM_EMBEDDING_STEP = 8.0
# A squared error overshoots at the step that suits a bounded gradient, and many labels share one step.
NGRAM_STEPS = {"single_label_classification": 0.8, "multi_label_classification": 2.0, "regression": 0.15}
TRAINER_DEFAULTS = {"warmup_steps": 0.1, "max_grad_norm": 5.0}
LABEL_BALANCE = 0.5
# Added to each class's rows before classes are compared, so that a few stray labels get no great favour.
BALANCE_PRIOR_ROWS = 10
# Smaller data is cross-validated, until this many rows are scored.
FEWEST_ROWS_TO_HOLD_OUT, ENOUGH_ROWS_TO_SCORE = 4000, 1000

# Below this many rows, the vectors are smoothed and the mean path is on. With more, neither adds anything.
FEW_ROWS = 4000
MOST_LABELS_FOR_THE_MEAN = 30  # its table has a column for each
MOST_ROWS_TO_TEACH, MOST_BYTES_TO_TEACH = 2500, 400_000
ROWS_TO_OUTGROW_THE_ENCODER, ROWS_A_LABEL_TO_OUTGROW_IT = 500, 15
WORDS_TO_TEACH_WITH, BYTES_TO_DISTIL_WITH = 40_000, 3_000_000  # for a frozen encoder, and for a classifier
LABELLED_SHARE = 0.35  # labelled rows are repeated up to this share of a frozen encoder's texts
FEWEST_ROWS_TO_FINE_TUNE, ROWS_A_LABEL_TO_FINE_TUNE = 1000, 50
# A model that rehearses takes shorter steps, and reads each new row about this often.
REHEARSING_STEP_SHARE, REHEARSING_READS = 0.35, 8
# A long text is learnt from its start, since memory grows with the length. It is read whole when predicting.
MOST_TOKENS_TO_LEARN_FROM = 4096
# On more text than this, pretrained layers take many minutes on a CPU.
MAX_BYTES_FOR_PRETRAINED_LAYERS = 1_500_000
# Little text can afford more of them, and needs them most.
DEEP_LAYERS, MAX_BYTES_FOR_DEEP_LAYERS = 4, 400_000

# Regularisation fades from its first value to its second as the text grows between these numbers of tokens.
SCARCE_TOKENS, PLENTY_TOKENS = 300_000, 700_000
DROPOUTS = {"embedding_dropout": (0.35, 0.2), "word_dropout": (0.05, 0.05), "classifier_dropout": (0.2, 0.3)}
WEIGHT_DECAY = (0.2, 0.05)
# Pretrained layers expect their inputs whole, and a teacher's soft targets regularise by themselves.
PRETRAINED_LAYERS_DROPOUTS = {"embedding_dropout": 0.1, "word_dropout": 0.1, "classifier_dropout": 0.1}
STUDENT_REGULARISATION = {"embedding_dropout": 0.1, "word_dropout": 0, "classifier_dropout": 0.1, "label_smoothing": 0}
# A teacher gives enough examples to learn longer phrases from.
STUDENT_SHAPES = {"cnn": {"kernel_sizes": [1, 2, 3, 5]}}
# Noise that differs between the two texts of a pair hides what they share, and a mean dilutes the word that differs.
PAIRS = {"word_dropout": 0}
PAIR_SHAPES = {"attention": {"hidden_dropout": 0, "pooling": "max"}}

MAX_FOLDER_BYTES = 59_000_000
MIN_NGRAM_BYTES = 8_000_000
MAX_NGRAM_BUCKETS = 2**20


@dataclass(frozen=True)
class Pace:
    learning_rate: float
    epochs: int  # on data of a usual size
    tokens: int  # epochs are cut so that about this many tokens are read in all
    batch_growth: int = 1  # its batches grow to this many times the usual size, as far as enough steps remain


@dataclass(frozen=True)
class TableSteps:
    """The length of a gradient step of each table."""

    embedding: float  # for vectors of the usual scale
    ngrams: float


USUAL_PACE = Pace(3e-3, 7, 4_000_000)
PACES = {"textclf_cnn": Pace(3.5e-3, 12, 35_000_000, 4), "textclf_attention": Pace(1.5e-3, 7, 4_000_000)}
PRETRAINED_LAYERS_PACE = Pace(4e-4, 5, 700_000)
FEWEST_STEPS = 300
FEWEST_STEPS_TO_AUGMENT = 100  # a shorter run has yet to learn the rows as they are
# Epochs are cut so that about this many rows are read in all: the first for few labels, and the second for many.
MOST_ROWS_READ, FEW_AND_MANY_LABELS = (700_000, 1_500_000), (4, 20)
# Rows that are read only once cannot be overfitted. Between these epochs, regularisation ends and the steps change.
FEW_EPOCHS = (4, 1.5)
SINGLE_PASS_STEPS = {"layers": 0.7, "embedding": 3.0, "ngrams": 1.2}  # as multiples of the usual ones


def regularisation(tokens: int, problem_type: str, pretrained_layers: bool, repetition: float) -> dict[str, float]:
    dropouts = {name: _faded(values, tokens, problem_type) for name, values in DROPOUTS.items()}
    usual = (PRETRAINED_LAYERS_DROPOUTS if pretrained_layers else dropouts) | {"label_smoothing": 0.1}
    return {name: round(value * repetition, 2) for name, value in usual.items()}


def repetition(rows: int, labels: int, given_epochs: int | None) -> float:
    """1 for most data, and down to 0 for so many rows that the recipe reads each about once."""
    epochs = max(most_rows_read(labels) / rows, given_epochs or 0)
    return float(np.interp(epochs, FEW_EPOCHS[::-1], (0, 1)))


def step_factors(repetition: float) -> dict[str, float]:
    return {part: factor + repetition * (1 - factor) for part, factor in SINGLE_PASS_STEPS.items()}


def most_rows_read(labels: int) -> float:
    return float(np.interp(labels, FEW_AND_MANY_LABELS, MOST_ROWS_READ))


def weight_decay(tokens: int, problem_type: str) -> float:
    return _faded(WEIGHT_DECAY, tokens, problem_type)


def _faded(values: tuple[float, float], tokens: int, problem_type: str) -> float:
    if problem_type == "multi":  # rare labels are underfitted long before any is overfitted
        return values[1]
    return round(float(np.interp(tokens, (SCARCE_TOKENS, PLENTY_TOKENS), values)), 2)


def encoder_teaches(rows: int, text_bytes: int, labels: int, language: Language) -> bool:
    """Whether the frozen encoder knows more than the model would learn from the rows alone.

    The multilingual encoder has more of its knowledge in its layers than in its vectors, so it stays ahead longer.
    """
    outgrown = language != "multilingual" and rows > max(
        ROWS_TO_OUTGROW_THE_ENCODER, ROWS_A_LABEL_TO_OUTGROW_IT * labels
    )
    return not outgrown and rows <= MOST_ROWS_TO_TEACH and text_bytes <= MOST_BYTES_TO_TEACH


def step_share(batch: int) -> float:
    """Steps scale with the square root of the batch, since its texts' gradients add up like a random walk."""
    return math.sqrt(batch / USUAL_BATCH_SIZE)


def learning_rate(pace: Pace, batch: int, problem_type: str) -> float:
    """A multi-label model keeps the usual rate. At a higher one, it loses more of a long text's labels."""
    growth = 1 if problem_type == "multi" else pace.batch_growth
    return pace.learning_rate * step_share(min(batch, growth * USUAL_BATCH_SIZE))


def pace(config: TextClfConfig) -> Pace:
    if not getattr(config, "layers_pretrained", False):
        return PACES.get(config.model_type, USUAL_PACE)
    usual = PRETRAINED_LAYERS_PACE  # for two layers; a deeper stack needs smaller steps
    return replace(usual, learning_rate=usual.learning_rate * min(2 / config.num_hidden_layers, 1))


def batch_size(rows: int, tokens: int) -> int:
    """Small data needs many steps, and long texts give enough signal in fewer rows."""
    size = 16 if rows < 1000 else 32 if rows < 4000 else 64 if rows < 50_000 else 128 if rows < 400_000 else 256
    return min(size, 32) if has_long_texts(rows, tokens) else size


def has_long_texts(rows: int, tokens: int) -> bool:
    return tokens > 128 * rows


def grown_batch_size(pace: Pace, usual: int, rows_read: int) -> int:
    """A larger batch shares more of its tokens and of a step's fixed cost, and so takes less time for each row."""
    return usual * min(max(rows_read // (FEWEST_STEPS * usual), 1), pace.batch_growth)


def epochs_for_enough_steps(examples: int, batch: int) -> int:
    return min(math.ceil(FEWEST_STEPS / math.ceil(examples / batch)), 30)


def affordable_epochs(pace: Pace, examples: int, tokens: int, most_rows: float) -> int:
    return max(round(min(pace.tokens / max(tokens, 1), most_rows / examples)), 1)


def epochs_with_an_encoder(usual: int, rows: int, transfer_texts: int) -> int:
    """The epochs that give 1.5× the steps that the labelled rows would get alone."""
    return max(round(usual * min(1.5 * rows / (rows + transfer_texts), 1)), 4)


def copies_for_a_frozen_encoder(words: int, has_unlabelled: bool) -> int:
    """The augmented copies of each text, for texts of this many words in all."""
    return min(max(WORDS_TO_TEACH_WITH // max(words, 1), int(not has_unlabelled)), 200)


def copies_for_a_classifier(labelled_bytes: int, unlabelled_bytes: int) -> int:
    """The augmented copies of each row. Real texts teach more, so copies only fill the room that those leave."""
    room = BYTES_TO_DISTIL_WITH - unlabelled_bytes
    return min(max(room // labelled_bytes, room > 0), 20)


def suits_mean_path(train: LabelledData) -> bool:
    few = len(train) < FEW_ROWS and len(train.label_names) <= MOST_LABELS_FOR_THE_MEAN
    return few and train.problem_type == "single" and not train.has_pairs


def training_length(config: TextClfConfig) -> int:
    """The most tokens of a text that training reads."""
    return config.max_tokens or MOST_TOKENS_TO_LEARN_FROM


def validation_fraction(rows: int) -> float:
    """Validation rows only fit a few numbers, so a few hundred are enough and the rest are better spent on training."""
    if rows < 100:
        return 0.1
    return min(0.1, max(400 / rows, 0.05), 5000 / rows)


def ngram_buckets(tokens: int, labels: int, other_bytes: int) -> int:
    """Room for the data's n-grams, as far as the folder's size allows."""
    affordable = max(MAX_FOLDER_BYTES - other_bytes, MIN_NGRAM_BYTES) / (4 * (labels + 1))
    wanted = min(max(4 * tokens, 2**15), MAX_NGRAM_BUCKETS)
    return 2 ** min(math.ceil(math.log2(wanted)), max(math.floor(math.log2(affordable)), 4))

"""The parts of an explanation. Positions are Python's indices into its text."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Word:
    text: str
    start: int
    end: int
    contribution: float


@dataclass(frozen=True)
class Phrase:
    text: str
    start: int
    end: int
    filters: int  # how many it won
    contribution: float  # of those filters' features to the label


@dataclass(frozen=True)
class Attention:
    words: list[str]
    weights: list[list[float]]  # [from, to], averaged over layers and heads

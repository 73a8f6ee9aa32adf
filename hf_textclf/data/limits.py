"""Sizes far above real use. Beyond them the file, or the choice of column, is almost surely a mistake."""

MAX_TEXT_CHARACTERS = 10_000_000
MAX_LINE_CHARACTERS = 64_000_000
MAX_LABELS = 20_000

"""Sizes far above real use. Beyond them the file, or the choice of column, is almost surely a mistake."""

MAX_TEXT_CHARACTERS = 10_000_000
MAX_LINE_SIZE = 500_000_000  # a whole JSON document may be one line
MAX_LABELS = 20_000

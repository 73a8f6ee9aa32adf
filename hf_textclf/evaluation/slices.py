"""--by: the slices of the rows that one column makes, such as channels, languages or months."""

import logging
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hf_textclf.data.labels import natural_order
from hf_textclf.data.messages import quoted
from hf_textclf.errors import UserError
from hf_textclf.text.values import MISSING

logger = logging.getLogger(__name__)

MOST_SLICES = 1000
_MOST_MONTHS = 60
_DATE = re.compile(r"\d{4} ?[-/.年년] ?\d\d? ?[-/.月월] ?\d|\d\d?[-/.] ?\d\d?[-/.] ?\d{4}|\d\d?/\d\d?/\d\d\b")


class Slices(NamedTuple):
    """Each slice's rows by its value, in natural order. The rows with an empty cell come last, under None."""

    rows: dict[str | None, np.ndarray]
    period: str | None  # day, month or year, if the cells are dates
    left_out: int  # the slices beyond the largest MOST_SLICES


def slices_of(cells: pa.ChunkedArray, column: str) -> Slices:
    encoded = pc.utf8_trim_whitespace(cells).combine_chunks().dictionary_encode()
    values, period = _as_periods(encoded.dictionary.to_pylist(), column)
    merged = pa.array(values, pa.string()).dictionary_encode()
    codes = merged.indices.to_numpy()[encoded.indices.to_numpy()]
    sizes = np.bincount(codes)
    order, ends = np.argsort(codes, kind="stable"), sizes.cumsum()
    largest = np.argsort(-sizes, kind="stable")[:MOST_SLICES]
    rows = {merged.dictionary[code].as_py(): order[ends[code] - sizes[code] : ends[code]] for code in largest}
    names = sorted(natural_order(rows), key=lambda name: not name)
    return Slices({name or None: rows[name] for name in names}, period, len(sizes) - len(largest))


def _as_periods(values: list[str], column: str) -> tuple[list[str], str | None]:
    """Dates as their months; as days if they fall in one month, and as years if in many. Other values are kept."""
    given = [value for value in values if value.lower() not in MISSING]
    if 2 * sum(bool(_DATE.match(value)) for value in given[:1000]) <= len(given[:1000]):
        return values, None
    from hf_textclf.data.times import parse_times  # imports pandas

    try:
        seconds = parse_times(pa.chunked_array([values]), f"Column {quoted(column)}", lambda _: "A row", "--by")
    except UserError as error:
        logger.warning("%s Until then, each value is a slice.", error)
        return values, None
    known = np.isfinite(seconds)
    moments = seconds[known].astype("int64").astype("datetime64[s]")
    months = len(np.unique(moments.astype("datetime64[M]")))
    period, unit = ("day", "D") if months == 1 else ("month", "M") if months <= _MOST_MONTHS else ("year", "Y")
    periods = np.full(len(values), "", object)
    periods[known] = np.datetime_as_string(moments, unit)  # type: ignore[call-overload]
    return periods.tolist(), period

"""Parses a column of times into numbers that sort as the times do."""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from hf_textclf.data.messages import quoted
from hf_textclf.errors import UserError
from hf_textclf.text.values import MISSING

_YEAR_LAST = r"^(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{2,4})\b"


def parse_times(
    cells: pa.ChunkedArray, column: str, place: Callable[[int], str], flag: str = "--time-column"
) -> np.ndarray:
    """Return numbers as they are, dates as seconds since 1970, and -inf for an empty cell.

    In messages, `column` names the column, `place` a row by its index, and `flag` what chose the column.
    """
    remedy = f"Write the dates as 2024-03-31, or change {flag}."
    codes, distinct = pd.factorize(cells.to_pandas().str.normalize("NFKC").str.strip())
    is_given = ~distinct.str.lower().isin(MISSING)
    if not is_given.any():
        raise UserError(f"{column} is empty. Fill it in, or change {flag}.")
    given = pd.Series(distinct[is_given])
    are_thousands = given[given.str.contains(",")].str.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?").all()
    numbers = pd.to_numeric(given.str.replace(",", "" if are_thousands else "."), errors="coerce")
    times = np.full(len(distinct), -np.inf)
    times[is_given] = numbers if numbers.notna().mean() > 0.5 else _parse_dates(given, column, remedy)
    for row in np.flatnonzero(np.isnan(times[codes]))[:1]:
        raise UserError(f"{place(row)} has the time {quoted(cells[row])}, which cannot be read. {remedy}")
    return times[codes]


def _parse_dates(dates: pd.Series, column: str, remedy: str) -> np.ndarray:
    """Parse dates, telling from the whole column whether the day or the month comes first."""
    dates = dates.str.replace(r"^(\d{4}) ?[年년] ?(\d+) ?[月월] ?(\d+) ?[日일]", r"\1-\2-\3 ", regex=True).str.strip()
    parts = dates.str.extract(_YEAR_LAST).dropna()
    first, second = parts[0].astype(int), parts[2].astype(int)
    if (parts[3].str.len() == 2).all() and parts[3].nunique() > max(3, first.nunique()) and first.min() > 12:
        example = quoted(dates[parts.index[0]])
        raise UserError(f"{column} has dates such as {example}, where either the day or the year is first. {remedy}")
    day_first, month_first = parts.index[first > 12], parts.index[second > 12]
    if len(day_first) and len(month_first):
        examples = f"{quoted(dates[day_first[0]])} and {quoted(dates[month_first[0]])}"
        raise UserError(f"{column} has dates with the day first and with the month first: {examples}. {remedy}")

    def read(is_day_first: bool) -> np.ndarray:
        is_year_last, seconds = dates.index.isin(parts.index), np.empty(len(dates))
        seconds[is_year_last] = _seconds(dates[is_year_last], is_day_first)
        seconds[~is_year_last] = _seconds(dates[~is_year_last], False)
        return seconds

    if len(day_first) or len(month_first) or (parts[1] == ".").all():  # dots are written only after the day
        return read(not len(month_first))
    if not np.array_equal(np.argsort(seconds := read(True), kind="stable"), np.argsort(read(False), kind="stable")):
        example = quoted(dates[(first != second).idxmax()])
        raise UserError(f"{column} has dates such as {example}, where either the day or the month is first. {remedy}")
    return seconds


def _seconds(dates: pd.Series, is_day_first: bool) -> np.ndarray:
    """Parse dates to seconds, with NaN for what is no date. Times without a zone count as UTC."""
    seconds = np.full(len(dates), np.nan)
    with warnings.catch_warnings(action="ignore"):
        usual = guess_datetime_format(dates.iloc[0], dayfirst=is_day_first) if len(dates) else None
        for form in filter(None, (usual, "ISO8601", "mixed")):  # the last is slow, so it gets only what is left
            left = np.isnan(seconds)
            parsed = pd.to_datetime(dates[left], format=form, dayfirst=is_day_first, utc=True, errors="coerce")
            seconds[left] = (parsed - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return seconds

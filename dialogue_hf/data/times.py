"""When an export's messages were sent, and their order."""

import re
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from email.utils import parsedate_to_datetime
from functools import partial
from itertools import pairwise
from typing import Any

import pandas as pd
from pandas.tseries.api import guess_datetime_format

_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?")
_CLOCK = re.compile(r"[0-9]{1,2}:[0-9]{2}(:[0-9]{2})?( ?[AaPp][Mm])?")
_MAIL_DATE = re.compile(
    r"(\w{3}, )?[0-9]{1,2} \w{3} [0-9]{4} [0-9]{2}:[0-9]{2}:[0-9]{2} (\+[0-9]{4}|-(?!0000)[0-9]{4}|GMT)"
)
_LAYOUTS = [
    f"{day}{clock}"
    for day in ("%d/%m/%y", "%m/%d/%y", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y")
    for clock in (" %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p", "")
]
# Maps cells to their times, with `None` for a blank. It returns `None` itself if it cannot read some cell.
Reading = Callable[[Sequence[str]], list[Any] | None]


def read_time(text: str, layout: str | None = None) -> datetime | Decimal | None:
    """Read a time in this layout or, without one, as ISO 8601, a mail's date or a number. Else return `None`."""
    try:
        if layout:
            return datetime.strptime(text, layout)
        if _NUMBER.fullmatch(text):
            return Decimal(text)
        if _MAIL_DATE.fullmatch(text):
            return parsedate_to_datetime(text)
        return datetime.fromisoformat(f"{text[:-3].rstrip()}Z" if text.endswith("UTC") else text)
    except (ValueError, re.error):  # the second is strptime's answer to a directive given twice
        return None


def _in_layout(cells: Sequence[str], layout: str) -> list[Any] | None:
    with suppress(ValueError):
        times = pd.to_datetime(pd.Series(cells), format=layout, utc=True)
        return [None if time is pd.NaT else time for time in times.dt.to_pydatetime()]
    return None


def read_each(cells: Sequence[str], layout: str | None = None) -> list[Any]:
    return [read_time(cell, layout) for cell in cells]


def _plainly(cells: Sequence[str]) -> list[Any] | None:
    times = read_each(cells)
    return times if all(time is not None for time, cell in zip(times, cells, strict=True) if cell) else None


def _on_one_day(read: Reading, cells: Sequence[str]) -> list[Any] | None:
    return read([cell and f"01/01/1900 {cell}" for cell in cells])


def readings(first: str) -> list[Reading]:
    """Return each way in which a column that opens so might be read. Day and month may change places."""
    if read_time(first) is not None:
        return [_plainly]
    if _CLOCK.fullmatch(first):
        return [partial(_on_one_day, read) for read in readings(f"01/01/1900 {first}")]
    with warnings.catch_warnings(action="ignore"):  # pandas warns where the day must come first
        guessed = [guess_datetime_format(first, dayfirst=day_first) for day_first in (True, False)]
    layouts = [each for each in dict.fromkeys([*guessed, *_LAYOUTS]) if each and read_time(first, each)]
    # Nobody writes the year, the day and then the month.
    return [partial(_in_layout, layout=layout) for layout in layouts if not re.match("%Y.?%d", layout)]


def rises(times: Sequence[Any]) -> set[bool] | None:
    """Return whether the steps between times go up, or `None` where some are blank or they are of different kinds."""
    try:
        return None if None in times else {a < b for a, b in pairwise(times) if a != b}
    except TypeError:
        return None


def in_order(times: Sequence[Any], steps: set[bool] | None, backwards: bool) -> list[int] | None:
    """Return the order of times. Equal ones keep the file's order, or its reverse if the file runs `backwards`."""
    positions = range(len(times))
    turned = backwards and steps != {True}
    return None if steps is None else sorted(positions[::-1] if turned else positions, key=times.__getitem__)


def as_date(time: Any) -> str | None:
    """Return the day of a time. A number is a Unix time in seconds or milliseconds, or a spreadsheet's day number."""
    if isinstance(time, Decimal):
        if 30_000 < time < 80_000:
            time = datetime(1899, 12, 30) + timedelta(days=float(time))
        elif 5e8 < time < 5e9 or 5e11 < time < 5e12:
            time = datetime.fromtimestamp(float(time / 1000 if time > 5e9 else time), UTC)
    return time.date().isoformat() if isinstance(time, datetime) and time.year > 1900 else None

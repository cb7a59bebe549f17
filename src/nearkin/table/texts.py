"""Read the text in a frame that spells a quantity, in the forms that need no option to settle them."""

import datetime as dt
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from nearkin.spellings import DAY_FORMS, DAY_ORDERS, MONTHS, PLANNED_YEARS, TIME

_PERCENT_OR_DOLLARS = re.compile(r"([-+]?[0-9.]+) ?%|(-?)\$ ?((?:[0-9]+|[0-9]{1,3}(?:,[0-9]{3})+)(?:\.[0-9]+)?)")
_CLOCK = re.compile(f"(?P<minus>-)?{TIME}")
_MOMENT = re.compile(f"(?P<day>.*?)(?:(?:T|,? |:){TIME})?")
_NUMBERED_DAY = re.compile(r"\s*(\d\d?)[-/](\d\d?)[-/](\d\d+)")
_SHORT_YEAR = re.compile(r"(?i)\s*\d\d?(?:[-/.]\d\d?[-/.]|\W*[A-Z]{3,}\W*)\d\d(?!\d)")
_MONTHS = {name: number for number, month in enumerate(MONTHS, 1) for name in (month, month[:3])} | {"SEPT": 9}
_DAY = dt.timedelta(days=1)


def parse(text: str, order: str = "") -> float | dt.datetime | dt.time | dt.timedelta:
    """Return what a text spells, or raise a ValueError. Dates such as 01/02/2024 need an order, "dmy" or "mdy".

    A two-digit year is not in the future.
    """
    text = text.strip().upper()
    if marked := _PERCENT_OR_DOLLARS.fullmatch(text):
        return float("".join(marked.groups("")).replace(",", ""))
    if text[4:5] == text[7:8] == "-" and not text.endswith(("AM", "PM")):
        return dt.datetime.fromisoformat(text)
    if clock := _CLOCK.fullmatch(text):
        span = -_since_midnight(clock) if clock["minus"] else _since_midnight(clock)
        return span if span.days else (dt.datetime.min + span).time()
    if (moment := _MOMENT.fullmatch(text)) and (day := _day(moment["day"], order)):
        if not moment["hour"]:
            return day
        if (time := _since_midnight(moment)) < _DAY:
            return day + time
    if "_" in text:  # which Python allows between digits
        raise ValueError(f"{text!r} is no number")
    return float(text)


def day_order(labels: Iterable[Any]) -> str:
    """Return the order that a date such as 31/01/2024 shows, or "" if there is none."""
    for label in labels:
        if isinstance(label, str) and (day := _NUMBERED_DAY.match(label)):
            first, second = int(day[1]), int(day[2])
            if (first > 12) != (second > 12):
                return "dmy" if first > 12 else "mdy"
    return ""


def has_unclear_years(texts: Sequence[str]) -> bool:
    """Tell whether two-digit years in some readable texts may be in another century, or in another place."""
    order, today = day_order(texts), dt.date.today()
    dates = (parse(text, order) for text in texts if _SHORT_YEAR.match(text))
    years = [date.year for date in dates if isinstance(date, dt.datetime)]
    if any(year + 100 <= today.year + PLANNED_YEARS for year in years) and not any(1970 <= y < 2000 for y in years):
        return True
    return bool(years) and all(_may_start_with_year(text, today) for text in texts)


def _may_start_with_year(text: str, today: dt.date) -> bool:
    day = _NUMBERED_DAY.match(text)
    return bool(
        day and len(day[1] + day[2]) == 4 and int(day[1]) <= today.year % 100 and day[2] <= "12" and day[3] <= "31"
    )


def _since_midnight(clock: re.Match[str]) -> dt.timedelta:
    hour = int(clock["hour"])
    if clock["half"] and hour > 12:
        raise ValueError(f"{clock[0]!r} is no time")
    hour = hour % 12 + 12 * (clock["half"] == "PM") if clock["half"] else hour
    return dt.timedelta(hours=hour, minutes=int(clock["minute"]), seconds=float(clock["second"] or 0))


@lru_cache(1 << 14)
def _day(text: str, order: str) -> dt.datetime | None:
    text = re.sub(r"(?<=\d)(ST|ND|RD|TH)\b", "", text)
    for shape, form in (DAY_FORMS | DAY_ORDERS.get(order, {})).items():
        if re.fullmatch(shape, text):
            parts = dict(zip(form.split(), re.findall(r"\d+|[A-Z]+", text), strict=True))
            month = int(parts["%m"]) if "%m" in parts else _MONTHS.get(parts["%B"], 0)
            date = dt.datetime(int(parts.get("%Y") or "20" + parts["%y"]), month, int(parts.get("%d", 1)))
            return date.replace(year=date.year - 100) if "%y" in parts and date > dt.datetime.now() else date
    return None

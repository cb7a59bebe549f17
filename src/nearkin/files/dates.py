"""Read dates and times as people write them."""

import datetime as dt
import re
from collections.abc import Iterator, Sequence

import polars as pl

from nearkin.files.grid import Grid
from nearkin.files.stacks import stacked, unstacked
from nearkin.messages import NearkinError, Option
from nearkin.spellings import DAY_FORMS, DAY_ORDERS, MONTHS, PLANNED_YEARS, TIME

_HOURS_EAST = {"Z": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_HOURS_EAST |= {"EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
# Polars knows offsets of whole hours only. These, in minutes, become a place that has them.
_PLACES = {-570: "Pacific/Marquesas", 210: "Asia/Tehran", 270: "Asia/Kabul", 330: "Asia/Kolkata"}
_PLACES |= {345: "Asia/Kathmandu", 390: "Asia/Yangon", 570: "Australia/Darwin"}

_ZONE = rf"(?<zone>{'|'.join(_HOURS_EAST)})?(?:(?<sign>[-+])(?<east>[0-9][0-9]?):?(?<minutes>[0-9]{{2}})?)?"
_PARTS = rf"^(?<day>.*?)(?:(?:T|,? |:){TIME} ?{_ZONE})?$"

_MONTH = "|".join(month[:3] for month in MONTHS)
_UPPER = pl.first().str.to_uppercase()
_DAY, _MINUTE = 86_400 * 10**6, 60 * 10**6  # microseconds

LIKE_A_DATE = _UPPER.str.contains(rf"^(?:\d{{4}}[-/.]\d|\d\d?(?:[-/.] ?\d\d?[-/.]|.*(?:{_MONTH}))|(?:{_MONTH}).*\d)")
LIKE_A_TIME = pl.first().str.contains("^-?[0-9]+:[0-9]{2}")


def read_dates(columns: Sequence[pl.Series]) -> Iterator[dict[str, pl.Series]]:
    """Yield each column's dates in each order of day, month and year, with null where a text is none."""
    parts = stacked(columns).select(_UPPER.str.extract_groups(_PARTS).struct.unnest())
    text = pl.first().str.replace(r"(\d)(?:ST|ND|RD|TH)\b", "$1").str.replace(r"SEPT\b", "SEP")
    days = parts.lazy().select(pl.col("day").unique()).with_columns(text=text)
    days = days.with_columns(spaced=pl.col("text").str.extract_all(r"\d+|[A-Z]+").list.join(" "))
    days = days.select("day", **{order: _day(DAY_FORMS | shapes) for order, shapes in DAY_ORDERS.items()})
    offset = (pl.col("sign") + "1").cast(int) * (
        60 * pl.col("east").cast(int) + pl.col("minutes").cast(int).fill_null(0)
    )
    east = pl.coalesce(offset, 60 * pl.col("zone").replace_strict(_HOURS_EAST, default=None))
    time = pl.when(pl.col("hour").is_null()).then(0).when(_clock() < _DAY).then(_clock() - east.fill_null(0) * _MINUTE)
    moments = (pl.col(*DAY_ORDERS).cast(int) * _DAY + time).cast(pl.Datetime("us"))
    found = parts.lazy().join(days, "day", "left", maintain_order="left").select(moments, "hour", east=east)
    for read in unstacked(found.collect(), columns):
        west, east_most = read["east"].min(), read["east"].max()
        zone = None if west is None else zone_of(west if west == east_most else 0)  # type: ignore[arg-type]
        dtype = pl.Datetime("us", zone) if read["hour"].count() else pl.Date
        yield {order: read[order].cast(dtype) for order in DAY_ORDERS}


def read_times(columns: Sequence[pl.Series]) -> Iterator[dict[str, pl.Series]]:
    """Yield each column's times of day, or its durations if some are a day or more."""
    parts = stacked(columns).select(_UPPER.str.extract_groups(f"^(?<minus>-)?{TIME}$").struct.unnest())
    for read in unstacked(
        parts.select(time=pl.when(pl.col("minus").is_null()).then(_clock()).otherwise(-_clock())), columns
    ):
        times = read["time"]
        yield {"": times.cast(pl.Duration("us")) if (times // _DAY != 0).any() else (times * 1000).cast(pl.Time)}


def zone_of(minutes_east: int) -> str:
    """Return the name of a zone with this offset, or else UTC."""
    hours, rest = divmod(minutes_east, 60)
    return _PLACES.get(minutes_east, "UTC") if rest or not hours or not -12 <= hours <= 14 else f"Etc/GMT{-hours:+}"


def in_their_century(dates: pl.Series, cells: pl.Series, grid: Grid, latest_year: int | None) -> pl.Series:
    """Move dates with two-digit years, which come from 1970 to 2069, into the hundred years that end today.

    A date in the next years may as well be a deadline, unless its column is one of births or reaches far back.
    """
    today = dt.date.today()
    if not latest_year and not (dates.cast(pl.Date) > today).any():
        return dates
    short, days = ~cells.cast(pl.String).str.contains(r"^[^:]*\d{4}"), dates.dt.date()
    centuries = (latest_year - days.dt.year()) // 100 if latest_year else -(days > today).cast(int)
    soon = short & (days > today) & (days.dt.year() <= today.year + PLANNED_YEARS)
    is_past = re.search("(?i)birth|born|geb(urt|oren)|(?<![a-z])dob|brth", cells.name) or (days.dt.year() < 2000).any()
    if not latest_year and soon.any() and not is_past:
        year = days[row := soon.arg_max() or 0].year
        raise NearkinError(
            f"Column {cells.name!r} of {grid.name} is ambiguous: {grid.cite(cells, row)} is in {year - 100} with ",
            Option("latest_year", today.year - (year == today.year)),
            f", and in {year} with ",
            Option("latest_year", days.dt.year().max()),
            ". Say which.",
        )
    return dates.dt.offset_by((100 * centuries * short).cast(pl.String) + "y")


def _day(shapes: dict[str, str]) -> pl.Expr:
    def read(form: str) -> pl.Expr:
        first = "%d" not in form
        return ("1 " * first + pl.col("spaced")).str.to_date("%d " * first + form, strict=False)

    return pl.coalesce(
        pl.when(pl.col("text").str.contains(f"^{shape}$")).then(read(form)) for shape, form in shapes.items()
    )


def _clock() -> pl.Expr:
    """The microseconds since midnight."""
    hour, half = pl.col("hour").cast(int), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (half == "PM").cast(int))
    seconds = (pl.col("second").cast(float).fill_null(0) * 10**6).round().cast(int)
    return (60 * hour + pl.col("minute").cast(int)) * _MINUTE + seconds

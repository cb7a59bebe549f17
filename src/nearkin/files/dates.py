"""Read dates and times as people write them."""

import datetime as dt

import polars as pl

_TIME = r"(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?<second>:[0-9]{2}(?:\.[0-9]+)?)? ?(?<half>[AP]M)?"
_PARTS = rf"^(?<day>.*?)(?:(?:T|,? ){_TIME} ?(?:Z|UTC|GMT|(?<east>[-+][0-9]{{2}}):?(?<minutes>[0-9]{{2}})?)?)?$"

# Each shape of a day, with the format of its words and numbers. Points only stand between a day and then its month.
_PLAIN_DAYS = {
    r"\d{4}[-/.]\d\d?[-/.]\d\d?": "%Y %m %d",
    r"\d\d?\. ?\d\d?\. ?\d{4}": "%d %m %Y",
    r"\d\d\.\d\d\.\d\d": "%d %m %y",
    r"\d\d?\W*[A-Z]{3,}\W*\d{4}": "%d %B %Y",
    r"\d\d?\W*[A-Z]{3,}\W*\d\d": "%d %B %y",
    r"[A-Z]{3,}\W+\d\d?\W+\d{4}": "%B %d %Y",
    r"[A-Z]{3,}\W+\d{4}": "%B %Y",
    r"(19|20)\d\d[-/]\d\d": "%Y %m",
}
_DAYS = {
    order: _PLAIN_DAYS | {r"\d\d?[-/]\d\d?[-/]\d{4}": f"{start} %Y", r"\d\d?[-/]\d\d?[-/]\d\d": f"{start} %y"}
    for order, start in {"dmy": "%d %m", "mdy": "%m %d"}.items()
}
_MONTH = "JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC"
_DURATION = r"^(?<minus>-)?(?<hours>[0-9]{1,6}):(?<minutes>[0-5][0-9])(?::(?<seconds>[0-5][0-9](?:\.[0-9]+)?))?$"
_START = rf"^(?:[0-9]{{4}}|-?[0-9]+:|[0-9]{{1,2}}(?:[-/.] ?[0-9]{{1,2}}[-/.]|.*(?:{_MONTH}))|(?:{_MONTH}).*[0-9])"


def look_like_dates(texts: pl.Series) -> pl.Series:
    """Find the texts that start as a date or a time does, which is much quicker than to read them."""
    return texts.str.to_uppercase().str.contains(_START)


def read_dates(texts: pl.Series) -> dict[str, pl.Series]:
    """Return the dates with the day first and with the month first, null where a text is none. Zones become UTC."""
    parts = texts.str.to_uppercase().str.extract_groups(_PARTS).struct.unnest()
    distinct = parts["day"].unique()
    days = {
        order: parts["day"].replace_strict(distinct, _days(distinct, shapes), return_dtype=pl.Date)
        for order, shapes in _DAYS.items()
    }
    if parts["hour"].is_null().all():
        return days
    east = parts["east"].cast(int) * 60 + (parts["east"].str.head(1) + parts["minutes"]).cast(int).fill_null(0)
    since_midnight = (_times(parts).cast(int) // 1000 - east.fill_null(0) * 60_000_000).cast(pl.Duration("us"))
    return {order: day.cast(pl.Datetime("us")) + since_midnight for order, day in days.items()}


def read_times(texts: pl.Series) -> dict[str, pl.Series]:
    """Return the times of day, or the durations if some are 24 hours or more, with null where a text is none."""
    parts = texts.str.to_uppercase().str.extract_groups(f"^{_TIME}$").struct.unnest()
    times = _times(parts).zip_with(parts["hour"].is_not_null(), pl.Series([None], dtype=pl.Time))
    minus, hours, minutes, seconds = texts.str.extract_groups(_DURATION).struct.unnest()
    if hours.count() <= times.count():
        return {"": times}
    micro = (hours.cast(int) * 60 + minutes.cast(int)) * 60_000_000 + (seconds.cast(float) * 1e6).round().fill_null(
        0
    ).cast(int)
    return {"": (micro * (1 - 2 * minus.is_not_null().cast(int))).cast(pl.Duration("us"))}


def in_hours(duration: dt.timedelta) -> str:
    """Write a duration as a spreadsheet shows it, such as 30:00:00."""
    hours, rest = divmod(abs(duration), dt.timedelta(hours=1))
    return f"{'-' * (duration.days < 0)}{hours:02}{str(rest)[1:]}"


def _days(texts: pl.Series, shapes: dict[str, str]) -> pl.Series:
    text = pl.first().str.replace(r"(\d)(?:ST|ND|RD|TH)\b", "$1").str.replace(r"SEPT\b", "SEP")
    spaced = text.str.extract_all(r"\d+|[A-Z]+").list.join(" ")
    days = (
        ("1 " + spaced).str.to_date(f"%d {form}", strict=False)
        if "%d" not in form
        else spaced.str.to_date(form, strict=False)
        for form in shapes.values()
    )
    choices = (pl.when(text.str.contains(f"^{shape}$")).then(day) for shape, day in zip(shapes, days, strict=True))
    return texts.to_frame().lazy().select(pl.coalesce(choices)).collect().to_series()


def _times(parts: pl.DataFrame) -> pl.Series:
    """Return each time of day, which is midnight where there is none and null where it is impossible."""
    hour, half = pl.col("hour").cast(int), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (half == "PM")).otherwise(99)
    spelled = (hour.cast(str) + ":" + pl.col("minute") + pl.col("second").fill_null(":00")).fill_null("00:00:00")
    return parts.select(spelled.str.to_time("%H:%M:%S%.f", strict=False)).to_series()

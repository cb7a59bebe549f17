"""Times are read as UTC. Give them back the zone that they were written with."""

import re

import polars as pl

_ZONE = r"(?i)\d:\d\d(?:\.\d+)? ?(?:[AP]M)? ?((?:Z|UTC|GMT|[-+]\d).*?)\s*$"
_WHOLE_HOURS = re.compile(r"(?i)(?:Z|UTC|GMT)?([-+](?:0?\d|1[0-2]))?(?::?00)?")


def zones_of(cells: pl.Series) -> pl.Series:
    """Return the zone after each time, such as +02:00, or null."""
    return cells.str.extract(_ZONE)


def with_zone(times: pl.Series, cells: pl.Series) -> pl.Series:
    """Return times in the zone of their cells, or the cells if no type has it: Polars takes one, in whole hours."""
    zones = zones_of(cells).filter(times.is_not_null()).unique()
    if not zones.count():
        return times
    if len(zones) > 1 or not (zone := _WHOLE_HOURS.fullmatch(zones[0])):
        return cells
    east = int(zone[1] or 0)
    return times.dt.convert_time_zone(f"Etc/GMT{-east:+}" if east else "UTC")  # these names count westward

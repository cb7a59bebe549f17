"""The kinds of column that take more than a word to declare."""

import datetime as dt
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias


@dataclass(frozen=True)
class Cyclic:
    """Values that go round, such as hours, months or compass bearings. They are compared the shorter way round.

    Args:
        period: The length of one round. For times of day a number is in hours, and for dates in days.

    Examples:
        >>> nk.Gower(kinds={"hour": nk.Cyclic(24)}).fit({"hour": [23, 1]}).pairwise({"hour": [23]}, {"hour": [5]})
        array([[0.5]])
    """

    word: ClassVar[str] = "cyclic"

    period: float | dt.timedelta


@dataclass(frozen=True)
class Location:
    """Two columns of degrees that give a place on the Earth. Places are compared by their great-circle distance.

    Examples:
        >>> cities = {"lat": [48.86, 51.51], "lon": [2.35, -0.13]}
        >>> nk.Minkowski(kinds={"place": nk.Location("lat", "lon")}).fit(cities).condensed(cities).round()  # in km
        array([343.])
    """

    word: ClassVar[str] = "location"

    latitude: Hashable
    longitude: Hashable

    @property
    def columns(self) -> tuple[Hashable, Hashable]:
        """The names of the two columns."""
        return self.latitude, self.longitude


@dataclass(frozen=True)
class Interval:
    """Two columns that give the ends of a range. Ranges are compared as by Ichino and Yaguchi (1994).

    Args:
        low: The column of the lower ends.
        high: The column of the upper ends.
        gamma: From 0 to 0.5, at which the difference is the mean of the gaps between the ends. By default, the
            `gamma` of `IchinoYaguchi`, or 0.5.

    Examples:
        >>> pulses = {"low": [1, 3], "high": [4, 8]}
        >>> nk.Minkowski(kinds={"pulse": nk.Interval("low", "high")}).fit(pulses).condensed(pulses)
        array([3.])
    """

    word: ClassVar[str] = "interval"

    low: Hashable
    high: Hashable
    gamma: float | None = None

    @property
    def columns(self) -> tuple[Hashable, Hashable]:
        """The names of the two columns."""
        return self.low, self.high


Pair: TypeAlias = Location | Interval
Kind: TypeAlias = str | Sequence[Any] | Cyclic | Pair
Kinds: TypeAlias = Mapping[Any, Kind] | Sequence[Kind] | None


class Inferred(str):
    """A kind that nobody declared. It stays so when it is handed on to a later fit, such as that of a fold."""

    __slots__ = ()


class Group(Inferred):
    """The kind "ignore" of the column that tells which rows belong together."""

    __slots__ = ()


def plain_kind(kind: Kind) -> str | Sequence[Any]:
    """Return the kind that a column has when its cells are taken one by one, as they are for filling or profiles."""
    if isinstance(kind, Cyclic | Pair):
        return "quantitative"
    if not isinstance(kind, str):
        return kind
    plain = {"set": Inferred("nominal"), "text": Inferred("nominal"), "cyclic": "quantitative", "interval": "ordinal"}
    return plain.get(kind, kind)

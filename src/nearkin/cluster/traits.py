"""How a cluster differs from the other rows in one column, as a number and in words."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nearkin.arrays import Floats, Ints
from nearkin.table import Field, Name
from nearkin.table.columns import DAY, from_quantity

_Contrast = tuple[float, str, str, str]  # a trait without its column
_DIRECTIONS = {"number": ("lower", "higher"), "duration": ("shorter", "longer")}


class Trait(NamedTuple):
    """How a cluster differs from the other rows in one column.

    Attributes:
        effect: From -1 to 1. For a label or for missing values, the cluster's share of it less that of the other rows.
            For ordered values, the chance that a row of the cluster is above another row, less the chance that it is
            below.
        trait: A few words, such as "higher age".
        inside: The cluster's share or typical value, as text.
        outside: That of the other rows.
    """

    column: Name
    effect: float
    trait: str
    inside: str
    outside: str

    def __str__(self) -> str:
        return f"{self.trait} ({self.inside} against {self.outside})"


def column_traits(field: Field, values: Floats, members: list[Ints]) -> Iterator[Trait | None]:
    """Yield each cluster's strongest trait in a column, or None if there is nothing to compare it with."""
    name = field.name if isinstance(field.name, str) else f"column {field.name}"
    missing = np.isnan(values)
    column, all_missing = (_Quantities if field.is_quantity else _Labels)(field, name, values), int(missing.sum())
    for rows in members:
        present, others, found = rows[~missing[rows]], len(values) - len(rows), []
        if 0 < len(present) < len(values) - all_missing:
            found.append(Trait(field.name, *column.contrast(present)))
        if all_missing and others:
            own_missing = len(rows) - len(present)
            here, there = own_missing / len(rows), (all_missing - own_missing) / others
            trait = f"{name} is {'more' if here > there else 'less'} often missing"
            found.append(Trait(field.name, here - there, trait, percent(here), percent(there)))
        yield max(found, key=lambda trait: abs(trait.effect), default=None)


class _Labels:
    """A column of categories or levels, which is compared by the share of each."""

    def __init__(self, field: Field, name: str, codes: Floats) -> None:
        self._field, self._name, self._codes = field, name, codes
        self._counts = np.bincount(codes[~np.isnan(codes)].astype(np.int64))

    def contrast(self, rows: Ints) -> _Contrast:
        inside = np.bincount(self._codes[rows].astype(np.int64), minlength=len(self._counts))
        used, outside = np.flatnonzero(self._counts), self._counts - inside
        compare = self._by_label if self._field.is_category else self._by_level
        return compare(used, inside[used] / inside.sum(), outside[used] / outside.sum())

    def _by_label(self, codes: Ints, inside: Floats, outside: Floats) -> _Contrast:
        excess = inside - outside
        # What a cluster has says more than what it lacks, unless the lack is much clearer.
        at = excess.argmax() if 1.5 * excess.max() >= -excess.min() else excess.argmin()
        how = "" if inside[at] > 0.5 and excess[at] >= 0 else "more often " if excess[at] > 0 else "less often "
        how = how if inside[at] else "never "
        trait = f"{self._name} is {how}{self._field.labels[codes[at]]}"
        return float(excess[at]), trait, percent(inside[at]), percent(outside[at])

    def _by_level(self, codes: Ints, inside: Floats, outside: Floats) -> _Contrast:
        effect, levels = float(inside @ (2 * np.cumsum(outside) - outside - 1)), self._field.labels  # Cliff's delta
        trait = f"{_direction(self._field, effect)} {self._name}"
        median, other = (codes[np.searchsorted(np.cumsum(shares), 0.5 - 1e-9)] for shares in (inside, outside))
        if (median - other) * effect > 0:
            return effect, trait, f"median {levels[median]}", str(levels[other])
        excess = np.cumsum(inside - outside)  # the medians hide the difference, so show where it is widest
        at = int(excess.argmin() if effect > 0 else excess.argmax())
        here, there = percent(inside[: at + 1].sum()), percent(outside[: at + 1].sum())
        return effect, trait, f"{here} up to {levels[codes[at]]}", there


class _Quantities:
    """A column of quantities. It is sorted once, so that a cluster takes time only for its own rows."""

    def __init__(self, field: Field, name: str, values: Floats) -> None:
        self._field, self._name = field, name
        order, self._places = np.argsort(values), np.empty(len(values), np.int64)
        self._places[order] = np.arange(len(values))
        self._sorted = values[order[: np.count_nonzero(~np.isnan(values))]]
        counts = np.unique(self._sorted, return_counts=True)[1]
        self._leads = np.repeat(2 * np.cumsum(counts) - counts - len(self._sorted), counts)  # rows below less above
        self._total = self._sorted.sum()

    def contrast(self, rows: Ints) -> _Contrast:
        places, others = np.sort(self._places[rows]), len(self._sorted) - len(rows)
        effect = float(self._leads[places].sum() / len(rows) / others)  # Cliff's delta: pairs within the cluster cancel
        inside, middle = self._sorted[places], np.array([(others - 1) // 2, others // 2])
        middle += np.searchsorted(places - np.arange(len(places)), middle, "right")  # from among the others to all
        kind, here, there = "median", np.median(inside), self._sorted[middle].mean()
        if (here - there) * effect <= 0:
            kind, here, there = "mean", inside.mean(), (self._total - inside.sum()) / others
        shown, other_shown = _written(self._field, float(here), float(there))
        return effect, f"{_direction(self._field, effect)} {self._name}", f"{kind} {shown}", other_shown


def _direction(field: Field, effect: float) -> str:
    return _DIRECTIONS.get(field.unit, ("earlier", "later"))[effect > 0]


def _written(field: Field, *pair: float) -> list[str]:
    """Write two values of a column, with enough digits to tell them apart."""
    if field.unit != "number":
        step = DAY if field.unit == "date" and abs(pair[0] - pair[1]) >= 2 * DAY else 1
        return [
            str(from_quantity(value // step * step, field.unit)).removesuffix(" 00:00:00" * (step > 1))
            for value in pair
        ]
    for digits in range(3, 18):
        texts = [f"{value:.{max(digits, min(len(f'{abs(value):.0f}'), 15))}g}" for value in pair]
        if texts[0] != texts[1] or pair[0] == pair[1]:
            break
    return texts


def percent(share: float) -> str:
    """Round a share, but never to all or none unless it is."""
    text = f"{share:.0%}"
    return "<1%" if text == "0%" and share > 0 else ">99%" if text == "100%" and share < 1 - 1e-12 else text

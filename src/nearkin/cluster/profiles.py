"""Say in plain terms what sets each cluster apart from the other rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nearkin.checks import check_count
from nearkin.cluster.inputs import read_labels
from nearkin.engine.plan import Floats, Ints
from nearkin.table import Field, Kinds, Name, Schema, TableLike, as_table, tidy_table
from nearkin.table.columns import DAY, from_quantity

_NOTABLE = 0.1  # the least effect that is put into words
_DIRECTIONS = {"number": ("lower", "higher"), "duration": ("shorter", "longer")}


class Trait(NamedTuple):
    """How a cluster differs from the other rows in one column.

    Attributes:
        effect: From -1 to 1. For a label or for gaps, the cluster's share of it less that of the other rows. For
            ordered values, the chance that a row of the cluster is above another row, less the chance that it is below.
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


@dataclass(frozen=True, repr=False)
class Profiles:
    """What sets each cluster apart. Print it for the plain words.

    Attributes:
        sizes: The number of rows in each cluster.
        traits: For each cluster, a trait for each column, the strongest first.
        descriptions: For each cluster, its strongest traits in words.
        table: All traits, a row each, with their cluster and its size.
    """

    sizes: dict[Any, int]
    traits: dict[Any, list[Trait]]
    descriptions: dict[Any, str]
    table: TableLike

    def __repr__(self) -> str:
        rows = sum(self.sizes.values())
        return "\n".join(
            f"Cluster {cluster} ({size:,} row{'s' * (size > 1)}, {_percent(size / rows)}): {self.descriptions[cluster]}"
            for cluster, size in self.sizes.items()
        )


def cluster_profiles(X: TableLike, labels: Any, *, kinds: Kinds = None, top: int = 3) -> Profiles:
    """Compare each cluster with all other rows, column by column.

    Args:
        X: The table. It may have columns that the clusters were not made from.
        labels: Each row's cluster, as numbers or names.
        kinds: The kind, or the list of levels, of some columns. The others' are inferred.
        top: The most traits in a description.
    """
    check_count("top", top)
    table = as_table(X)
    schema = Schema.fit(table, kinds)
    names, codes = read_labels(labels, len(table))
    sizes = dict(zip(names.tolist(), np.bincount(codes).tolist(), strict=True))
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(list(sizes.values()))[:-1])
    columns = zip(schema.used, schema.values(table, schema.used), strict=True)
    by_column = [list(_traits(field, values, members)) for field, values in columns]
    traits = {
        cluster: sorted(filter(None, own), key=lambda trait: -abs(trait.effect))
        for cluster, own in zip(sizes, zip(*by_column, strict=True), strict=True)
    }
    descriptions = {
        cluster: "; ".join(str(trait) for trait in own[:top] if abs(trait.effect) >= _NOTABLE) or "nothing stands out"
        for cluster, own in traits.items()
    }
    lines = [(cluster, sizes[cluster], *trait) for cluster, own in traits.items() for trait in own]
    header = "cluster", "size", *Trait._fields
    return Profiles(sizes, traits, descriptions, tidy_table(header, lines, table.frame_library))


def _traits(field: Field, values: Floats, members: list[Ints]) -> Iterator[Trait | None]:
    """Yield each cluster's strongest trait in a column, or None if there is nothing to compare it with."""
    distinct, codes = np.unique(np.append(values, np.nan), return_inverse=True)  # the gaps get the last code
    overall = np.bincount(codes[:-1], minlength=len(distinct))
    name = field.name if isinstance(field.name, str) else f"column {field.name}"
    for rows in members:
        inside = np.bincount(codes[rows], minlength=len(distinct))
        outside, found = overall - inside, []
        if inside[:-1].any() and outside[:-1].any():
            compare = _label_trait if field.is_category else _order_trait
            shares = inside[:-1] / inside[:-1].sum(), outside[:-1] / outside[:-1].sum()
            found.append(Trait(field.name, *compare(field, name, distinct[:-1], *shares)))
        if overall[-1] and outside.any():
            here, there = float(inside[-1] / inside.sum()), float(outside[-1] / outside.sum())
            trait = f"{name} is {'more' if here > there else 'less'} often missing"
            found.append(Trait(field.name, here - there, trait, _percent(here), _percent(there)))
        yield max(found, key=lambda trait: abs(trait.effect), default=None)


def _label_trait(
    field: Field, name: str, codes: Floats, inside: Floats, outside: Floats
) -> tuple[float, str, str, str]:
    excess = inside - outside
    # What a cluster has says more than what it lacks, unless the lack is much clearer.
    at = excess.argmax() if 1.5 * excess.max() >= -excess.min() else excess.argmin()
    how = "" if inside[at] > 0.5 and excess[at] >= 0 else "more often " if excess[at] > 0 else "less often "
    trait = f"{name} is {how}{field.labels[int(codes[at])]}"
    return float(excess[at]), trait, _percent(inside[at]), _percent(outside[at])


def _order_trait(
    field: Field, name: str, values: Floats, inside: Floats, outside: Floats
) -> tuple[float, str, str, str]:
    effect = float((inside * (2 * np.cumsum(outside) - outside - 1)).sum())  # Cliff's delta
    trait = f"{_DIRECTIONS.get(field.unit, ('earlier', 'later'))[effect > 0]} {name}"
    low, high = (np.searchsorted(np.cumsum(inside), 0.5 + side) for side in (-1e-9, 1e-9))
    other_low, other_high = (np.searchsorted(np.cumsum(outside), 0.5 + side) for side in (-1e-9, 1e-9))
    if not field.is_quantity:
        if (low - other_low) * effect > 0:
            return effect, trait, f"median {field.labels[int(values[low])]}", str(field.labels[int(values[other_low])])
        excess = np.cumsum(inside - outside)  # the medians hide the difference, so show where it is widest
        at = int(excess.argmin() if effect > 0 else excess.argmax())
        share, other = inside[: at + 1].sum(), outside[: at + 1].sum()
        return effect, trait, f"{_percent(share)} up to {field.labels[int(values[at])]}", _percent(other)
    kind, here, there = "median", (values[low] + values[high]) / 2, (values[other_low] + values[other_high]) / 2
    if (here - there) * effect <= 0:
        kind, here, there = "mean", (values * inside).sum(), (values * outside).sum()
    shown, other_shown = _quantities(field, float(here), float(there))
    return effect, trait, f"{kind} {shown}", other_shown


def _quantities(field: Field, *pair: float) -> list[str]:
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


def _percent(share: float) -> str:
    """Round a share, but never to all or none unless it is."""
    text = f"{share:.0%}"
    return "<1%" if text == "0%" and share > 0 else ">99%" if text == "100%" and share < 1 - 1e-12 else text

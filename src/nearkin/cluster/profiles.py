"""Say in plain terms what sets each cluster apart from the other rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.checks import check_count
from nearkin.cluster.inputs import read_labels
from nearkin.cluster.traits import Trait, column_traits, percent
from nearkin.table import Kinds, Schema, TableLike, as_table, tidy_table

_NOTABLE = 0.1  # the least effect that is put into words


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
            f"Cluster {cluster} ({size:,} row{'s' * (size > 1)}, {percent(size / rows)}): {self.descriptions[cluster]}"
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
    by_column = [list(column_traits(field, values, members)) for field, values in columns]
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

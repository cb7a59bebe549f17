"""Say in plain terms what sets each cluster apart from the other rows."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from nearkin.checks import check_count
from nearkin.cluster.inputs import read_labels
from nearkin.cluster.traits import Trait, column_traits, percent
from nearkin.messages import counted
from nearkin.report import Page
from nearkin.table import Frame, Kinds, Schema, TableLike, as_table, tidy_table

_NOTABLE = 0.1  # the least effect that is put into words
_PLAIN = "nothing stands out"
_LONGEST_NAME, _SHORT = 3, 50  # traits, and characters


@dataclass(frozen=True, repr=False)
class Profiles:
    """What sets each cluster apart. Print it for the plain words.

    Attributes:
        sizes: The number of rows in each cluster.
        traits: For each cluster, a trait for each column, the strongest first.
        names: For each cluster, a few words that no other has, if its traits allow.
        descriptions: For each cluster, its strongest traits in words.
        table: All traits, a row each, with their cluster and its size.

    Examples:
        >>> table = {"age": [21, 23, 25, 61, 63, 68], "retired": ["no", "no", "no", "yes", "yes", "yes"]}
        >>> nk.cluster_profiles(table, [0, 0, 0, 1, 1, 1]).sizes
        {0: 3, 1: 3}
    """

    sizes: dict[Any, int]
    traits: dict[Any, list[Trait]]
    names: dict[Any, str]
    descriptions: dict[Any, str]
    table: Frame

    def notable(self, cluster: Any) -> list[Trait]:
        """Return those of a cluster's traits that are worth telling, the strongest first."""
        return _notable(self.traits[cluster])

    def __repr__(self) -> str:
        rows = sum(self.sizes.values())
        return "\n".join(
            f"{'In no cluster' if cluster == -1 else f'Cluster {cluster}'} "
            f"({counted(size, 'row')}, {percent(size / rows)}): {self.descriptions[cluster]}"
            for cluster, size in self.sizes.items()
        )

    def _repr_html_(self) -> str:
        page, sizes = Page(""), list(self.sizes.values())
        shares = [percent(size / sum(sizes)) for size in sizes]
        page.table({"cluster": self.sizes, "rows": sizes, "share": shares, "traits": self.descriptions.values()})
        return page.fragment()


def _notable(traits: list[Trait]) -> list[Trait]:
    return [trait for trait in traits if abs(trait.effect) >= _NOTABLE]


def _short_names(traits: dict[Any, list[Trait]]) -> dict[Any, str]:
    """Name each cluster by its strongest trait, and by those that tell it from the clusters that have that too."""
    words, holders = {cluster: [t.trait for t in _notable(own)] for cluster, own in traits.items()}, defaultdict(set)
    for cluster, own in words.items():
        for word in own * (cluster != -1):  # noise needs no telling apart
            holders[word].add(cluster)
    names = {}
    for cluster, own in words.items():
        name, alike = own[:1], holders[own[0]] if own else set()
        for word in own[1:]:
            if len(name) < _LONGEST_NAME and not alike <= holders[word]:
                name, alike = [*name, word], alike & holders[word]
        names[cluster] = ", ".join(name if len(name) > 1 or len(", ".join(own[:2])) > _SHORT else own[:2]) or _PLAIN
    return names


def cluster_profiles(X: TableLike, labels: Any, *, kinds: Kinds = None, top: int = 3) -> Profiles:
    """Compare each cluster with all other rows, column by column.

    Args:
        X: The table. It may have columns that the clusters were not made from.
        labels: Each row's cluster, as numbers or names.
        kinds: The kind, or the list of levels, of some columns. The others' are inferred.
        top: The most traits in a description.

    Examples:
        >>> table = {"age": [21, 23, 25, 61, 63, 68], "retired": ["no", "no", "no", "yes", "yes", "yes"]}
        >>> nk.cluster_profiles(table, [0, 0, 0, 1, 1, 1]).names
        {0: 'lower age, retired is no', 1: 'higher age, retired is yes'}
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
    descriptions = {cluster: "; ".join(map(str, _notable(own)[:top])) or _PLAIN for cluster, own in traits.items()}
    lines = [(cluster, sizes[cluster], *trait) for cluster, own in traits.items() for trait in own]
    header = "cluster", "size", *Trait._fields
    return Profiles(sizes, traits, _short_names(traits), descriptions, tidy_table(header, lines, table.frame_library))

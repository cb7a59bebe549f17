"""What `match` and `closest_records` do alike with their tables: fit the distance, and read the identifiers."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Ints
from nearkin.distances import Distance, Metric, frozen_distance, make_metric
from nearkin.messages import NearkinError, Option, listing, warn
from nearkin.neighbors.filters import position_of
from nearkin.table import Name, Schema, Table, TableLike, as_table, per_column
from nearkin.table.infer import census_of, identifiers_of, infer_kind, without_missing_words
from nearkin.table.keys import Census, Clues
from nearkin.table.kinds import Inferred


def filled_table(what: str, data: TableLike) -> Table:
    """Wrap a table that must have rows."""
    if not len(table := as_table(data)):
        raise NearkinError(f"`{what}` has no rows. At least 1 is needed.")
    return table


def declared_kinds(metric: Metric, table: Table) -> dict[Name, Any]:
    """Return the kinds that a distance is given, or has if it is frozen."""
    distance = make_metric(metric)
    if frozen_distance(metric):
        return dict.fromkeys(table.names) | distance.kinds_
    return per_column("kinds", distance.kinds, table.names)


def fit_without_keys(metric: Metric, table: Table, sources: Sequence[Table], given: Mapping[Name, Any]) -> Distance:
    """Return the distance, fitted on a table unless it is frozen. The identifiers of the sources are left out.

    `given` are kinds that come before the distance's own.
    """
    distance = make_metric(metric)
    if frozen_distance(metric):
        return distance
    if distance.needs_y:
        name = type(distance).__name__
        raise NearkinError(f"{name} needs a target. Fit it first, and pass metric=FrozenEstimator({name}().fit(X, y)).")
    kinds = declared_kinds(metric, table) | dict(given)
    if keys := _identifiers(table.names, sources, kinds):
        kind = infer_kind(keys[0], table.column(table.names.index(keys[0])))
        warn(
            f"Left out as identifiers: {listing(keys)}. To silence this, name such a column with ",
            Option("id", keys[0]),
            ". To use it, give its kind, as in ",
            Option("kinds", {keys[0]: kind}),
            ".",
        )
    return distance.set_params(kinds=kinds | dict.fromkeys(keys, Inferred("ignore")) or None).fit(table)


def is_ignored(kind: Any) -> bool:
    """Tell whether a kind, which may be a list of levels, leaves its column out."""
    return isinstance(kind, str) and kind == "ignore"


def _identifiers(names: list[Name], sources: Sequence[Table], kinds: dict[Name, Any]) -> list[Name]:
    """Judge each source by itself, as two tables that count their rows from 1 repeat the numbers.

    A small table may have each of its towns only once, so it is overruled if the largest repeats its values.
    """
    ignored = {name for name, kind in kinds.items() if is_ignored(kind)}
    tables, found = sorted((_select(source, names, ignored) for source in sources), key=len), set[Name]()
    for table in tables:
        with suppress(NearkinError):  # the fit reports what can't be used
            keys = identifiers_of(table, kinds.keys() - ignored)
            found.update(key for key in keys if table is tables[-1] or not _mostly_repeats(tables[-1], key))
    return [name for name in names if name in found]


def _mostly_repeats(table: Table, name: Name) -> bool:
    census = census_of(table.column(position_of("kinds", name, table)))
    return 2 * census.distinct <= census.filled


def persons_of(table: Table, schema: Schema, id: Name | None, rows: slice) -> Ints | None:
    """Return a number for each row's person, by the first identifier that repeats in some rows, if any does.

    A row without an id is a person of its own.
    """
    found = [field.name for field in schema.fields if is_ignored(field.kind) and isinstance(field.kind, Inferred)]
    for name in [id, *(name for name in found if Clues(name).says_id or Clues(name).is_a_person)]:
        if name in table.names:
            column = without_missing_words(table.column(table.names.index(name)))
            census = Census(column.take(np.arange(len(table))[rows]))
            if census.distinct < census.filled:
                codes = column.as_labels().codes
                return np.where(codes >= 0, codes, -1 - np.arange(len(codes)))
    return None


def _select(source: Table, names: list[Name], ignored: set[Name]) -> Table:
    """Return the columns of a source that the fit will use, under the fit's names."""
    own, used = source.names if source.matches_by_name(names) else names[: len(source.names)], set(names) - ignored
    kept = [at for at, name in enumerate(own) if name in used]
    return Table(None, source.library, [own[at] for at in kept], len(source), lambda at: source.column(kept[at]))


def ids_of(table: Table, position: int, rows: Ints) -> NDArray[np.object_]:
    """Return a column's values in some rows, with None for the row -1."""
    column = table.column(position).take(rows).as_labels()
    labels = np.fromiter([*column.labels, None], object)
    return labels[np.where(rows < 0, -1, column.codes)]

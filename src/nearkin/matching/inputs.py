"""What `match` and `closest_records` do alike with their tables: fit the distance, and read the identifiers."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.frozen import FrozenEstimator

from nearkin.distances import Distance, Metric, make_metric
from nearkin.engine.plan import Ints
from nearkin.messages import NearkinError, Option, suggestion
from nearkin.table import Name, Table, TableLike, as_table, per_column


def filled_table(what: str, data: TableLike) -> Table:
    """Wrap a table that must have rows."""
    if not len(table := as_table(data)):
        raise NearkinError(f"`{what}` has no rows. At least 1 is needed.")
    return table


def position_of(what: str, name: Name, table: Table) -> int:
    """Return the position of the column that an option names."""
    if name not in table.names:
        raise NearkinError(Option(what), f" has the unknown column {name!r}. {suggestion(name, table.names)}")
    return table.names.index(name)


def declared_kinds(metric: Metric, table: Table) -> dict[Name, Any]:
    """Return the kinds that a distance is given, or has if it is frozen."""
    distance = make_metric(metric)
    if isinstance(metric, FrozenEstimator):
        return dict.fromkeys(table.names) | distance.kinds_
    return per_column("kinds", distance.kinds, table.names)


def fit_without(metric: Metric, table: Table, identifiers: Iterable[Name]) -> Distance:
    """Return the distance, fitted on all but some columns of a table unless it is frozen."""
    distance = make_metric(metric)
    if isinstance(metric, FrozenEstimator):
        return distance
    if distance.needs_y:
        name = type(distance).__name__
        raise NearkinError(f"{name} needs a target. Fit it first, and pass metric=FrozenEstimator({name}().fit(X, y)).")
    kinds = declared_kinds(metric, table) | dict.fromkeys(identifiers, "ignore")
    return distance.set_params(kinds=kinds or None).fit(table)


def ids_of(table: Table, position: int, rows: Ints) -> NDArray[np.object_]:
    """Return a column's values in some rows, with None for the row -1."""
    column = table.column(position).take(rows).as_labels()
    labels = np.fromiter([*column.labels, None], object)
    return labels[np.where(rows < 0, -1, column.codes)]

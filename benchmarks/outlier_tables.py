"""Real tables with planted outliers. They are dealt alternately into two halves."""

from functools import partial
from itertools import permutations
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks import cluster_tables, prediction_tables

_WITH_CLASSES = (
    *("adult", "credit_data", "sick", "credit_g", "attrition", "mlc_churn", "hpc_data", "OJ"),
    *("Chile", "HMDA", "BEPS", "wa_churn", "SwissLabor", "cmc"),
)
_WITH_GROUPS = "hawks", "penguins", "colleges", "tumours", "olive regions", "bodies", "biopsies", "heart"
TABLES = {name: partial(prediction_tables.load, name) for name in _WITH_CLASSES}
TABLES |= {name: cluster_tables.REAL[name] for name in _WITH_GROUPS}
MOST_ROWS, SHARE = 3000, 0.02


class Planted(NamedTuple):
    table: pd.DataFrame
    rows: np.ndarray
    columns: list  # of the changed cell in each of those rows, if any


def _count(table):
    return max(8, round(SHARE * len(table)))


def gross_errors(table, _, rng):
    """A slipped decimal point or a code such as 9999, which ends up well outside its column's range."""
    numbers = [name for name in table.select_dtypes("number") if table[name].nunique() >= 10]
    changed, cells = table.astype(dict.fromkeys(numbers, float)), {}
    while numbers and len(cells) < _count(table):
        row, name = rng.integers(len(table)), rng.choice(numbers)
        low, high, old = table[name].min(), table[name].max(), table.at[row, name]
        new = rng.choice([10 * old, 100 * old, old / 10, -old, 9999])
        if row not in cells and max(new - high, low - new) > (high - low) / 2:
            changed.at[row, name], cells[row] = new, name
    return Planted(changed, np.array(list(cells), int), list(cells.values()))


def impossible_combinations(table, _, rng):
    """One cell gets a common label, or a value from another fifth, that never occurs with one of the row's others."""
    bins = pd.DataFrame({name: _binned(column) for name, column in table.items()})
    empty = []
    for name, other in permutations(table, 2):
        counts = pd.crosstab(bins[name], bins[other])
        expected = np.outer(counts.sum(axis=1), counts.sum()) / max(counts.sum(axis=None), 1)
        for at, other_at in np.argwhere((counts == 0) & (expected >= 8)):
            empty.append((name, counts.index[at], other, counts.columns[other_at]))
    changed, cells = table.copy(), {}
    while empty and len(cells) < _count(table):
        name, value, other, beside = empty[rng.integers(len(empty))]
        if (row := rng.choice(np.flatnonzero(bins[other] == beside))) not in cells:
            changed.at[row, name], cells[row] = table.at[rng.choice(np.flatnonzero(bins[name] == value)), name], name
    return Planted(changed, np.array(list(cells), int), list(cells.values()))


def _binned(column):
    if column.dtype.kind in "if" and column.nunique() > 16:
        return pd.qcut(column, 5, labels=False, duplicates="drop")
    return pd.Series(pd.factorize(column)[0]).where(column.notna())


def rare_class(table, classes, rng):
    """The smallest class that has enough rows is thinned out."""
    sizes = classes.value_counts()
    is_rare = (classes == sizes[sizes >= _count(table)].index[-1]).to_numpy()
    others = table[~is_rare]
    rare = table[is_rare].sample(_count(others), random_state=rng)
    return Planted(pd.concat([others, rare], ignore_index=True), len(others) + np.arange(len(rare)), [])


KINDS = {"gross errors": gross_errors, "combinations": impossible_combinations, "rare class": rare_class}


def half(which):
    """Yield the name, the kind and the planted table for half 0, on which constants were chosen, or for half 1."""
    for name, load in list(TABLES.items())[which::2]:
        (table, classes), rng = load(), np.random.default_rng(0)
        kept = rng.permutation(len(table))[:MOST_ROWS]
        table, classes = (part.iloc[kept].reset_index(drop=True) for part in (table, classes))
        for kind, plant in KINDS.items():
            if len((planted := plant(table, classes, rng)).rows):
                yield name, kind, planted

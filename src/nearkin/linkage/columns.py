"""How columns are compared to tell whether two rows are one record."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from nearkin.distances import Gower
from nearkin.distances.weights import Weights
from nearkin.messages import NearkinError, Option, listing, warn
from nearkin.table import Kinds, Name, Schema, Table, per_column
from nearkin.table.columns import Numbers
from nearkin.table.infer import census_of
from nearkin.table.keys import Census, Clues, counts_the_rows, words_of
from nearkin.table.kinds import Inferred, Pair
from nearkin.table.sets import are_sets

_LEAST_CODE = 1000  # smaller numbers have too few digits for a typo to leave them alike
_STAMP = re.compile(r"\b(source|system|file|batch|origin|created|updated|modified|entered|imported|timestamp|signup)\b")
_LEAST_BITS = 0.01


def record_distance(table: Table, id: Name | None, kinds: Kinds, weights: Weights) -> Gower:
    """Fit Gower's distance with names and codes as text, and each column weighted by how seldom rows agree in it."""
    declared = per_column("kinds", kinds, table.names) | ({} if id is None else {id: "ignore"})
    taken = {*declared, *(name for kind in declared.values() if isinstance(kind, Pair) for name in kind.columns)}
    censuses = {name: census_of(table.column(at)) for at, name in enumerate(table.names) if name not in taken}
    keys = [name for name, census in censuses.items() if _numbers_the_rows(Clues(name), census)]
    if keys:
        warn(
            f"Left out as row numbers: {listing(keys)}. To compare them, use ", Option("kinds", {keys[0]: "text"}), "."
        )
    if len(keys) == len(censuses) and all(kind == "ignore" for kind in declared.values()):
        raise NearkinError("The table has no column to compare, beside those that number its rows.")
    found = {name: "ignore" if name in keys else _kind(census) for name, census in censuses.items()} | declared
    if weights is None or isinstance(weights, Mapping):
        weights = _bits(table, Schema.fit(table, found), weights or {})
    return Gower(kinds=found, weights=weights).fit(table)


def stamps_of(table: Table) -> list[Name]:
    """Return the columns whose names say that they belong to an entry, so that they differ between true copies."""
    return [name for name in table.names if _STAMP.search(words_of(name))]


def _numbers_the_rows(clues: Clues, census: Census) -> bool:
    """An identifier that never repeats would only set copies apart."""
    never_repeats = clues.may_be_a_key and census.filled == census.distinct == census.rows
    return (never_repeats and not clues.is_a_person) or counts_the_rows(clues, census)


def _kind(census: Census) -> str:
    """A copy has the same number or a mistyped one, and no nearer one than other rows do."""
    if isinstance(column := census.column, Numbers):
        is_code = column.unit == "date" or (census.span and np.nanmedian(column.values) >= _LEAST_CODE)
        return "text" if is_code else Inferred("nominal")
    if are_sets(column.labels):
        return "set"
    is_text = census.span[1] >= _LEAST_CODE if census.span else census.is_text and census.distinct > 2
    return "text" if is_text else Inferred("nominal")


def _bits(table: Table, schema: Schema, factors: Mapping[Any, float]) -> dict[Name, float]:
    """Return minus the logarithm of the chance that two rows agree: the weights of Fellegi and Sunter (1969)."""
    weights = {}
    for field in schema.compared:
        counts = census_of(table.column(field.position)).counts
        chance = float((counts * (counts - 1.0)).sum() + 1) / max(float(counts.sum()) * (counts.sum() - 1), 1.0)
        weights[field.name] = max(min(-math.log2(chance), math.log2(counts.sum() + 1)), _LEAST_BITS)
    return weights | {name: weights.get(name, 1.0) * factor for name, factor in factors.items()}

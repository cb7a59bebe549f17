"""Learn the kinds and labels of a partitioned table, as one machine would from the whole of it.

Each column is reduced to a *digest*: a short column of which `Schema.fit` makes the same field. It has each label
once, with its count. The digest of several partitions is that of their digests, stacked.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from nearkin.arrays import Ints
from nearkin.distributed.moments import Moments, join_moments
from nearkin.distributed.partitions import Partitions, table_of
from nearkin.messages import NearkinError, Option
from nearkin.spellings import MISSING
from nearkin.table import Kinds, Name, Schema, Table, per_column, stack
from nearkin.table.columns import Column, Labels, Numbers, merged_order
from nearkin.table.compounds import named_like_locations
from nearkin.table.fields import as_numbers, require_rows
from nearkin.table.infer import settle_kinds, without_missing_words
from nearkin.table.keys import Census
from nearkin.table.kinds import Cyclic, Location, plain_kind

MOST_LABELS = 2_000_000
_LABELS_AT_FIRST = 10_000  # enough to tell a column's kind


class Digest(NamedTuple):
    """What some partitions show of a column."""

    column: Column  # each label once, or one number for all
    counts: Ints  # the number of rows that each of its rows stands for
    filled: int
    complete: bool  # whether it has every label
    moments: Moments | None = None  # if it has only numbers
    whole: bool = False  # whether all numbers are whole
    may_be_distinct: bool = True


def _digest(column: Column, most: int, weights: Ints | None = None) -> Digest:
    """Keep up to so many labels, and all words for a missing value. At 0, numbers are left as numbers."""
    if isinstance(column, Numbers) and not most:
        moments, census = Moments.of(column.values), Census(column)
        one = replace(column, values=np.array([moments.low] if moments.size else []))
        whole, counts = not moments.size or bool(census.span), np.full(len(one.values), moments.size)
        return Digest(one, counts, moments.size, not moments.size, moments, whole, census.may_be_distinct)
    labelled, most = column.as_labels(), most or _LABELS_AT_FIRST
    counts = _counts(labelled, weights)
    is_word = np.fromiter(map(MISSING.__contains__, labelled.labels), np.bool_, len(counts))
    words, others = (np.flatnonzero((counts > 0) & which) for which in (is_word, ~is_word))
    codes = np.concatenate([others[:most], words])
    short = replace(labelled, codes=codes, categorical=labelled.ordered).take(np.arange(len(codes)))
    short = replace(short, categorical=labelled.categorical)
    return Digest(short, counts[codes], int(counts.sum()), len(others) <= most)


def _counts(column: Labels, weights: Ints | None) -> Ints:
    return np.bincount(column.codes + 1, weights, len(column.labels) + 1)[1:].astype(np.int64)


def _digests(table: Table, limits: Mapping[int, int]) -> dict[int, Digest]:
    return {at: _digest(table.column(at), most) for at, most in limits.items()} if len(table) else {}


def _merge(surveys: Sequence[dict[int, Digest]], limits: Mapping[int, int], names: Sequence[Name]) -> dict[int, Digest]:
    result = {}
    for at, most in limits.items():
        if digests := [survey[at] for survey in surveys if survey]:
            columns = _on_common_levels(names[at], [digest.column for digest in digests])
            stacked = stack([table_of([names[at]], {0: column}, 0) for column in columns]).column(0)
            joined = _digest(stacked, most, np.concatenate([digest.counts for digest in digests]))
            result[at] = joined._replace(
                filled=sum(digest.filled for digest in digests),
                complete=joined.complete and all(digest.complete for digest in digests),
                moments=joined.moments and join_moments([digest.moments for digest in digests if digest.moments]),
                whole=all(digest.whole for digest in digests),
                may_be_distinct=all(digest.may_be_distinct for digest in digests),
            )
    return result


def _on_common_levels(name: Name, columns: list[Column]) -> list[Column]:
    """Put the levels that ordered partitions have between them first, where `stack` takes them from."""
    orders = {tuple(column.labels) for column in columns if isinstance(column, Labels) and column.ordered}
    if len(orders) < 2:
        return columns
    if (levels := merged_order(orders)) is None:
        raise NearkinError(
            f"The partitions don't agree on one order for the levels of column {name!r}. List them from low to high, "
            "as in ",
            Option("kinds", {name: ["low", "high"]}),
            ".",
        )
    return [Labels(np.empty(0, np.int64), levels, True, True), *columns]


def _all_labels(table: Partitions, positions: Sequence[int]) -> dict[int, Column]:
    """Return a digest with every label for each of some columns."""
    if not positions:
        return {}
    limits = dict.fromkeys(positions, MOST_LABELS)
    digests = table.map(partial(_digests, limits=limits)).reduce(partial(_merge, limits=limits, names=table.head.names))
    for at, digest in digests.items():
        if not digest.complete:
            raise NearkinError(
                f"Column {table.head.names[at]!r} has over {MOST_LABELS:,} distinct labels, too many to send to every "
                "worker. Leave it out with ",
                Option("kinds", {table.head.names[at]: "ignore"}),
                ", or make it quantitative.",
            )
    return {at: digest.column for at, digest in digests.items()}


class _PartitionedCensus(Census):
    """A census from a digest. Only very many distinct values take another pass, with a shuffle."""

    def __init__(self, table: Partitions, name: Name, digest: Digest) -> None:
        super().__init__(without_missing_words(digest.column))
        self._table, self._name, self._digest = table, name, digest
        self._is_word = self.column.as_labels().codes < 0
        self.rows, self.filled = len(table), digest.filled - int(digest.counts[self._is_word].sum())
        if digest.moments:
            counts_things = digest.whole and digest.filled and getattr(digest.column, "unit", None) == "number"
            self.span = (digest.moments.low, digest.moments.high) if counts_things else None
        self.may_be_distinct = digest.may_be_distinct if digest.moments else self.counts.max(initial=0) <= 1

    @property
    def counts(self) -> Ints:
        return _counts(self.column.as_labels(), self._digest.counts)

    @cached_property
    def distinct(self) -> int:
        if self._digest.complete:
            return super().distinct
        distinct = Partitions(self._table.frame[[self._name]].drop_duplicates())
        return distinct.map(_count_filled).reduce(sum) - int(self._is_word.sum())


def _count_filled(table: Table) -> int:
    return Census(table.column(0)).filled


def survey(table: Partitions, kinds: Kinds) -> tuple[Schema, dict[Name, Moments]]:
    """Learn the fields and the moments of plain numbers: in one pass, and a second for very many labels."""
    names = table.head.names
    declared = per_column("kinds", kinds, names)
    given = dict(enumerate(plain_kind(declared.get(name, "quantitative")) for name in names))
    used = [at for at, kind in given.items() if not isinstance(kind, str) or kind != "ignore"]
    limits = {at: _LABELS_AT_FIRST * _has_labels(given[at]) for at in used if isinstance(given[at], str)}
    digests = table.first_pass(partial(_digests, limits=limits), partial(_merge, limits=limits, names=names), used)
    require_rows(len(table))
    settled = settle_kinds(names, declared, lambda at: _PartitionedCensus(table, names[at], digests[at]))
    lacking = [
        at for at, digest in digests.items() if not digest.complete and _has_labels(plain_kind(settled[names[at]]))
    ]
    columns = {at: digest.column for at, digest in digests.items()} | _all_labels(table, lacking)
    columns |= _whole_columns(table, _may_go_round(names, settled, columns))
    schema = Schema.fit(table_of(names, columns, len(table)), settled)
    plain = [field for field in schema.used if not field.cycle and field.position in digests]
    return schema, {field.name: moments for field in plain if (moments := digests[field.position].moments)}


def _may_go_round(names: Sequence[Name], kinds: Mapping[Name, Any], digests: Mapping[int, Column]) -> list[int]:
    """Return the columns of cycles and locations, declared or not, of which the fit needs more than a digest."""
    quantities = [name for name in names if plain_kind(kinds[name]) == "quantitative"]
    pairs = [*dict(named_like_locations(quantities)).values(), *(k for k in kinds.values() if isinstance(k, Location))]
    found = {name for pair in pairs for name in pair.columns}
    found |= {name for name in quantities if isinstance(kinds[name], Cyclic)}
    found |= {name for name in quantities if as_numbers(name, digests[names.index(name)]).unit == "time"}
    return [at for at, name in enumerate(names) if name in found]


def _whole_columns(table: Partitions, positions: Sequence[int]) -> dict[int, Column]:
    if not positions:
        return {}
    parts = table.map(partial(_quantities, positions)).reduce(lambda lists: list(chain(*lists)))
    whole = stack([table_of(positions, dict(enumerate(columns)), 0) for columns in parts])
    return {position: whole.column(at) for at, position in enumerate(positions)}


def _quantities(positions: Sequence[int], table: Table) -> list[list[Column]]:
    return [[as_numbers(table.names[at], table.column(at)) for at in positions]] if len(table) else []


def _has_labels(kind: Any) -> bool:
    return kind in ("nominal", "ordinal", "asymmetric")

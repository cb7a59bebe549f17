"""Learn the kinds and labels of a partitioned table, as one machine would from the whole of it.

Each column is boiled down to a *digest*: a short column of which `Schema.fit` makes the same field. It has each label
once, and one of them twice if any comes twice. Words such as NA, which may prove to be gaps, each speak only for
themselves. The digest of several partitions is that of their digests, stacked.
"""

import graphlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nearkin.distributed.partitions import Partitions, table_of
from nearkin.distributed.summaries import Moments, join_moments
from nearkin.distributed.tasks import computed, merged
from nearkin.messages import NearkinError, Option
from nearkin.spellings import READER_GAPS
from nearkin.table import Kinds, Name, Schema, Table, per_column, stack
from nearkin.table.columns import Column, Labels, Numbers
from nearkin.table.infer import infer_kind, without_gap_words

MOST_LABELS = 2_000_000
_LABELS_AT_FIRST = 10_000  # enough to tell a column's kind

_REPEATED_NUMBERS = Numbers(np.ones(2))


class Digest(NamedTuple):
    """What some partitions show of a column."""

    column: Column
    filled: int
    words: Counter[str]  # how many of the filled rows have each word that may be a gap
    complete: bool  # whether it has every label
    moments: Moments | None = None  # if it has only numbers


def _digest(column: Column, most: int) -> Digest:
    """Keep up to so many labels. At 0, numbers are left as numbers, and one stands for all."""
    if isinstance(column, Numbers) and not most:
        moments = Moments.of(column.values)
        one = replace(column, values=np.array([moments.low] if moments.size else []))
        return Digest(one, moments.size, Counter(), not moments.size, moments)
    labelled, most = column.as_labels(), most or _LABELS_AT_FIRST
    codes, labels = labelled.codes, labelled.labels
    counts = np.bincount(codes if codes.min(initial=0) >= 0 else codes[codes >= 0], minlength=len(labels))
    is_word = np.fromiter(map(READER_GAPS.__contains__, labels), np.bool_, len(labels))
    words, others = (np.flatnonzero((counts > 0) & which) for which in (is_word, ~is_word))
    repeated = others[: int(counts[others].max(initial=0) > 1)]
    codes = np.concatenate([others[:most], repeated, words, words[counts[words] > 1]])
    short = replace(labelled, codes=codes, categorical=labelled.ordered).take(np.arange(len(codes)))
    by_word = Counter({labels[code]: int(counts[code]) for code in words.tolist()})
    return Digest(replace(short, categorical=labelled.categorical), int(counts.sum()), by_word, len(others) <= most)


def _digests(table: Table, limits: Mapping[int, int]) -> dict[int, Digest]:
    return {at: _digest(table.column(at), most) for at, most in limits.items()} if len(table) else {}


def _merge(surveys: Sequence[dict[int, Digest]], limits: Mapping[int, int], names: Sequence[Name]) -> dict[int, Digest]:
    result = {}
    for at, most in limits.items():
        if digests := [survey[at] for survey in surveys if survey]:
            columns = _on_common_levels(names[at], [digest.column for digest in digests])
            whole = _digest(stack([table_of([names[at]], {0: column}, 0) for column in columns]).column(0), most)
            complete = whole.complete and all(digest.complete for digest in digests)
            words = sum((digest.words for digest in digests), Counter[str]())
            moments = join_moments([digest.moments for digest in digests if digest.moments]) if whole.moments else None
            result[at] = Digest(whole.column, sum(digest.filled for digest in digests), words, complete, moments)
    return result


def _on_common_levels(name: Name, columns: list[Column]) -> list[Column]:
    """Put the levels that ordered partitions have between them first, where `stack` takes them from."""
    orders = {tuple(column.labels) for column in columns if isinstance(column, Labels) and column.ordered}
    if len(orders) < 2:
        return columns
    sorter = graphlib.TopologicalSorter[Any]({level: () for order in orders for level in order})
    steps = {step for order in orders for step in pairwise(order)}
    for lower, higher in steps:
        sorter.add(higher, lower)
    try:
        levels = list(sorter.static_order())
    except graphlib.CycleError:
        levels = []
    if not levels or not steps.issuperset(pairwise(levels)):
        raise NearkinError(
            f"The partitions don't agree on one order for the levels of column {name!r}. List them from low to high, "
            f"as in ",
            Option("kinds", {name: ["low", "high"]}),
            ".",
        )
    return [Labels(np.empty(0, np.int64), levels, True, True), *columns]


def all_labels(table: Partitions, positions: Sequence[int]) -> dict[int, Column]:
    """Return a digest with every label for each of some columns."""
    if not positions:
        return {}
    limits = dict.fromkeys(positions, MOST_LABELS)
    whole = merged(_merge, table.map(_digests, limits=limits), limits=limits, names=table.empty.names)
    digests = whole.compute()
    for at, digest in digests.items():
        if not digest.complete:
            raise NearkinError(
                f"Column {table.empty.names[at]!r} has over {MOST_LABELS:,} distinct labels, too many to send to every "
                "worker. Leave it out with ",
                Option("kinds", {table.empty.names[at]: "ignore"}),
                ", or make it quantitative.",
            )
    return {at: digest.column for at, digest in digests.items()}


def _settled(table: Partitions, name: Name, digest: Digest) -> Column:
    """Add the gaps or the repeat by which the whole column is no identifier, if its digest looks like one."""
    column = digest.column
    if isinstance(column, Numbers) or infer_kind(name, column) != "ignore":
        return column
    gaps = frozenset(() if column.categorical else digest.words.keys() - without_gap_words(column).labels)
    filled = digest.filled - sum(digest.words[word] for word in gaps)
    if 2 * filled < len(table):
        return replace(column, codes=np.append(column.codes, np.full(len(column.codes) + 1, -1)))
    if digest.complete or _count_labels(table, name, gaps) >= filled:
        return column
    return replace(column, codes=np.append(column.codes, column.codes[0]))


def _count_labels(table: Partitions, name: Name, gaps: frozenset[str]) -> int:
    """Count a column's labels, by a shuffle."""
    return sum(computed(Partitions(table.frame[[name]].drop_duplicates()).map(_count_filled, gaps=gaps)))


def _count_filled(table: Table, gaps: frozenset[str]) -> int:
    return len(table.column(0).as_labels().without(gaps).used())


def survey(table: Partitions, kinds: Kinds) -> tuple[Schema, dict[Name, Moments]]:
    """Learn the fields and the moments of plain numbers: in one pass, and a second for very many labels."""
    names = table.empty.names
    declared = {} if kinds is None else per_column("kinds", kinds, names)
    limits = {}
    for at, name in enumerate(names):
        kind = declared.get(name, infer_kind(name, _REPEATED_NUMBERS))  # the name may make labels of numbers
        if isinstance(kind, str) and kind != "ignore":
            limits[at] = _LABELS_AT_FIRST * _has_labels(kind)
    used = [at for at, name in enumerate(names) if at in limits or not isinstance(declared[name], str)]
    digests = table.first_pass(partial(_digests, limits=limits), partial(_merge, limits=limits, names=names), used)
    columns, lacking = {}, []
    for at, digest in digests.items():
        name = names[at]
        columns[at] = digest.column if name in declared else _settled(table, name, digest)
        if not digest.complete and _has_labels(kind := declared.get(name) or infer_kind(name, columns[at])):
            lacking.append(at)
            declared[name] = kind
    schema = Schema.fit(table_of(names, columns | all_labels(table, lacking), len(table)), declared)
    return schema, {names[at]: digest.moments for at, digest in digests.items() if digest.moments}


def _has_labels(kind: str) -> bool:
    return kind in ("nominal", "ordinal", "asymmetric")

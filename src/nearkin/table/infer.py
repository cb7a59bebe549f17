"""Settle each column's kind: as declared, or from its values and its name."""

import math
import re
import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

from nearkin.messages import NearkinError, NearkinWarning, Option, listing, warn
from nearkin.spellings import FEW_NUMBERS, MISSING, PADDED, Tally, missing_among, truth_of
from nearkin.table.columns import Column, Labels, Numbers, Unit, is_interval, to_quantity
from nearkin.table.frames import Name, Table
from nearkin.table.keys import Census, Clues, counts_the_rows, is_group, is_key
from nearkin.table.kinds import Group, Inferred, Pair
from nearkin.table.sets import are_sets
from nearkin.table.texts import day_order, has_unclear_years

_TICK_BOXES_FROM = 10  # rows
_SAMPLE = 200  # labels
_NUMBER = re.compile(rf"\s*(?!{PADDED}\s*$)[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{{1,3}})?\s*")
_HAS_NUMBER = re.compile(r"\b[0-9]").search

_clues_of = lru_cache(4096)(Clues)


def settle_kinds(
    names: Sequence[Name], declared: Mapping[Name, Any], census_at: Callable[[int], Census]
) -> dict[Name, Any]:
    """Return the kind of every column, and tell the user of those that are left out."""
    declared = _with_members(declared)
    open_ = {name: census_at(at) for at, name in enumerate(names) if name not in declared}
    kinds = {name: _kind(name, census) for name, census in open_.items()}
    keys = [
        name for name, census in open_.items() if _may_be_key(kinds[name], census) and is_key(_clues_of(name), census)
    ]
    rest = {name: census for name, census in open_.items() if name not in keys}
    groups = [name for name, census in rest.items() if is_group(_clues_of(name), census)]
    # Of a customer's and a product's number, the second still describes the row.
    groups = sorted(groups, key=lambda name: (_clues_of(name).names_a_person, rest[name].distinct))[-1:]
    counters = [name for name in rest if kinds[name] == "quantitative" and counts_the_rows(_clues_of(name), rest[name])]

    usable = len(rest) - len(groups) + sum(not isinstance(kind, str) or kind != "ignore" for kind in declared.values())
    if not usable:
        reason = f"{listing(keys + groups)} only identifies rows" if open_ else "all are ignored"
        way_back = Option("kinds", {[*keys, *groups, *names][0]: "nominal"})
        raise NearkinError(f"The table has no usable column: {reason}. Give one a kind, as in ", way_back, ".")
    if usable > len(counters):  # counters stay if no other column is left
        keys = [name for name in open_ if name in keys or name in counters]
    if keys:
        way_back = Option("kinds", {keys[0]: kinds[keys[0]]})
        warn(f"Left out as identifiers: {listing(keys)}. To use such a column, give its kind, as in ", way_back, ".")
    for name in groups:
        warn(
            f"Column {name!r} is taken to say which rows belong together, as a patient's visits do. It is left out of "
            "the distance, and such rows don't teach or test each other. To compare rows by it instead, use ",
            Option("kinds", {name: "nominal"}),
            ".",
        )
    inferred = {name: Inferred(kind) for name, kind in kinds.items()} | dict.fromkeys(keys, Inferred("ignore"))
    return inferred | dict.fromkeys(groups, Group("ignore")) | dict(declared)


def _with_members(declared: Mapping[Name, Any]) -> dict[Name, Any]:
    """Give the two columns of each location and interval their kind."""
    members = {name: "quantitative" for kind in declared.values() if isinstance(kind, Pair) for name in kind.columns}
    for name in members.keys() & declared.keys():
        if not (isinstance(declared[name], Pair) or declared[name] == "quantitative"):
            raise NearkinError(f"Column {name!r} is part of a location or an interval, so it can't have another kind.")
    return members | dict(declared)


def identifiers_of(table: Table, declared: Collection[Name] = ()) -> list[Name]:
    """Return the columns that a fit would leave out as keys or as a group, without telling the user."""
    if not table.names:
        return []
    with warnings.catch_warnings(action="ignore", category=NearkinWarning):
        kinds = settle_kinds(table.names, dict.fromkeys(declared, "nominal"), lambda at: census_of(table.column(at)))
    return [name for name in table.names if kinds[name] == "ignore"]


def census_of(column: Column) -> Census:
    """Return the census of a column in memory."""
    return Census(without_missing_words(column))


def infer_kind(name: Name, column: Column) -> str:
    """Return the kind of a column on its own, whether or not it is an identifier."""
    return Inferred(_kind(name, census_of(column)))


def without_missing_words(column: Column) -> Column:
    """Read text as a file reader that knows the words for a missing value would have.

    Numbers that were only text because of such words, or of spaces around them, become numbers.
    """
    if isinstance(column, Numbers) or column.categorical:
        return column
    rest = column.without(missing_among(column.labels)) if column.has_any(MISSING) else column
    left_as_text = rest is not column or any(str(label)[0] == " " for label in column.labels[:1])
    if left_as_text and all(_NUMBER.fullmatch(str(label)) for label in rest.labels):
        return Labels.of(rest.codes, (Decimal(str(label)) for label in rest.labels))
    return rest


def _may_be_key(kind: str, census: Census) -> bool:
    """Text that spells dates, measurements or sets is not a key, even if it never repeats."""
    return kind not in ("set", "interval") and (kind != "quantitative" or not census.is_text)


def _kind(name: Name, census: Census) -> str:
    column, clues = census.column, _clues_of(name)
    if isinstance(column, Labels) and not column.categorical and _are_intervals(column.labels):
        return "interval"
    if isinstance(column, Labels) and column.ordered:
        return "ordinal"
    if isinstance(column, Labels) and not clues.says_id and are_sets(column.labels):
        return "set"
    if _is_tick_box(census):
        return "asymmetric"
    if isinstance(column, Numbers):
        if not len(column.values) or (math.isnan(column.values[0]) and not census.filled):
            return "nominal"  # the type of an empty column differs by library, and this kind takes any value later
        return "nominal" if clues.says_id and census.span else "quantitative"
    types = set(map(type, column.labels))
    if column.categorical or types <= {bool} or (clues.says_id and (census.span or str in types)):
        return "nominal"
    if str not in types:
        return "quantitative" if len(_quantities(column.labels)) == len(column.labels) else "nominal"
    return "quantitative" if _spells_quantities(column, census) else "nominal"


def _are_intervals(labels: Sequence[Any]) -> bool:
    finite = (is_interval(label) and math.isfinite(to_quantity(label.length)[0]) for label in labels)
    return bool(labels) and all(finite)


def _is_tick_box(census: Census) -> bool:
    """Tell whether a column has one answer or else nothing: a word, true, or the number 1."""
    column = census.column
    if census.rows < _TICK_BOXES_FROM:
        return False
    if isinstance(column, Numbers):
        ticked = len(column.values) and not abs(float(column.values[0]) - 1) > 0 and census.span == (1, 1)
    else:
        label = column.labels[0] if len(column.labels) == 1 else False
        ticked = truth_of(label) or (isinstance(label, str) and truth_of(label) is None and not _quantities([label]))
    return bool(ticked) and 0 < census.filled < census.rows


def _quantities(labels: Sequence[Any]) -> dict[int, tuple[float, Unit]]:
    """Read those of the labels that are quantities, or missing values among them, by their position."""
    found, order = {}, day_order(labels)
    for at, label in enumerate(labels):
        with suppress(ValueError):
            found[at] = to_quantity(label, order)
    return found


def _spells_quantities(column: Labels, census: Census) -> bool:
    """Tell whether text holds dates or numbers that a file reader left as they were."""
    sample = column.labels[:: len(column.labels) // _SAMPLE + 1]
    if 4 * len(list(filter(_HAS_NUMBER, map(str, sample)))) < min(len(sample), _SAMPLE // 2):
        return False
    if len(sample) < len(column.labels) and not _quantities(sample):
        return False
    found = _quantities(column.labels)
    values = {at: value for at, (value, _) in found.items() if not math.isnan(value)}
    texts = [str(column.labels[at]).strip() for at in values]
    has_times, has_points = any(unit != "number" for _, unit in found.values()), any("." in text for text in texts)
    if has_times and has_unclear_years(texts):
        return False
    if not has_points and any(re.fullmatch(PADDED, text) for text in texts):
        return False
    if len(values) == len(column.labels) and not has_times and not any("%" in text or "$" in text for text in texts):
        return has_points and len(values) > FEW_NUMBERS  # a reader would have made numbers, so these are meant as text
    cells = census.counts
    tally = Tally(
        quantities=int(cells[list(values)].sum()),
        distinct_quantities=len(values),
        words=int(cells.sum() - cells[list(found)].sum()),
        distinct_words=[str(label) for at, label in enumerate(column.labels) if at not in found],
        whole=not has_times and not any(value % 1 > 0 for value in values.values()),
        says_none=any(str(label).strip().lower() == "none" for label in column.labels),
    )
    # With slips, fitting the quantity raises the error that names the word. Few labels in a frame stay categories.
    return tally.verdict == "quantities" or (tally.verdict == "slips" and len(values) > FEW_NUMBERS)

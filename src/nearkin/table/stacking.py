"""The rows of several tables as one, to fit a distance on them all."""

from collections.abc import Sequence

import numpy as np

from nearkin.arrays import Ints
from nearkin.messages import NearkinError, listing, suggestion
from nearkin.table.columns import Column, Labels, Numbers
from nearkin.table.frames import Name, Table, TableLike, as_table


def stack(tables: Sequence[TableLike]) -> Table:
    """Join tables of any libraries. The result has the first one's columns, matched by name if all have names."""
    parts = [as_table(table) for table in tables]
    first, named = parts[0], all(part.matches_by_name(parts[0].names) for part in parts[1:])
    if not named and len(widths := {len(part.names) for part in parts}) > 1:
        raise NearkinError(f"The tables have different numbers of columns: {listing(sorted(widths))}.")

    places = [{name: at for at, name in enumerate(part.names if named else first.names)} for part in parts]

    def read(at: int) -> Column:
        name = first.names[at]
        for own in places:
            if name not in own:
                raise NearkinError(f"Column {name!r} is absent from one of the tables. {suggestion(name, own)}")
        return _joined(name, [part.column(own[name]) for part, own in zip(parts, places, strict=True)])

    return Table(None, first.library, first.names, sum(map(len, parts)), read)


def _joined(name: Name, columns: Sequence[Column]) -> Column:
    numbers = [column for column in columns if isinstance(column, Numbers)]
    if len(numbers) == len(columns) and len({column.unit for column in numbers}) == 1:
        return Numbers(np.concatenate([column.values for column in numbers]), numbers[0].unit)

    parts = [column.as_labels() for column in columns]
    levels = next((list(part.labels) for part in parts if part.ordered), [])
    # One table's column may have been read as digits and another's as text.
    texts = {label for part in parts for label in part.labels if isinstance(label, str)}
    positions = {level: position for position, level in enumerate(levels)}

    def recoded(part: Labels) -> Ints:
        labels = (str(label) if str(label) in texts else label for label in part.labels)
        return np.array([*(positions.setdefault(label, len(positions)) for label in labels), -1], np.int64)[part.codes]

    merged, distinct = np.concatenate([recoded(part) for part in parts]), list(positions)
    if levels and merged.max(initial=0) >= len(levels):
        raise NearkinError(f"Column {name!r} has the value {distinct[merged.max()]!r}, which is not among its levels.")
    return Labels(merged, levels or distinct, any(part.categorical for part in parts), bool(levels))

"""The columns of a fitted table, and how those of a later table are matched to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any, Self

import numpy as np

from nearkin.arrays import Floats
from nearkin.messages import NearkinError, listing, suggestion, warn
from nearkin.table.building import build_table
from nearkin.table.fields import Field, Kinds, fit_fields
from nearkin.table.frames import Name, Table, TableLike
from nearkin.table.infer import Group

_MOST_TOLD = 1000  # unseen labels


def _encoded(table: Table, position: int, field: Field, unseen: list[Any]) -> Floats:
    """Encode a column, unless this very field just has, as when a table is fitted and then indexed."""
    known = table.encoded.get(position)
    if known is None or known[0] is not field:
        known = table.encoded[position] = field, field.encode(table.column(position), unseen)
    return known[1]


@dataclass(frozen=True)
class Schema:
    """A field for each column of the fitted table, ignored ones included."""

    fields: tuple[Field, ...]
    named: bool
    library: str

    @classmethod
    def fit(cls, table: Table, kinds: Kinds) -> Self:
        """Learn the fields of a table."""
        return cls(tuple(fit_fields(table, kinds)), table.named, table.library)

    @cached_property
    def names(self) -> list[Name]:
        """The names of all columns, or their positions if they had none."""
        return [field.name for field in self.fields]

    @property
    def used(self) -> list[Field]:
        """The fields that are not ignored."""
        return [field for field in self.fields if field.kind != "ignore"]

    @property
    def group(self) -> Field | None:
        """The field that was found to say which rows belong together."""
        return next((field for field in self.fields if isinstance(field.kind, Group)), None)

    def locate(self, table: Table, fields: Sequence[Field], owner: str = "nearkin") -> list[int]:
        """Find fields in a table: by name if both tables have names, and otherwise by position."""
        if not table.matches_by_name(self.names):
            if len(table.names) != len(self.fields):
                raise NearkinError(
                    f"X has {len(table.names)} features, but {owner} is expecting {len(self.fields)} features as "
                    "input. Without names, columns are matched by position."
                )
            return [field.position for field in fields]
        positions = {name: position for position, name in enumerate(table.names)}
        for field in fields:
            if field.name not in positions:
                others = [name for name in table.names if name not in self.names]
                hint = f"Add it, or rename the column that holds it. {suggestion(field.name, others)}"
                raise NearkinError(
                    f"Column {field.name!r} was there at fit, but is absent now. "
                    + (hint if others else "Add it, with missing values if its values are unknown.")
                )
        return [positions[field.name] for field in fields]

    def values(self, table: Table, fields: Sequence[Field], owner: str = "nearkin") -> list[Floats]:
        """Return the values of each of the fields in a table."""
        if not len(table) and not table.names:
            return [np.empty(0) for _ in fields]
        positions, unseen = self.locate(table, fields, owner), {field.name: list[Any]() for field in fields}
        values = [_encoded(table, at, field, unseen[field.name]) for field, at in zip(fields, positions, strict=True)]
        if any(unseen.values()) and not table.is_part:
            self._tell_unseen(unseen)
        return values

    @cached_property
    def _told(self) -> set[tuple[Name, Any]]:
        return set()

    def _tell_unseen(self, unseen: Mapping[Name, list[Any]]) -> None:
        new = [(name, label) for name, labels in unseen.items() for label in labels if (name, label) not in self._told]
        if new and len(self._told) < _MOST_TOLD:
            self._told.update(new[:_MOST_TOLD])
            by_column = groupby(new, itemgetter(0))
            spelled = "; ".join(f"{listing(label for _, label in own)} in column {name!r}" for name, own in by_column)
            warn(f"No fitted row has the label {spelled}. Check the spelling if that is a surprise.")

    def build(self, values: Mapping[Name, Floats]) -> TableLike:
        """Return values by column as a table of the fitted one's type, column order, labels and units."""
        columns = {field.name: field.decode(values[field.name]) for field in self.fields if field.name in values}
        return build_table(columns, self.library)

    def describe_to(self, estimator: Any) -> None:
        """Set the attributes by which a scikit-learn estimator shows its input."""
        estimator.n_features_in_ = len(self.fields)
        if all(isinstance(name, str) for name in self.names):
            estimator.feature_names_in_ = np.array(self.names, dtype=object)
        else:
            vars(estimator).pop("feature_names_in_", None)

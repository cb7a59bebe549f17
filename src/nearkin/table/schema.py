"""The columns of a fitted table, and how those of a later table are matched to them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from operator import itemgetter
from typing import Any, Self

import numpy as np

from nearkin.arrays import Floats
from nearkin.messages import NearkinError, listing, suggestion, warn
from nearkin.table.building import build_table
from nearkin.table.columns import Numbers
from nearkin.table.compounds import Compound, Membership, fit_compounds, joined_parts
from nearkin.table.fields import Field, fit_fields, kinds_of
from nearkin.table.frames import Name, Table, TableLike
from nearkin.table.kinds import Group, Kind, Kinds

_MOST_TOLD = 1000  # unseen labels


def _encoded(table: Table, positions: Sequence[int], field: Field, unseen: list[Any]) -> Floats:
    """Encode a field's columns, unless this very field just has, as when a table is fitted and then indexed."""
    if isinstance(field, Membership):
        return field.among(_encoded(table, positions, field.whole, unseen))
    known = table.encoded.get(positions[0])
    if known is None or known[0] is not field:
        columns = list(map(table.column, positions))
        values = field.read(columns, unseen) if isinstance(field, Compound) else field.encode(columns[0], unseen)
        known = table.encoded[positions[0]] = field, values
    return known[1]


@dataclass(frozen=True)
class Schema:
    """A field for each column of the fitted table, ignored ones included, and the compounds that some make up."""

    fields: tuple[Field, ...]
    named: bool
    library: str
    compounds: tuple[Compound, ...] = ()

    @classmethod
    def fit(cls, table: Table, kinds: Kinds) -> Self:
        """Learn the fields of a table."""
        fields = fit_fields(table, settled := kinds_of(table, kinds))
        compounds = fit_compounds(table, fields, settled)
        return cls(tuple(fields), table.named, table.library, tuple(compounds))

    def without(self, compounds: Collection[Compound], cuts: bool = True) -> Self:
        """Return the schema in which some compounds are plain columns, which keep the `cuts` of their cycles."""
        uncut = set() if cuts else {field.name for own in compounds for field in own.members}
        fields = tuple(replace(field, cycle=None) if field.name in uncut else field for field in self.fields)
        return replace(self, fields=fields, compounds=tuple(own for own in self.compounds if own not in compounds))

    def spreading(self, kinds: Collection[str]) -> Self:
        """Return the schema in which the compounds of some kinds are compared by their parts."""
        compounds = tuple(replace(own, spread=True) if own.kind in kinds else own for own in self.compounds)
        return replace(self, compounds=compounds)

    @cached_property
    def compared(self) -> list[Field]:
        """The fields that a distance has a rule for: the used ones, with compounds in place of their columns."""
        taken = {field.name for own in self.compounds for field in own.members}
        others = [part for own in self.compounds for part in (own.parts if own.spread else [own])]
        return sorted([field for field in self.used if field.name not in taken] + others, key=lambda f: f.position)

    @cached_property
    def owners(self) -> dict[Name, Name]:
        """For each compared field, the name under which it has its weight: its own, or its compound's."""
        parts = {part.name: own.name for own in self.compounds if own.spread for part in own.parts}
        return {field.name: parts.get(field.name, field.name) for field in self.compared}

    def kinds(self, inferred: bool = False) -> dict[Name, Kind]:
        """Return `kinds` for a later fit. It would infer the `inferred` cycles and locations again by itself."""
        kinds: dict[Name, Kind] = {field.name: field.kind for field in self.fields}
        for own in self.compounds:
            if inferred or not own.is_inferred or own.kind not in ("cyclic", "location"):
                kinds = {name: kind for name, kind in kinds.items() if len(own.members) < 2 or name not in own.names}
                kinds[own.name] = own.declaration
        return kinds

    @property
    def kind_by_column(self) -> dict[Name, str]:
        """The word for each column's kind."""
        parts = {name: own.kind for own in self.compounds for name in own.names}
        return {field.name: parts.get(field.name, field.kind) for field in self.fields}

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
            table = Table(None, table.library, self.names, 0, lambda _: Numbers(np.empty(0)))
        positions = iter(self.locate(table, [own for field in fields for own in field.columns], owner))
        unseen = {field.columns[0].name: list[Any]() for field in fields}
        values = [
            _encoded(table, [next(positions) for _ in field.columns], field, unseen[field.columns[0].name])
            for field in fields
        ]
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
        for own in self.compounds:
            if own.kind == "set" and any(part.name in values for part in own.parts if part.name != own.name):
                columns[own.name] = np.fromiter(joined_parts(own, values), object)
        return build_table({name: columns[name] for name in self.names if name in columns}, self.library)

    def describe_to(self, estimator: Any) -> None:
        """Set the attributes by which a scikit-learn estimator shows its input."""
        estimator.n_features_in_ = len(self.fields)
        if all(isinstance(name, str) for name in self.names):
            estimator.feature_names_in_ = np.array(self.names, dtype=object)
        else:
            vars(estimator).pop("feature_names_in_", None)

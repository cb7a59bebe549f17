"""From the user's table to float64 values and back. The numerical parts know no data frames."""

from nearkin.table.building import as_frame, build_table, tidy_table
from nearkin.table.fields import Field, per_column
from nearkin.table.filling import with_cells
from nearkin.table.frames import Frame, FrameLibrary, Name, Table, TableLike, as_table
from nearkin.table.kinds import Cyclic, Interval, Kinds, Location
from nearkin.table.schema import Schema
from nearkin.table.stacking import stack
from nearkin.table.targets import Target, read_classes, read_groups, read_numbers

__all__ = [
    "Cyclic",
    "Field",
    "Frame",
    "FrameLibrary",
    "Interval",
    "Kinds",
    "Location",
    "Name",
    "Schema",
    "Table",
    "TableLike",
    "Target",
    "as_frame",
    "as_table",
    "build_table",
    "per_column",
    "read_classes",
    "read_groups",
    "read_numbers",
    "stack",
    "tidy_table",
    "with_cells",
]

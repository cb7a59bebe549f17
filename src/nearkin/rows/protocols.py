"""What an estimator may ask of its rows, wherever they are.

A table comes in partitions, and one in memory is a single partition. Work on them is a map and a merge. The functions
that are passed may run in other processes, so they should hold no more than they need.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from nearkin.arrays import Flags, Floats, Ints
from nearkin.features.summary import ColumnSummary
from nearkin.table import Kinds, Schema, Table, TableLike

if TYPE_CHECKING:
    from nearkin.rows.local import LocalIndex

Value = TypeVar("Value")
Result = TypeVar("Result")


class Parts(Protocol[Value]):
    """A value for each partition."""

    def map(self, work: Callable[[Value], Result]) -> "Parts[Result]":
        """Return the result of some work on each value."""

    def kept(self) -> Self:
        """Return the values, computed once for all later uses."""

    def reduce(self, merge: Callable[[list[Value]], Value]) -> Value:
        """Merge neighbouring values, in their order, until one is left. A single value is returned as it is."""

    def take(self, positions: Ints | None) -> Value:
        """Bring some rows into memory, given their sorted positions in the whole table, or else all."""

    def joined(self, example: Any) -> Any:
        """Join arrays, or tuples of arrays, with a row for each row. On Dask they stay lazy, and need an example."""


class Shard(Protocol):
    """Some consecutive fitted rows, ready to be searched."""

    start: int  # the position of the first in the whole table
    features: Floats
    alive: Flags | None  # which rows have not been removed, if any has

    def followed_by(self, later: Sequence[Self]) -> Self:
        """Return one shard with these rows and those of the next ones."""

    def next(self, features: Floats, payload: NDArray[Any] | None) -> Self:
        """Return a shard like this one, of rows that come after these."""

    def without(self, rows: Ints) -> Self:
        """Return the shard in which some of its rows are removed. The others keep their positions."""


class Queries(NamedTuple):
    """A block of encoded queries."""

    features: Floats
    start: int | None = None  # the position of the first, if they are consecutive fitted rows of one shard

    def own_rows(self, shard: Shard) -> Ints | None:
        """Return the queries' positions in a shard, if they are its own rows."""
        if self.start is None or not 0 <= (first := self.start - shard.start) < len(shard.features):
            return None
        return np.arange(first, first + len(self.features))


class Search(Protocol):
    """A question for every shard, and how the shards' answers become one."""

    @property
    def width(self) -> int:
        """About how many neighbours a query has."""

    @property
    def by_features_alone(self) -> bool:
        """Whether it pays to answer equal queries once. The result must then be one array with a row for each."""

    def encode(self, table: Table) -> Floats:
        """Return the queries' features."""

    def ask(self, shard: Any, queries: Queries) -> Any:
        """Return one shard's answer, with whatever its rows give. It may be a lazy iterator."""

    def merge(self, answers: Sequence[Any]) -> Any:
        """Merge the answers of neighbouring shards, in their order, into one that can be stored."""

    def finish(self, answer: Any, queries: Queries) -> Any:
        """Turn the answer of all shards into an array, or a tuple of arrays."""


class NeighborIndex(Protocol):
    """The fitted rows, in one shard or several."""

    in_memory: bool

    def search(self, queries: "Rows | None", search: Search) -> Parts[Any]:
        """Return the results in the queries' order. Without queries, each fitted row is one."""

    def gathered(self) -> "LocalIndex":
        """Return the index in memory."""


class Rows(Protocol):
    """A table, in memory or on a cluster."""

    in_memory: bool
    head: Table  # has the table's columns, but not necessarily any rows

    def __len__(self) -> int: ...

    def anew(self) -> "Rows":
        """Return the same rows with all their columns. After `fit_schema`, they may hold only those that it uses."""

    def fit_schema(self, kinds: Kinds) -> Schema:
        """Learn the kinds and labels of the columns."""

    def summarize(self, schema: Schema, codes: Parts[Ints] | None = None, classes: int = 0) -> Sequence[ColumnSummary]:
        """Return a summary of each used column, which knows the rows' classes if their codes are given."""

    def map(self, work: Callable[..., Result], *beside: Parts[Any]) -> Parts[Result]:
        """Return `work(table, ...)` for each partition, with its own value of each of the parts beside it."""

    def map_table(
        self, work: Callable[..., TableLike], beside: Parts[Any], new_labels: Mapping[int, Collection[Any]]
    ) -> TableLike:
        """Return the table of the caller's type that `work(table, array)` makes of each partition.

        A lazy table has to be told which labels the columns at some positions may get.
        """

    def beside(self, what: str, values: Any) -> Parts[Any]:
        """Cut values that come one for each row as the table is cut. They go by position, never by index."""

    def sample(self, rng: np.random.Generator | None = None) -> Ints | None:
        """Return the sorted positions of as many rows as one machine should learn from, or None for all."""

    def take(self, positions: Ints | None) -> Table:
        """Bring some rows into memory, given their sorted positions, or else all."""

    def index(
        self,
        encode: Callable[[Table], Floats],
        build: Callable[[int, Floats, NDArray[Any] | None], Shard],
        payload: Parts[NDArray[Any]] | None = None,
    ) -> NeighborIndex:
        """Make shards of the rows, each by `build(start, features, payload)`."""


def concatenated(values: Sequence[Any]) -> Any:
    """Join arrays, or tuples of arrays, along their rows."""
    if isinstance(values[0], tuple):
        return tuple(map(concatenated, zip(*values, strict=True)))
    return values[0] if len(values) == 1 else np.concatenate(values)

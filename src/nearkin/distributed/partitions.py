"""A Dask table as a list of tasks, and what comes beside it cut to the same lengths."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

from nearkin.dispatch import is_dask
from nearkin.distributed.tasks import (
    Task,
    as_arrays,
    computed,
    kept,
    shared,
    snapshot,
    task,
    thread_memory,
    thread_total,
)
from nearkin.engine.plan import Ints
from nearkin.estimator import output_container
from nearkin.table import Name, Table, as_table
from nearkin.table.columns import Column

SAMPLE_ROWS = 100_000
_SHARE_OF_MEMORY = 1 / 8  # of all workers', for columns that are held during a fit
_LABEL_BYTES = 64


def sample_size() -> int:
    """Return the most rows that are ever brought together to learn from."""
    return int(dask.config.get("nearkin.sample-rows", SAMPLE_ROWS))


def _pieces(collection: Any) -> list[Task]:
    if isinstance(collection, da.Array):
        return list(collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1)).to_delayed().ravel())
    # Tuning would join small files, and results would no longer line up with the caller's partitions.
    with dask.config.set({"optimization.tune.active": False}):
        return list(collection.to_delayed())


class Partitions:
    """The partitions of a Dask table. Each pass over them reads them anew, unless they are held."""

    def __init__(self, X: Any) -> None:
        self.frame = dd.from_dask_array(X) if isinstance(X, da.Array) and X.ndim == 2 else X
        if not isinstance(self.frame, dd.DataFrame):
            raise ValueError(f"Expected a 2D table of rows and columns, but got a Dask {type(X).__name__}.")
        self.parts = _pieces(self.frame)
        self.tables = self.parts  # what `map` is given: the same, or their columns once those are held
        self.empty = as_table(self.frame._meta)

    def __len__(self) -> int:
        return sum(self.lengths)

    @cached_property
    def lengths(self) -> list[int]:
        """The number of rows in each partition."""
        return computed([task(len, part) for part in self.parts])

    @property
    def starts(self) -> Ints:
        """The position of each partition's first row, and last the number of rows."""
        return np.cumsum([0, *self.lengths])

    def require_rows(self) -> None:
        """Raise a ValueError if there is nothing to fit on."""
        if not len(self):
            raise ValueError("The table has no rows. At least 1 sample is needed to fit.")

    def map(self, work: Callable[..., Any], *beside: Sequence[Any], **settings: Any) -> list[Task]:
        """Return `work(table, ...)` for each partition, with its own item of each list beside it."""
        return [
            task(_in_partition(work, number), *inputs, **settings)
            for number, inputs in enumerate(zip(self.tables, *beside, strict=True))
        ]

    def first_pass(self, work: Callable[..., Any], positions: Sequence[int], **settings: Any) -> list[Task]:
        """Run `map` now, and count the rows. If they are small, the columns at the positions are held as read."""
        room = thread_memory() * thread_total() * _SHARE_OF_MEMORY / len(self.parts)
        done = kept(self.map(_look, look=partial(work, **settings), positions=positions, room=room))
        self.lengths, fitting = map(list, zip(*computed([task(_extent, each) for each in done]), strict=True))
        if all(fitting):
            self.tables = [each.table for each in done]
        return [each.result for each in done]

    def each(self, value: Any) -> list[Task]:
        """Return a list for `map` that gives all partitions one value."""
        return [shared(value)] * len(self.parts)

    def beside(self, what: str, values: Any) -> list[Task]:
        """Cut values that come one for each row as the table is cut. They go by position, never by index."""
        if is_dask(values):
            pieces = _pieces(values)
            bounds = np.cumsum([0, *computed([task(len, piece) for piece in pieces])])
        elif hasattr(values, "__len__") and not isinstance(values, str):
            plain = values if isinstance(values, np.ndarray | pd.Series | pd.DataFrame) else _as_series(values)
            pieces, bounds = [], np.array([0, len(plain)])
        else:
            raise ValueError(f"{what} must have a value for each row, but is {values!r}.")
        if bounds[-1] != len(self):
            raise ValueError(
                f"Found inconsistent numbers of samples: the table has {len(self)} rows, but {what} has {bounds[-1]}."
            )
        cuts = []
        for start, stop in zip(self.starts.tolist(), self.starts[1:].tolist(), strict=False):
            if not pieces:
                cuts.append(shared(_rows(plain, slice(start, stop))))
                continue
            first = min(int(np.searchsorted(bounds, start, "right")) - 1, len(pieces) - 1)
            last = max(int(np.searchsorted(bounds, stop)), first + 1)
            cuts.append(task(_cut, pieces[first:last], rows=slice(start - bounds[first], stop - bounds[first])))
        return cuts

    def draw(self, rng: np.random.Generator | None = None) -> Ints:
        """Return the sorted positions of a sample. It doesn't depend on how the rows are partitioned."""
        if len(self) <= sample_size():
            return np.arange(len(self))
        return np.sort((rng or np.random.default_rng(0)).choice(len(self), sample_size(), replace=False))

    def gather(self, positions: Ints, parts: Sequence[Task] | None = None) -> Any:
        """Bring some rows here, given their sorted positions: of the table, or of what is beside it."""
        own = np.split(positions, np.searchsorted(positions, self.starts[1:-1]))
        picks = [
            task(_rows, part, rows=rows - start)
            for part, rows, start in zip(parts or self.parts, own, self.starts, strict=False)
            if len(rows)
        ]
        return _joined(computed(picks))

    def answers(self, estimator: Any, method: str, *args: Any) -> Any:
        """Return the lazy arrays that a method of an estimator, fitted in memory, gives for each partition."""
        example = getattr(estimator, method)(self.empty, *args)
        return as_arrays(self.map(call, self.each(snapshot(estimator)), method=method, args=args), None, example)


def table_of(names: Sequence[Name], columns: Mapping[int, Column], rows: int) -> Table:
    """Return a table of columns that have been read, by position."""
    return Table(None, "pandas", names, rows, columns.__getitem__)


@dataclass(frozen=True)
class _Look:
    result: Any
    rows: int
    table: Table | None
    size: int

    def __sizeof__(self) -> int:
        return self.size


def _look(table: Table, look: Callable[[Table], Any], positions: Sequence[int], room: float) -> _Look:
    columns = {at: table.column(at) for at in positions}
    size = sum(8 * len(table) + _LABEL_BYTES * len(getattr(column, "labels", ())) for column in columns.values())
    held = table_of(table.names, columns, len(table)) if size <= room else None
    return _Look(look(table), len(table), held, size * (held is not None))


def _extent(look: _Look) -> tuple[int, bool]:
    return look.rows, look.table is not None


def check_lazy_output(transformer: Any) -> None:
    """Refuse a `set_output` under which scikit-learn would make a frame in memory of the result."""
    if (container := output_container(transformer)) != "default":
        raise TypeError(
            f"The output is set to {container!r}, which would gather the whole Dask table. "
            "Use set_output(transform='default') for this step."
        )


def call(table: Table, estimator: Any, *more: Any, method: str, args: Sequence[Any] = ()) -> Any:
    """Call a method of an estimator on a table."""
    return getattr(estimator, method)(table, *more, *args)


def _in_partition(work: Callable[..., Any], number: int) -> Callable[..., Any]:
    def run(part: Any, *inputs: Any, **settings: Any) -> Any:
        try:
            return work(as_table(part), *inputs, **settings)
        except ValueError as error:
            raise ValueError(f"In partition {number}: {error}") from error

    run.__name__ = work.__name__
    return run


def _as_series(values: Any) -> pd.Series:
    return pd.Series(values if isinstance(values, list | tuple | range) else np.asarray(values))


def _rows(data: Any, rows: Any) -> Any:
    return getattr(data, "iloc", data)[rows]


def _joined(pieces: Sequence[Any]) -> Any:
    filled = [piece for piece in pieces if len(piece)] or pieces[:1]  # an empty piece may have any dtype
    if len(filled) == 1:
        return filled[0]
    return np.concatenate(filled) if isinstance(filled[0], np.ndarray) else pd.concat(filled)


def _cut(pieces: Sequence[Any], rows: slice) -> Any:
    return _rows(_joined(pieces), rows)

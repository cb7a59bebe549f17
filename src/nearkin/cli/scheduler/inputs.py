"""Read a command's files as far as they need be read here."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from nearkin.cli.fitting import kinds_in
from nearkin.cli.job import Job, Paths
from nearkin.cli.notes import counted, say
from nearkin.cli.scheduler.folder import POSITION, Folder, Stored
from nearkin.distances import Distance
from nearkin.files import Document, check_places
from nearkin.messages import NearkinError

_HEAD = 1000  # rows


@dataclass(frozen=True)
class Input:
    """A table that the workers read from a folder, or that has been read here."""

    document: Document  # all of it, or the head of the folder
    folder: Folder | None

    def for_search(self, distance: Distance) -> Any:
        """Return the rows as an estimator takes them."""
        if self.folder is None:
            return self.document.values
        return self.folder.frame([str(name) for name, weight in distance.weights_.items() if weight])

    def blocks(self, job: Job, typed: bool, whole: bool = True) -> Iterator[tuple[Document, pl.Series]]:
        """Yield the rows a piece at a time, with what the result calls them. Unless `whole`, only that is read."""
        if self.folder is None:
            yield self.document, job.labels(self.document, typed)
            return
        for rows in self.folder.blocks([*(self.folder.schema.names() if whole else []), label(job)]):
            cells = rows.drop(POSITION)
            yield Stored(self.folder.name, cells, cells), rows[POSITION]

    def results(self, *arrays: Any) -> Iterator[list[Any]]:
        """Bring `finished` arrays here, in the same `blocks`."""
        for block in range(len(self.folder.pieces)) if self.folder else [slice(None)]:
            yield [array.blocks[block].compute() for array in arrays]


def label(job: Job) -> pl.Expr:
    """Return what the result calls a folder's row: its identifier, or else its position."""
    return pl.col(job.options.id or POSITION).alias(POSITION)


def for_fit(job: Job, folder: Folder, head: Document) -> Any:
    """Return a folder as a Dask frame, without reading the columns that are left out."""
    return folder.frame(folder.schema.names(), [name for name, kind in kinds_in(job, head).items() if kind == "ignore"])


def read_inputs(job: Job, file: str, query: str | None, tables: Paths = ()) -> tuple[Folder, Input, Input | None]:
    """Return the fitted folder, that as an input, and any queries. The options are checked on the folders' heads."""
    if (fitted := Folder.at(file)) is None:
        raise NearkinError(f"With --scheduler, FILE must be a Parquet file or a folder of them, and {file} is neither.")
    names = [file, *filter(None, [query])]
    folders = [fitted, *map(Folder.at, names[1:])]
    check_places(names, [*filter(None, [job.options.output, *tables])])
    with tempfile.TemporaryDirectory() as scratch:
        for at, folder in enumerate(folders):
            if folder:
                names[at] = str(Path(scratch, f"{at}.parquet"))
                folder.head(_HEAD).write_parquet(names[at])
        documents = job.read(*names, tables=tables)
    inputs = [
        Input(Stored(folder.name, document.cells, document.values, rows=len(folder)) if folder else document, folder)
        for document, folder in zip(documents, folders, strict=True)
    ]
    return fitted, inputs[0], inputs[1] if query else None


def with_targets(job: Job, folder: Folder) -> tuple[Folder, int, Any, Any]:
    """Return the rows that have a target, how many they are, their targets, and their groups if there are any."""
    target, group = str(job.options.target), job.options.group
    known = folder.having(target)
    if not (rows := int(known.summary(pl.len()).sum().item())):
        raise NearkinError(f"Column {target!r} of {folder.name} is empty, so there is nothing to learn from.")
    if rows < len(folder):
        say(f"Learning from the {counted(rows, 'row')} with a value in {target!r}.")
    return known, rows, known.frame([target])[target], group and known.frame([group])[group]

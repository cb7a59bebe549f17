"""`nearkin matrix`."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from nearkin.cli.fitting import check_columns, fit_distance
from nearkin.cli.job import Job
from nearkin.cli.notes import ROWS_ON_SCREEN
from nearkin.cli.source import Source
from nearkin.distances import Distance
from nearkin.engine.runtime.memory import require_memory
from nearkin.messages import NearkinError
from nearkin.progress import progress_bar

MOST_COLUMNS = 100_000


def run(job: Job, file: str, query: str | None, save: Path | None, model: Path | None) -> None:
    """Write the matrix, a block of rows at a time."""
    saved = job.load(model, (Distance,), save=save)
    documents = job.read(file, query, pages=[save])
    fitted, queries = documents[0], documents[-1]
    if len(fitted) > MOST_COLUMNS:
        raise NearkinError(
            f"The matrix would have {len(fitted):,} columns, and the limit is {MOST_COLUMNS:,}. "
            "To find the nearest rows, use `nearkin neighbors`."
        )
    job.expect(len(queries), len(fitted) + 1)
    labels, names = job.labels(queries), _column_names(job, fitted)

    if job.options.output and job.options.output.suffix.lower() == ".parquet":
        size = 16 * len(queries) * len(fitted)
        require_memory(size, "The matrix", "Write it as .csv, which takes a block of rows at a time.")
    distance, table = (saved, fitted.table()) if saved else fit_distance(job, fitted)
    for document in documents:
        check_columns(distance, document)
    job.save(distance, save)
    size_of_blocks = ROWS_ON_SCREEN if job.on_screen else None
    chunks = distance.chunks(queries.values if query else table, table, size=size_of_blocks)

    def blocks() -> Iterator[pl.DataFrame]:
        start = 0
        for chunk in chunks:
            block = pl.DataFrame(chunk, names, orient="row", nan_to_null=True)
            yield block.insert_column(0, labels.slice(start, len(chunk)))
            start += len(chunk)
            advance(len(chunk))

    with progress_bar("Writing the matrix", len(queries), show=not job.on_screen) as advance:
        job.write(blocks(), len(queries))


def _column_names(job: Job, document: Source) -> list[str]:
    labels = job.labels(document, typed=False)
    names = [str(label) for label in labels.to_list()]
    if labels.has_nulls() or len({*names, labels.name}) <= len(names):
        raise NearkinError(
            f"Column {labels.name!r} has missing or repeated values, so it can't name the matrix's columns. "
            "Use --ignore for it."
        )
    return names

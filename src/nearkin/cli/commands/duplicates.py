"""`nearkin duplicates`."""

from pathlib import Path

import polars as pl

from nearkin.cli.fitting import kinds_in
from nearkin.cli.job import Job
from nearkin.cli.notes import say
from nearkin.files import holds_types, write_table
from nearkin.linkage import duplicates
from nearkin.messages import NearkinError
from nearkin.table import Frame

_TOLD = 5


def run(job: Job, file: str, threshold: float | None, pairs: Path | None, drop: bool) -> None:
    """Write a file's rows with their records."""
    if job.options.metric or job.options.scale or job.options.p is not None or job.options.gamma is not None:
        raise NearkinError("This command has a distance of its own. It takes --weight, and the columns' kinds.")
    (source,) = job.read(file, tables=[pairs])
    job.expect(len(source), source.cells.width + 2)
    table = source.worded_values()
    found = duplicates(table, threshold=threshold, kinds=kinds_in(job, source), weights=job.weights)
    job.tell_kinds(source, found.metric.schema_.kind_by_column)
    say(found.verdict)

    def named(lines: Frame, typed: bool) -> pl.DataFrame:
        return lines.with_columns(job.labels(source, typed)[lines[end]].alias(end) for end in ("first", "second"))

    farthest = named(found.pairs.sort("distance", descending=True, maintain_order=True).head(_TOLD), typed=False)
    if len(farthest):
        say("The least alike of the pairs:")
    for first, second, _, differences in farthest.rows():
        say(f"  {first} and {second}: {differences}")
    if pairs:
        write_table([named(found.pairs, holds_types(pairs))], pairs)
    if drop:
        return job.write(job.with_columns(source)[found.first_rows])
    originals = job.labels(source).gather(pl.Series(found.first_rows[found.labels]).scatter(found.first_rows, None))
    job.write(job.with_columns(source, pl.Series("record", found.labels), originals.alias("duplicate_of")))

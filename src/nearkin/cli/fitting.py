"""From the options to a fitted distance."""

from typing import Any

import polars as pl

from nearkin.cli.job import Job
from nearkin.cli.notes import counted, say
from nearkin.cli.waiting import working
from nearkin.distances import Distance, make_metric
from nearkin.files import Document
from nearkin.messages import NearkinError, suggestion
from nearkin.table import Table, as_table

_DEFAULT_K = 5


def make_distance(job: Job, document: Document, default: str = "gower") -> Distance:
    """Return the unfitted distance that the options ask for."""
    name, *others = job.options.metric or [default]
    if others or "," in name:
        raise NearkinError("This command takes one --metric. To try several, use `nearkin compare`.")
    distance = configured(job, name).set_params(kinds=kinds_in(job, document))
    for setting in ("p", "scale"):
        if getattr(job.options, setting) is not None and setting not in _settings_of(name):
            way_out = " Use --metric heom for a mixed table, or minkowski for numbers." * (setting == "p")
            raise NearkinError(f"The distance {name} takes no --{setting}.{way_out}")
    if distance.needs_y and job.options.target is None:
        raise NearkinError(f"The distance {name} learns from a column. Name it with --target.")
    return distance


def configured(job: Job, name: str) -> Distance:
    """Return a distance with the weights, and with those of the other options that it takes."""
    options = job.options
    given: dict[str, Any] = {"weights": job.weights, "random_state": options.seed}
    given |= {} if options.p is None else {"p": options.p}
    given |= {} if options.scale is None else {"scale": None if options.scale == "none" else options.scale}
    return make_metric(name).set_params(**{key: given[key] for key in given.keys() & _settings_of(name)})


def _settings_of(name: str) -> set[str]:
    fixed = {"p"} if name.lower() in ("euclidean", "manhattan", "chebyshev") else set()
    return set(make_metric(name).get_params()) - fixed


def kinds_in(job: Job, document: Document) -> dict[str, Any]:
    """Return the declared kinds of the columns that a file has. Levels are given the type of their column."""
    kinds = {name: kind for name, kind in job.kinds.items() if name in document.values}
    for name, kind in kinds.items():
        if isinstance(kind, list) and document.values[name].dtype.is_numeric():
            levels = pl.Series(kind).cast(pl.Float64, strict=False)
            kinds[name] = kind if levels.has_nulls() else levels.to_list()
    return kinds


def with_null_gaps(column: pl.Series) -> pl.Series:
    """Return a column in which NaN is null, like any other gap."""
    return column.fill_nan(None) if column.dtype.is_float() else column


def targets(job: Job, document: Document) -> pl.Series:
    """Return the target column, with null for its gaps."""
    column = with_null_gaps(job.column(document, str(job.options.target)))
    if column.is_null().all():
        raise NearkinError(f"Column {column.name!r} of {document.name} is empty, so there is nothing to learn from.")
    return column


def lesson(job: Job, document: Document) -> tuple[pl.DataFrame, pl.Series, pl.Series | None]:
    """Return the rows that have a target, their targets, and their groups if there are any."""
    target = targets(job, document)
    known = target.is_not_null()
    if not known.all():
        say(f"Learning from the {counted(target.count(), 'row')} with a value in {target.name!r}.")
    groups = job.column(document, job.options.group).filter(known) if job.options.group else None
    return document.values.filter(known), target.filter(known), groups


def fit_distance(job: Job, document: Document) -> tuple[Distance, Table]:
    """Fit the distance on a file and say how its columns were read. Return the table too, which is then read."""
    distance, table = make_distance(job, document), as_table(document.values)
    if distance.needs_y:
        rows, target, groups = lesson(job, document)
        with working("Learning the distance", measured=False):
            distance.fit(rows, target, groups)
    else:
        with working(None):
            distance.fit(table)
    job.tell_kinds(document, distance.kinds_)
    return distance, table


def check_columns(distance: Distance, fitted: Document, other: Document) -> None:
    """Make sure that a second file has the columns that the distance uses."""
    spare = [name for name in other.values.columns if name not in fitted.values]
    for name, weight in distance.weights_.items():
        if weight and name not in other.values.columns:
            hint = suggestion(name, spare) if spare else ""
            raise NearkinError(
                f"{other.name} lacks the column {name!r} of {fitted.name}. Add it, or leave it out with --ignore."
                + f" {hint}" * hint.endswith("?")
            )


def neighbour_count(asked: int | None, rows: int) -> int:
    """Return -k, or its default if there are rows enough for that."""
    if not rows:
        raise NearkinError("A single row has no neighbours. Name the rows to look up with --query.")
    if asked and asked > rows:
        raise NearkinError(f"-k is {asked:,}, but there are only {counted(rows, 'row')} to choose from.")
    return asked or min(_DEFAULT_K, rows)

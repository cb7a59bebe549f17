"""From the options to a fitted distance."""

from collections.abc import Collection
from typing import Any

import polars as pl

from nearkin.cli.job import Job
from nearkin.cli.notes import say
from nearkin.cli.source import Source, nan_as_null
from nearkin.distances import Distance, make_metric
from nearkin.files import Document
from nearkin.messages import NearkinError, counted, suggestion
from nearkin.table.kinds import Pair
from nearkin.waiting import working

_DEFAULT_K = 5


def make_distance(job: Job, document: Document, default: str = "gower") -> Distance:
    """Return the unfitted distance that the options ask for."""
    name, *others = job.options.metric or [default]
    if others or "," in name:
        raise NearkinError("This command takes one --metric. To try several, use `nearkin compare`.")
    distance = configured(job, name).set_params(kinds=kinds_in(job, document))
    for setting in ("p", "gamma", "scale"):
        if getattr(job.options, setting) is not None and setting not in _settings_of(name):
            remedy = " Use --metric heom for a mixed table, or minkowski for numbers." * (setting == "p")
            raise NearkinError(f"The distance {name} takes no --{setting}.{remedy}")
    if distance.needs_y and job.options.target is None:
        raise NearkinError(f"The distance {name} learns from a column. Name it with --target.")
    return distance


def configured(job: Job, name: str) -> Distance:
    """Return a distance with the weights, and with those of the other options that it takes."""
    options = job.options
    given: dict[str, Any] = {"weights": job.weights, "random_state": options.seed}
    given |= {name: value for name, value in (("p", options.p), ("gamma", options.gamma)) if value is not None}
    given |= {} if options.scale is None else {"scale": None if options.scale == "none" else options.scale}
    return make_metric(name).set_params(**{key: given[key] for key in given.keys() & _settings_of(name)})


def _settings_of(name: str) -> set[str]:
    fixed = {"p"} if name.lower() in ("euclidean", "manhattan", "chebyshev") else set()
    return set(make_metric(name).get_params()) - fixed


def kinds_in(job: Job, document: Document) -> dict[str, Any]:
    """Return the declared kinds of the columns that a file has. Levels are given the type of their column."""
    kinds = {name: kind for name, kind in job.kinds.items() if name in document.values or isinstance(kind, Pair)}
    for name, kind in kinds.items():
        if isinstance(kind, list) and document.values[name].dtype.is_numeric():
            levels = pl.Series(kind).cast(pl.Float64, strict=False)
            kinds[name] = kind if levels.has_nulls() else levels.to_list()
    return kinds


def _no_targets(column: str, file: str) -> NearkinError:
    return NearkinError(f"Column {column!r} of {file} is empty, so there is nothing to learn from.")


def targets(job: Job, document: Document) -> pl.Series:
    """Return the target column, with null for its missing values."""
    column = nan_as_null(job.column(document, str(job.options.target)))
    if column.is_null().all():
        raise _no_targets(column.name, document.name)
    return column


def with_target(job: Job, source: Source) -> Source:
    """Return the rows that have a target."""
    name = job.column(source, str(job.options.target)).name
    if not len(known := source.having(name)):
        raise _no_targets(name, source.name)
    if len(known) < len(source):
        say(f"Learning from the {counted(len(known), 'row')} with a value in {name!r}.")
    return known


def fit_arguments(job: Job, known: Source) -> tuple[Any, Any, Any]:
    """Return the arguments of `fit`: some rows, their targets, and their groups if there are any."""
    groups = known.series(job.column(known, job.options.group).name) if job.options.group else None
    return known.table(_ignored(job)), known.series(str(job.options.target)), groups


def _ignored(job: Job) -> list[str]:
    return [name for name, kind in job.kinds.items() if kind == "ignore"]


def fit_distance(job: Job, source: Source, default: str = "gower", centres: bool = False) -> tuple[Distance, Any]:
    """Fit the distance on a file and say how its columns were read. Return the rows too, for an estimator."""
    distance = make_distance(job, source, default)
    given = fit_arguments(job, with_target(job, source)) if distance.needs_y else [source.table(_ignored(job))]
    with working("Learning the distance" if distance.needs_y else None, measured=False):
        distance.fit(*given)
        distance = distance.for_centres(*given[:2]) if centres else distance
    job.tell_kinds(source, distance.schema_.kind_by_column)
    return distance, measured_by(distance, source)


def measured_by(distance: Distance, source: Source, also: Collection[Any] = ()) -> Any:
    """Return rows of which only the columns that a fitted distance uses, and some others, need be read."""
    fields = [*distance.columns_, *getattr(distance, "fields_", ())]  # a trend reads all that was learned from
    used = {*also, *(own.name for field in fields for own in field.columns)}
    return source.table([name for name in source.values.columns if name not in used])


def check_columns(distance: Distance, other: Document) -> None:
    """Make sure that a second file has the columns that the distance uses."""
    spare = [name for name in other.values.columns if name not in distance.schema_.names]
    for name in (field.name for field in distance.columns_):
        if name not in other.values.columns:
            hint = suggestion(name, spare) if spare else ""
            raise NearkinError(
                f"{other.name} lacks the column {name!r}. Add it, or leave it out of the distance with --ignore."
                + f" {hint}" * hint.endswith("?")
            )


def neighbour_count(asked: int | None, rows: int) -> int:
    """Return -k, or its default if there are rows enough for that."""
    if not rows:
        raise NearkinError("A single row has no neighbours. Name the rows to look up with --query.")
    if asked and asked > rows:
        raise NearkinError(f"-k is {asked:,}, but there are only {counted(rows, 'row')} to choose from.")
    return asked or min(_DEFAULT_K, rows)

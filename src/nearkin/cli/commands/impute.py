"""`nearkin impute`."""

from pathlib import Path
from typing import Any

import polars as pl
from sklearn.frozen import FrozenEstimator

from nearkin.cli.columns import listed_columns
from nearkin.cli.fitting import check_columns, fit_distance, kinds_in, neighbour_count
from nearkin.cli.job import Job
from nearkin.cli.notes import say
from nearkin.cli.options import Texts
from nearkin.cli.source import Source, nan_as_null
from nearkin.impute import KNNImputer
from nearkin.messages import NearkinError, counted, listing
from nearkin.table.building import free_name


def run(
    job: Job,
    file: str,
    donors: str | None,
    k: int | None,
    columns: Texts,
    draws: int | None,
    indicators: bool,
    no_check: bool,
    fill_all: bool,
    save: Path | None,
    model: Path | None,
) -> None:
    """Write a file's cells with the missing values filled."""
    saved = job.load(model, (KNNImputer,), donors=donors, n_neighbors=k, columns=columns, fill_all=fill_all, save=save)
    documents = job.read(file, donors, pages=[save])
    incomplete, fitted = documents[0], documents[-1]
    job.expect(len(incomplete) * (draws or 1), incomplete.cells.width)
    wanted = listed_columns("--columns", columns, fitted.values.columns) or None
    imputer = saved or _fitted(job, KNNImputer(columns=wanted, fill_all=fill_all), fitted, k)
    check_columns(imputer.metric_, incomplete)
    job.save(imputer, save)

    table = incomplete.table()
    tables = imputer.draw(table, draws, job.options.seed) if draws else [imputer.transform(table)]
    names = [str(field.name) for field in imputer.metric_.schema_.used]
    counts = {name: count for name in names if (count := len(_filled_rows(incomplete, tables[0], name)))}
    where = listing((f"{name} ({count:,})" for name, count in counts.items()), str)
    times = f", {counted(draws, 'time')} over" if draws else ""
    say(
        f"Filled {counted(sum(counts.values()), 'missing value')}{times}: {where}."
        if counts
        else "No value was filled."
    )
    if counts and not (no_check or draws or model):
        _tell_errors(job, imputer.set_params(columns=list(counts)), fitted)

    marks = [nan_as_null(incomplete.values[name]).is_null().alias(f"missingindicator_{name}") for name in counts]
    results = _results(job, incomplete, fitted, tables, list(counts), marks * indicators, numbered=bool(draws))
    job.write(results)


def _fitted(job: Job, imputer: KNNImputer, source: Source, k: int | None) -> KNNImputer:
    """Learn a distance for each column, unless the options describe one for all."""
    options = job.options
    shaped = options.weight or options.scale is not None or options.p is not None or options.gamma is not None
    if options.metric == ("auto",) and shaped:
        raise NearkinError("--metric auto learns its own weights and scales. Leave those out, or name a distance.")
    if options.metric != ("auto",) and (options.metric or shaped):
        distance, table = fit_distance(job, source)
        return imputer.set_params(metric=FrozenEstimator(distance), n_neighbors=neighbour_count(k, len(source))).fit(
            table
        )
    imputer.set_params(kinds=kinds_in(job, source), n_neighbors=neighbour_count(k, len(source)) if k else "auto")
    job.tell_kinds(source, imputer.fit(source.table()).metric_.schema_.kind_by_column)
    return imputer


def _filled_rows(incomplete: Source, filled: pl.DataFrame, name: str) -> pl.Series:
    return (nan_as_null(incomplete.values[name]).is_null() & nan_as_null(filled[name]).is_not_null()).arg_true()


def _tell_errors(job: Job, imputer: KNNImputer, source: Source) -> None:
    lines = imputer.check(source.table(), job.options.seed).rows()
    if lines:
        say("Errors on known cells that were hidden, beside those of the column's mean or mode:")
    for name, measure, hidden, error, baseline in lines:
        spec = ".0%" if measure == "share wrong" else ".4g"
        say(f"  {name}: {measure} {error:{spec}} against {baseline:{spec}}, on {counted(hidden, 'cell')}")


def _results(
    job: Job,
    incomplete: Source,
    like: Source,
    tables: list[Any],
    names: list[str],
    added: list[pl.Series],
    numbered: bool,
) -> pl.DataFrame:
    """Return the file's own cells with each table's new values, one table under the other."""

    def result(number: int, filled: pl.DataFrame) -> pl.DataFrame:
        rows = {name: _filled_rows(incomplete, filled, name) for name in names}
        columns = [incomplete.with_values(own, filled[name][own], job.typed, like) for name, own in rows.items()]
        table = job.with_columns(incomplete, *added).with_columns(columns)
        return table.select(pl.lit(number).alias(free_name("draw", table.columns)), pl.all()) if numbered else table

    return pl.concat([result(*pair) for pair in enumerate(tables, 1)], how="vertical_relaxed")

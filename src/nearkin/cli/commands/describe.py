"""`nearkin describe`."""

from typing import Any, cast

import numpy as np
import polars as pl

import nearkin
from nearkin.cli.fitting import fit_distance, targets
from nearkin.cli.job import Job
from nearkin.cli.source import nan_as_null
from nearkin.distances import Distance
from nearkin.features.recode import equal_frequency_bins
from nearkin.files import Document
from nearkin.table import Table

_SAMPLED_CELLS = 1_000_000
_MOST_PAIRS = 20_000
_BINS = 5
_EXAMPLES = 3


def run(job: Job, file: str) -> None:
    """Write a line for each column of a file."""
    (document,) = job.read(file)

    distance, table = fit_distance(job, document)
    shares = _shares(distance, document, job.options.seed)
    associations = _associations(distance, table, targets(job, document)) if job.options.target else None
    lines, kinds = [], distance.schema_.kind_by_column
    # A location's or an interval's figures stand with its first column.
    owners = {own.name: own.name for own in distance.schema_.fields} | {
        own.names[0]: own.name for own in distance.schema_.compounds
    }
    for column in document.values:
        name, present = column.name, nan_as_null(column).drop_nulls()
        line = {"column": name, "kind": job.role(name, kinds[name]), "gaps": len(column) - len(present)}
        line |= {"distinct": present.n_unique(), "values": _values(present, kinds[name])}
        line |= {"weight": distance.weights_.get(owners[name]), "share": shares.get(str(owners[name]))}
        lines.append(line | ({} if associations is None else {"link": associations.get(name)}))
    job.write(pl.DataFrame(lines, infer_schema_length=None, nan_to_null=True))


def _values(present: pl.Series, kind: str) -> str | None:
    """Give the range of a quantity, and the commonest of other values."""
    if present.is_empty() or present.dtype.is_nested():
        return None
    if kind != "nominal" and (present.dtype.is_numeric() or present.dtype.is_temporal()):
        return f"{present.min()!s} to {present.max()!s}"
    distinct = present.unique(maintain_order=True).to_list()
    commonest = (-present.unique_counts().cast(int).to_numpy()).argsort(kind="stable")[:_EXAMPLES]
    return ", ".join(str(distinct[at]) for at in commonest) + ", ..." * (len(distinct) > _EXAMPLES)


def _shares(distance: Distance, document: Document, seed: int) -> dict[str, float]:
    """Share out the mean distance over all pairs of rows, or over a sample of them."""
    rows, pairs = len(document), min(_MOST_PAIRS, max(1000, _SAMPLED_CELLS // document.values.width))
    if rows * (rows - 1) // 2 <= pairs:
        first, second = np.triu_indices(rows, 1)
    else:
        rng = np.random.default_rng(seed)
        first = rng.integers(rows, size=pairs)
        second = (first + rng.integers(1, rows, size=pairs)) % rows
    parts = cast(pl.DataFrame, distance.explain(document.values[first], document.values[second]))
    sums = np.nansum(parts.to_numpy(), axis=0)
    return dict(zip(parts.columns, (sums / (sums.sum() or 1)).tolist(), strict=True))


def _associations(distance: Distance, table: Table, target: pl.Series) -> dict[str, float]:
    """Return Cramér's V between the target and each column of the distance."""
    if target.count() < 3:
        return {}
    fields = distance.schema_.used
    columns = zip(fields, distance.schema_.values(table, fields), strict=True)
    binned = pl.DataFrame({str(field.name): _categories(values, field.is_category) for field, values in columns})
    classes = _categories(target, not (target.dtype.is_numeric() or target.dtype.is_temporal()))
    associations = nearkin.cramers_v(binned, classes, kinds=["nominal"] * binned.width)
    return dict(zip(associations["column"], associations["cramers_v"].fill_nan(None), strict=True))


def _categories(values: Any, is_category: bool) -> pl.Series:
    """Number the categories, or cut a quantity with many values into equally common bins."""
    values = pl.Series(values, nan_to_null=True)
    count = values.count()
    if is_category or values.drop_nulls().n_unique() <= min(2 * _BINS, count - 1):
        return values.rank("dense")
    bins = min(_BINS, max(2, count // 2))  # classes of one row each would be linked to everything
    return pl.Series(equal_frequency_bins(values.rank("dense").cast(float).to_numpy(), bins), nan_to_null=True)

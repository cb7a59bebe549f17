"""`nearkin describe`."""

from typing import TYPE_CHECKING, Any

from nearkin.cli.options import File

if TYPE_CHECKING:
    import polars as pl

    from nearkin.cli.job import Job
    from nearkin.distances import Distance
    from nearkin.files import Document

_SAMPLED_CELLS = 1_000_000
_MOST_PAIRS = 50_000
_BINS = 5
_EXAMPLES = 3


def describe(job: "Job", file: File) -> None:
    """Show how each column is read, and how much it counts.

    For each column: its kind, its numbers of gaps and of distinct values, its weight, and its share of the mean
    distance between two rows. With --target, also its link to that column, from 0 to 1: Cramér's V, with quantities
    cut into fifths.

    \b
    Example:
      nearkin describe patients.csv --target diagnosis
    """
    (document,) = job.read(file)

    import polars as pl

    from nearkin.cli.fitting import fit_distance
    from nearkin.cli.waiting import working

    distance, _ = fit_distance(job, document)
    with working(None):
        shares = _shares(distance, document, job.options.seed)
    links = _links(job, distance, document) if job.options.target else None
    lines = []
    for column in document.values:
        name, present = column.name, (column.fill_nan(None) if column.dtype.is_float() else column).drop_nulls()
        line = {"column": name, "kind": job.role(name, distance.kinds_[name]), "gaps": len(column) - len(present)}
        line |= {"distinct": present.n_unique(), "values": _values(present, distance.kinds_[name])}
        line |= {"weight": distance.weights_.get(name), "share": shares.get(name)}
        lines.append(line | ({} if links is None else {"link": links.get(name)}))
    job.write(pl.DataFrame(lines, infer_schema_length=None, nan_to_null=True))


def _values(present: "pl.Series", kind: str) -> str | None:
    """Give the range of a quantity, and the commonest of other values."""
    if present.is_empty() or present.dtype.is_nested():
        return None
    if kind != "nominal" and (present.dtype.is_numeric() or present.dtype.is_temporal()):
        return f"{present.min()!s} to {present.max()!s}"
    distinct = present.unique(maintain_order=True).to_list()
    commonest = (-present.unique_counts().cast(int).to_numpy()).argsort(kind="stable")[:_EXAMPLES]
    return ", ".join(str(distinct[at]) for at in commonest) + ", ..." * (len(distinct) > _EXAMPLES)


def _shares(distance: "Distance", document: "Document", seed: int) -> dict[str, float]:
    """Share out the mean distance over all pairs of rows, or over a sample of them."""
    import numpy as np

    rows, pairs = len(document), min(_MOST_PAIRS, max(1000, _SAMPLED_CELLS // document.values.width))
    if rows * (rows - 1) // 2 <= pairs:
        first, second = np.triu_indices(rows, 1)
    else:
        rng = np.random.default_rng(seed)
        first = rng.integers(rows, size=pairs)
        second = (first + rng.integers(1, rows, size=pairs)) % rows
    parts = distance.explain(document.values[first], document.values[second])
    sums = np.nansum(parts.to_numpy(), axis=0)
    return dict(zip(parts.columns, (sums / (sums.sum() or 1)).tolist(), strict=True))


def _links(job: "Job", distance: "Distance", document: "Document") -> dict[str, float]:
    import polars as pl

    from nearkin import cramers_v
    from nearkin.cli.fitting import targets
    from nearkin.table import as_table

    def categories(values: Any, is_category: bool) -> pl.Series:
        values = pl.Series(values, nan_to_null=True)
        count = values.count()
        if is_category or values.drop_nulls().n_unique() <= min(2 * _BINS, count - 1):
            return values.rank("dense")
        bins = min(_BINS, max(2, count // 2))  # classes of one row each would be linked to everything
        return (values.rank("min").cast(int) - 1) * bins // max(1, count)

    fields, target = distance.schema_.used, targets(job, document)
    if target.count() < 3:
        return {}
    columns = zip(fields, distance.schema_.values(as_table(document.values), fields), strict=True)
    table = pl.DataFrame({str(field.name): categories(values, field.is_category) for field, values in columns})
    classes = categories(target, not (target.dtype.is_numeric() or target.dtype.is_temporal()))
    links = cramers_v(table, classes, kinds=["nominal"] * table.width)
    return dict(zip(links["column"], links["cramers_v"].fill_nan(None), strict=True))

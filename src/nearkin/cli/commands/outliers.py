"""`nearkin outliers`."""

from pathlib import Path
from typing import Literal

import numpy as np
import polars as pl
from sklearn.frozen import FrozenEstimator

from nearkin.arrays import Ints
from nearkin.cli.fitting import check_columns, fit_distance
from nearkin.cli.job import Job
from nearkin.cli.notes import say
from nearkin.cli.source import Source
from nearkin.messages import counted
from nearkin.outliers import OutlierDetector
from nearkin.waiting import working

_TOLD = 10


def run(
    job: Job, file: str, query: str | None, contamination: float | None, save: Path | None, model: Path | None
) -> None:
    """Write a file's rows with their scores, and with a reason for each outlier."""
    detector = job.load(model, (OutlierDetector,), query=query, contamination=contamination, save=save)
    documents = job.read(file, query, pages=[save])
    fitted, judged = documents[0], documents[-1]
    job.expect(len(judged), judged.cells.width + 3)
    distance, table = (detector.metric_, None) if model else fit_distance(job, fitted, "robust")
    check_columns(distance, judged)
    share: float | Literal["auto"] = "auto" if contamination is None else contamination
    with working("Scoring the rows", measured=False):
        detector = detector or OutlierDetector(metric=FrozenEstimator(distance), contamination=share).fit(table)
        scores = -detector.score_samples(judged.values) if query or model else detector.outlier_scores_
        flags = scores > detector.threshold_
        rows = np.argsort(-scores, kind="stable")[: flags.sum()]
        reasons = _reasons(detector, judged, rows)
    job.save(detector, save)

    say(f"Found {counted(len(rows), 'outlier')}, with a score over {detector.threshold_:.1f}.")
    for label, reason in zip(job.labels(judged, typed=False).gather(rows[:_TOLD]), reasons, strict=False):
        say(f"  {job.options.id or 'row'} {label}: {reason}")
    column = pl.repeat(None, len(judged), dtype=pl.String, eager=True).scatter(
        rows, pl.Series(reasons, dtype=pl.String)
    )
    added = pl.Series("outlier_score", scores), pl.Series("outlier", flags), column.alias("reason")
    job.write(job.with_columns(judged, *added))


def _reasons(model: OutlierDetector, source: Source, rows: Ints) -> list[str]:
    """Return the cells to blame in some rows, with truth values in the file's own words."""
    truths = {
        name: dict(zip(("False", "True"), source.worded(pl.Series(name, [False, True])), strict=True))
        for name, dtype in source.values.schema.items()
        if dtype == pl.Boolean
    }
    reasons: list[list[str]] = [[] for _ in rows]
    for cell in model.blames(source.values[rows]):
        value, *usual = (truths.get(str(cell.column), {}).get(text) or text for text in (cell.value, *cell.usual))
        reasons[cell.row].append(str(cell._replace(value=value, usual=usual)))
    return ["; ".join(cells) or "far from all other rows, though no cell stands out" for cells in reasons]

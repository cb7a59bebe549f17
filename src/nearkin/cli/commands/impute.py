"""`nearkin impute`."""

from sklearn.frozen import FrozenEstimator

from nearkin.cli.fitting import check_columns, fit_distance, neighbour_count
from nearkin.cli.job import Job
from nearkin.cli.notes import counted, say
from nearkin.cli.source import nan_as_null
from nearkin.cli.waiting import working
from nearkin.impute import KNNImputer
from nearkin.messages import listing


def run(job: Job, file: str, donors: str | None, k: int | None, fill_all: bool) -> None:
    """Write a file's cells with the missing values filled."""
    documents = job.read(file, donors)
    incomplete, fitted = documents[0], documents[-1]
    job.expect(*incomplete.cells.shape)

    k = neighbour_count(k, len(fitted))
    distance, table = fit_distance(job, fitted)
    check_columns(distance, fitted, incomplete)
    with working("Filling the missing values"):
        imputer = KNNImputer(k, metric=FrozenEstimator(distance), fill_all=fill_all).fit(table)
        filled = imputer.transform(incomplete.values if donors else table)

    columns, counts = [], {}
    for name in map(str, distance.weights_):
        before, after = nan_as_null(incomplete.values[name]), nan_as_null(filled[name])
        if len(rows := (before.is_null() & after.is_not_null()).arg_true()):
            columns.append(incomplete.with_values(rows, after[rows], job.typed, like=fitted))
            counts[name] = len(rows)
    where = listing((f"{name} ({count:,})" for name, count in counts.items()), str)
    say(f"Filled {counted(sum(counts.values()), 'missing value')}: {where}." if counts else "No value was filled.")
    job.write(job.with_columns(incomplete).with_columns(columns))

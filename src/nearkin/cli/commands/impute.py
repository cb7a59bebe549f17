"""`nearkin impute`."""

from typing import TYPE_CHECKING, Annotated

from nearkin.cli.notes import counted, first_few, say
from nearkin.cli.options import File, option

if TYPE_CHECKING:
    from nearkin.cli.job import Job


def impute(
    job: "Job",
    file: File,
    donors: Annotated[str | None, option("--donors", "FILE", "Rows to take values from. By default, FILE's.")] = None,
    k: Annotated[int | None, option("-k", "N", "How many rows give a value for a gap. By default, 5.", min=1)] = None,
) -> None:
    """Fill the gaps from the nearest rows.

    A gap gets the mean of a quantity, the median level or the commonest category. All other cells stay as they are.

    \b
    Example:
      nearkin impute survey.xlsx --id respondent --ordinal health=poor,fair,good -o complete.xlsx
    """
    documents = job.read(file, *filter(None, [donors]))
    gappy, fitted = documents[0], documents[-1]
    job.expect(*gappy.cells.shape)

    from nearkin import KNNImputer
    from nearkin.cli.fitting import check_columns, fit_distance, frozen, neighbour_count
    from nearkin.cli.waiting import working

    k = neighbour_count(k, len(fitted))
    distance, table = fit_distance(job, fitted)
    check_columns(distance, fitted, gappy)
    with working("Filling the gaps"):
        imputer = KNNImputer(k, metric=frozen(distance), n_jobs=job.options.jobs).fit(table)
        filled = imputer.transform(gappy.values if donors else table)

    columns, counts = [], {}
    for name in map(str, distance.weights_):
        before, after = (c.fill_nan(None) if c.dtype.is_float() else c for c in (gappy.values[name], filled[name]))
        if len(rows := (before.is_null() & after.is_not_null()).arg_true()):
            columns.append(gappy.with_values(rows, after[rows], job.typed, like=fitted))
            counts[name] = len(rows)
    where = first_few(f"{name} ({count:,})" for name, count in counts.items())
    say(f"Filled {counted(sum(counts.values()), 'gap')}: {where}." if counts else "No gap was filled.")
    job.write(job.with_columns(gappy).with_columns(columns))

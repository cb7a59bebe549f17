"""`nearkin match`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from nearkin.cli.columns import is_number, listed_columns, numbers_by_column
from nearkin.cli.notes import counted, first_few, say
from nearkin.cli.options import Texts, option

if TYPE_CHECKING:
    from nearkin.cli.job import Job


def match(
    job: "Job",
    cases_file: Annotated[str, typer.Argument(metavar="CASES", help="The rows to find matches for.")],
    pool_file: Annotated[str, typer.Argument(metavar="POOL", help="The rows to choose from.")],
    k: Annotated[int, option("-k", "N", "How many rows each case should get. By default, 1.", min=1)] = 1,
    method: Annotated[str, option("--method", "NAME", "optimal (the default) or greedy.")] = "optimal",
    replace: Annotated[bool, option("--replace", None, "Let a row serve several cases.")] = False,
    exact: Annotated[Texts, option("--exact", "COLUMNS", "Columns in which a pair must agree.")] = None,
    caliper: Annotated[
        Texts, option("--caliper", "[COLUMN=]NUMBER", "The greatest distance, or difference in a column.")
    ] = None,
    balance: Annotated[Path | None, option("--balance", "FILE", "Write the balance before and after.")] = None,
) -> None:
    """Pair cases with like rows from a pool.

    The result has the columns case, rank, match and distance. A case that got no row has one line, with only its name.

    \b
    Example:
      nearkin match treated.csv controls.csv --id patient -k 2 --exact sex --caliper age=3 -o pairs.csv
    """
    cases, pool = job.read(cases_file, pool_file, tables=[balance])
    job.expect(len(cases) * min(k, len(pool)), 4)
    case_labels, pool_labels, names = job.labels(cases), job.labels(pool), cases.values.columns
    exact_columns = listed_columns("--exact", exact, names)
    radii = [float(text) for text in caliper or () if is_number(text)]
    widths = numbers_by_column("--caliper", [text for text in caliper or () if not is_number(text)], names)

    import polars as pl

    import nearkin
    from nearkin.cli.fitting import make_distance
    from nearkin.cli.screen import show_table
    from nearkin.cli.waiting import working
    from nearkin.files import write_table

    distance = make_distance(job, cases)
    if distance.needs_y:
        raise ValueError("Matching takes a distance that needs no target, such as gower or heom.")
    with working("Matching", measured=False):
        matching = nearkin.match(
            cases.values,
            pool.values,
            k,
            method=method,
            replace=replace,
            exact=exact_columns,
            caliper=[*radii, widths],
            metric=distance,
            n_jobs=job.options.jobs,
        )
    job.tell_kinds(cases, matching.metric.kinds_)
    unmatched = case_labels[matching.unmatched["case_row"]]
    say(f"Matched {len(cases) - len(unmatched):,} of {counted(len(cases), 'case')}, from {counted(len(pool), 'row')}.")
    if len(unmatched):
        say(f"Unmatched: {first_few(map(str, unmatched))}")
    if balance:
        write_table([matching.balance.fill_nan(None)], balance)
    else:
        show_table(matching.balance.select("column", "level", "smd_before", "smd_after"), stderr=True)
    lines = pl.concat([matching.pairs, matching.unmatched], how="diagonal_relaxed").sort(
        "case_row", maintain_order=True
    )
    matches = pool_labels.gather(lines["pool_row"])
    job.write(lines.select(case=case_labels[lines["case_row"]], rank="rank", match=matches, distance="distance"))

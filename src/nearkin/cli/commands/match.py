"""`nearkin match`."""

from pathlib import Path

import polars as pl

from nearkin.cli.columns import listed_columns, numbers_by_column
from nearkin.cli.fitting import make_distance
from nearkin.cli.job import Job
from nearkin.cli.notes import counted, say
from nearkin.cli.options import Texts
from nearkin.cli.parsing import is_number
from nearkin.cli.screen import show_table
from nearkin.cli.waiting import working
from nearkin.files import write_table
from nearkin.matching import match
from nearkin.messages import NearkinError, listing


def run(
    job: Job,
    cases_file: str,
    pool_file: str,
    k: int,
    method: str,
    replace: bool,
    exact: Texts,
    caliper: Texts,
    balance: Path | None,
    pool_weights: Path | None,
) -> None:
    """Write the pairs, and a line for each case that has none."""
    cases, pool = job.read(cases_file, pool_file, tables=[balance, pool_weights])
    job.expect(len(cases) * min(k, len(pool)), 4)
    case_labels, pool_labels, names = job.labels(cases), job.labels(pool), cases.values.columns
    exact_columns = listed_columns("--exact", exact, names)
    radii = [float(text) for text in caliper if is_number(text)]
    widths = numbers_by_column("--caliper", [text for text in caliper if not is_number(text)], names)

    distance = make_distance(job, cases)
    if distance.needs_y:
        raise NearkinError("Matching takes a distance that needs no target, such as gower or heom.")
    with working("Matching", measured=False):
        matching = match(
            cases.values,
            pool.values,
            k,
            method=method,
            replace=replace,
            exact=exact_columns,
            caliper=[*radii, widths],
            id=job.options.id,
            metric=distance,
            random_state=job.options.seed,
        )
    job.tell_kinds(cases, matching.metric.kinds_)
    unmatched = case_labels[matching.unmatched["case_row"]]
    say(f"Matched {len(cases) - len(unmatched):,} of {counted(len(cases), 'case')}, from {counted(len(pool), 'row')}.")
    if len(unmatched):
        say(f"Unmatched: {listing(unmatched, str)}")
    if balance:
        write_table([matching.balance.fill_nan(None)], balance)
    else:
        flags = pl.when("imbalanced").then(pl.lit("yes")).alias("imbalanced")
        show_table(matching.balance.select("column", "level", "smd_before", "smd_after", flags), stderr=True)
    if pool_weights:
        write_table([pl.DataFrame({"match": pool_labels, "weight": matching.pool_weights})], pool_weights)
    lines = pl.concat([matching.pairs, matching.unmatched], how="diagonal_relaxed")
    lines = lines.sort("case_row", maintain_order=True)
    matches = pool_labels.gather(lines["pool_row"])
    job.write(lines.select(case=case_labels[lines["case_row"]], rank="rank", match=matches, distance="distance"))

"""`nearkin match`."""

import warnings
from pathlib import Path
from typing import Any, cast

import polars as pl

from nearkin.cli.columns import calipers, check_column, listed_columns
from nearkin.cli.fitting import kinds_in, make_distance
from nearkin.cli.job import Job, write_report
from nearkin.cli.notes import say
from nearkin.cli.options import Texts
from nearkin.cli.screen import show_table
from nearkin.cli.source import Source
from nearkin.distances import METRICS
from nearkin.files import write_table
from nearkin.matching import Matching, Study, match
from nearkin.matching.measures import OWN_METRICS
from nearkin.messages import NearkinError, check_choice
from nearkin.waiting import working


def run(
    job: Job,
    file: str,
    pool_file: str | None,
    treatment: str | None,
    outcome: Texts,
    covariates: Texts,
    exact: Texts,
    caliper: Texts,
    balance: Path | None,
    pool_weights: Path | None,
    report: Path | None,
    **options: Any,
) -> None:
    """Write a study's matched rows, or the pairs of two files."""
    if (pool_file is None) == (treatment is None):
        raise NearkinError("Give either one file and its --treatment, or a file of cases and a POOL.")
    sources = job.read(file, pool_file, tables=[balance, pool_weights], pages=[report])
    cases, pool, names = sources[0], sources[-1], sources[0].values.columns
    if pool_file:
        job.expect(len(cases) * min(options["k"], len(pool)), 4)
    pool_labels, outcomes = job.labels(pool), listed_columns("--outcome", outcome, names)
    options |= {
        "treatment": treatment and check_column("--treatment", treatment, names),
        "outcome": outcomes or None,
        "covariates": listed_columns("--covariates", covariates, names) or None,
        "exact": listed_columns("--exact", exact, names),
        "caliper": calipers(caliper, names),
        "id": job.options.group or job.options.id,
        "metric": _metric(job, cases, "tuned" if treatment else "gower"),
        "kinds": kinds_in(job, cases),
        "random_state": job.options.seed,
    }
    with working("Matching", measured=False), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "After matching")  # the verdict says so
        matching = match(cases.values, pool.values if pool_file else None, **options)
    job.tell_kinds(cases, {name: kind for name, kind in matching.kinds.items() if name not in [treatment, *outcomes]})
    _tell_balance(matching, balance)
    say(matching.verdict)
    has_sets = matching.pairs["case_row"].n_unique() > 1
    effects = [matching.effect(name) for name in outcomes] if isinstance(matching, Study) and has_sets else []
    for effect in effects:
        say(repr(effect))
    if pool_weights:
        write_table([pl.DataFrame({"match": pool_labels, "weight": matching.pool_weights})], pool_weights)
    if report:
        from nearkin.cli.match_page import match_page  # loads Matplotlib

        write_report(match_page(cases, matching, effects, options).html, report)
    if isinstance(matching, Study):
        added = matching.data[:, -3:]
        job.write(job.with_columns(cases)[added[:, 0]].hstack(added))
    else:
        job.write(_pairs(matching, job.labels(cases), pool_labels))


def _metric(job: Job, cases: Source, default: str) -> Any:
    name, *others = job.options.metric or [default]
    name = name.lower()
    if not others and "," not in name:
        check_choice("metric", name, [*OWN_METRICS, *METRICS])
    if name in (*OWN_METRICS, "auto") and not others:
        if job.weights or job.options.p is not None or job.options.scale:
            raise NearkinError(f"The distance {name} takes no --weight, --p or --scale. For those, use --metric heom.")
        return name
    if (distance := make_distance(job, cases)).needs_y:
        raise NearkinError("Matching takes a distance that needs no target, such as gower or heom.")
    return distance


def _tell_balance(matching: Matching, path: Path | None) -> None:
    if path:
        write_table([matching.balance.fill_nan(None)], path)
    else:
        flags = pl.when("imbalanced").then(pl.lit("yes")).alias("imbalanced")
        show_table(
            matching.balance.select("column", "level", pl.col("smd_before", "smd_after").round(3), flags), stderr=True
        )


def _pairs(matching: Matching, case_labels: pl.Series, pool_labels: pl.Series) -> pl.DataFrame:
    """Return the pairs, and a line for each case that has none."""
    lines = pl.concat(cast(list[pl.DataFrame], [matching.pairs, matching.unmatched]), how="diagonal_relaxed")
    lines = lines.sort("case_row", maintain_order=True)
    matches = pool_labels.gather(lines["pool_row"])
    return lines.select(case=case_labels[lines["case_row"]], rank="rank", match=matches, distance="distance")

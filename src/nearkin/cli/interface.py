"""The commands as the user sees them: their arguments, options and help."""

import importlib
import os
import sys
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Any, get_args

import click

import nearkin
from nearkin.cli.options import COUNT, Shared, option, repeated

_FILE = click.argument("file")
_TASK = option("--task", "NAME", "classification or regression. By default, the target decides.", default="auto")
_SHARE = click.FloatRange(0, 1, min_open=True, max_open=True)
_SCHEDULER = option("--scheduler", "ADDRESS", "Run on this Dask cluster, or on a local one. FILE is then Parquet.")

_SAVE = option("--save", "FILE", "Save the fitted model, which may hold the rows.", Path)
_MODEL = option("--model", "FILE", "Use a saved model. FILE then has the rows to ask about.", Path)
_EXACT = repeated("--exact", "COLUMNS", "Columns in which a pair must agree.")


class _Unsorted(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_Unsorted,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(nearkin.__version__, message="%(prog)s %(version)s")
@click.pass_context
def program(context: click.Context) -> None:
    """Find the nearest rows of tables that mix numbers, categories, dates and missing values.

    Tables are CSV, TSV, Excel, Parquet, ARFF, SPSS, Stata or SAS files, or - for standard input.

    \b
    Examples:
      nearkin describe patients.csv
      nearkin neighbors patients.csv -k 10 --id patient -o nearest.csv
      nearkin neighbors --help
    """
    if context.invoked_subcommand is None:
        print(context.get_help())


def _command(declaration: Callable[[], None]) -> None:
    """Add a command. It calls `run` in its module of `commands`, with a `Job` of the shared options and its own."""

    @program.command(
        epilog="A table is a CSV, TSV, Excel, Parquet, ARFF, SPSS, Stata or SAS file, or - for standard input."
    )
    @wraps(declaration)
    def command(**given: Any) -> None:
        shared = Shared(**{field.name: given.pop(field.name) for field in fields(Shared)})
        if shared.jobs and "polars" not in sys.modules:  # libraries size their thread pools as they load
            os.environ |= dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS"), str(shared.jobs))
        from nearkin.cli.job import Job
        from nearkin.engine.runtime.threads import limited_to

        with limited_to(shared.jobs):
            importlib.import_module(f"nearkin.cli.commands.{declaration.__name__}").run(Job(shared), **given)

    for field in fields(Shared):
        _, add_option = get_args(field.type)
        add_option(command)


@_command
@_FILE
def describe() -> None:
    """Show how each column is read, and how much it counts.

    For each column: its kind, its numbers of missing and of distinct values, its weight, and its share of the mean
    distance between two rows. With --target, also its link to that column, from 0 to 1: Cramér's V, with quantities
    cut into fifths.

    \b
    Example:
      nearkin describe patients.csv --target diagnosis
    """


@_command
@_FILE
@option("--query", "FILE", "Rows to look up. By default, those of FILE.")
@option("-k", "N", "How many neighbours. By default, 5.", COUNT)
@_EXACT
@repeated("--caliper", "[COLUMN=]NUMBER", "The greatest difference in a column, or the greatest distance.")
@option("--before", "COLUMN", "Only rows that are earlier than the query in this column.")
@option("--show", None, "Add each neighbour's cells, and where it differs most.")
@_SAVE
@_MODEL
@_SCHEDULER
def neighbors() -> None:
    """List each row's nearest rows.

    The result has the columns query, rank, neighbor and distance. With --group, no row of the query's own is listed.

    \b
    Examples:
      nearkin neighbors patients.csv -k 10 --id patient -o nearest.csv
      nearkin neighbors visits.csv --id visit --group patient --exact sex --before admitted --show --save visits.nk
      nearkin neighbors today.csv --model visits.nk --show
      nearkin neighbors homes.xlsx --query wanted.csv --weight price=3 --ordinal size=S,M,L
    """


@_command
@_FILE
@option("--query", "FILE", "The matrix's rows. By default, those of FILE.")
@_SAVE
@option("--model", "FILE", "Use a saved distance.", Path)
def matrix() -> None:
    """Write the distance between every two rows.

    The matrix has a column for each row of FILE. A pair with nothing to compare is left empty.

    \b
    Example:
      nearkin matrix plants.csv --id species --nominal habitat -o distances.csv
    """


@_command
@_FILE
@option("--query", "FILE", "Rows to predict. By default, those of FILE that have no target.")
@option("-k", "N", "How many rows vote. By default, the best number.", COUNT)
@_TASK
@option("--probabilities", None, "Add a column for each class.")
@option("--coverage", "SHARE", "Add an interval, or the possible classes, that holds the truth so often.", _SHARE)
@option("--sample-weight", "COLUMN", "Multiply each row's vote by this column.")
@option("--class-weight", "CLASS=NUMBER", "Multiply a class's votes, or say balanced.", multiple=True)
@option("--no-adjust", None, "Don't adjust the neighbours for how they differ.")
@option("--explain", "FILE", "Write the rows behind each prediction.", Path)
@_SAVE
@_MODEL
@_SCHEDULER
def predict() -> None:
    """Predict a class or a number from the nearest rows.

    The result is the query's own cells with a column `predicted`, and for classes its `probability`. The distance
    is learned from the target, unless --metric names another. Queries that have a target are scored.

    \b
    Examples:
      nearkin predict known.csv --query new.csv --target diagnosis --id patient -o predicted.csv
      nearkin predict sold.csv --query offered.csv --target price --coverage 0.9 --explain comparables.csv
    """


@_command
@_FILE
@option("--donors", "FILE", "Rows to take values from. By default, FILE's.")
@option("-k", "N", "How many donors fill a missing value.", COUNT)
@repeated("--columns", "COLUMNS", "Fill only these.")
@option("--draws", "N", "Write N copies with random donors' values, for statistics.", COUNT)
@option("--indicators", None, "Add columns that say which values were missing.")
@option("--no-check", None, "Don't measure the errors on known cells.")
@option("--fill-all", None, "Also fill a category where another column rules it out.")
@_SAVE
@_MODEL
def impute() -> None:
    """Fill the missing values from the nearest rows.

    A missing value gets a best guess, under a distance that is learned for its column unless --metric names one. All
    other cells stay as they are. Best guesses shrink a column's spread, so for means and models use --draws.

    \b
    Examples:
      nearkin impute trial.csv --id patient --draws 20 -o draws.csv
      nearkin impute survey.xlsx --id respondent --ordinal health=poor,fair,good -o complete.xlsx
    """


@_command
@_FILE
@option("-k", "N", "How many clusters, or a range to choose from. By default, 2-8.")
@option("--method", "NAME", "kmeans (the default), kmedoids, neural-gas, agglomerative or hdbscan.", default="kmeans")
@option("--linkage", "NAME", "For agglomerative: average (the default), ward, complete or single.")
@option("--min-cluster-size", "N", "For hdbscan: the fewest rows of a cluster. By default, 2% of all.", COUNT)
@option("--min-samples", "N", "For hdbscan: the rows by which density is judged. By default, up to 15.", COUNT)
@option("--profiles", "FILE", "Write how each cluster differs in each column.", Path)
@option("--centers", "FILE", "Write the centre of each cluster.", Path)
@option("--report", "FILE", "Write a page with the verdict, a map and profiles, as HTML.", Path)
@_SAVE
@_MODEL
def cluster() -> None:
    """Group the rows into clusters, and say what sets each apart.

    The result is the file's own cells with a column `cluster`. Columns count by how clearly they show groups,
    unless you name a --metric. Of a range, the best k is taken; if no clusters are found, all rows stay in one.
    hdbscan finds the number of clusters itself, and gives -1 to the rows that are in none.

    \b
    Examples:
      nearkin cluster customers.csv -k 4 --id customer -o segments.xlsx
      nearkin cluster customers.csv -k 2-10 --method kmedoids --report segments.html -o segments.csv
    """


@_command
@_FILE
@option("--query", "FILE", "Rows to judge by those of FILE. By default, FILE's own.")
@option("--contamination", "SHARE", "The share of FILE's rows that are outliers. By default, those far out.", float)
@_SAVE
@_MODEL
def outliers() -> None:
    """Find the rows that don't fit, and the cells to blame.

    The result is the file's own cells with `outlier_score` (higher is stranger), `outlier`, and for each outlier a
    `reason` such as "age 340, usually 31 to 45".

    \b
    Example:
      nearkin outliers patients.csv --id patient -o checked.xlsx
    """


@_command
@_FILE
@option(
    "--threshold", "NUMBER", "The greatest distance between copies. By default, it is chosen.", click.FloatRange(0, 1)
)
@option("--pairs", "FILE", "Write each pair of copies, with its differences.", Path)
@option("--drop", None, "Write only the first row of each record.")
def duplicates() -> None:
    """Group the rows that are the same record, despite typos.

    The result is the file's own cells with `record`, a number that copies share, and `duplicate_of`, which names the
    first row of a copy's record.

    \b
    Example:
      nearkin duplicates customers.csv --id customer --pairs pairs.csv -o checked.xlsx
    """


@_command
@_FILE
@click.argument("pool_file", metavar="[POOL]", required=False)
@option("--treatment", "COLUMN", "Tells the cases in FILE from their possible controls.")
@option("--treated", "VALUE", "The cases' treatment, if not 1, true, yes or treated.")
@repeated("--outcome", "COLUMNS", "What the treatment may have changed.")
@repeated("--covariates", "COLUMNS", "What to match on. By default, all other columns.")
@option("-k", "N", "How many rows each case should get. By default, 1.", COUNT, default=1)
@option("--method", "NAME", "optimal (the default) or greedy.", default="optimal")
@option("--replace", None, "Let a row serve several cases.")
@_EXACT
@repeated("--caliper", "[COLUMN=]NUMBER", "The greatest difference in a column, or in the propensity score.")
@option("--balance", "FILE", "Write the balance before and after.", Path)
@option("--pool-weights", "FILE", "Write each pool row's weight. With --replace, tied rows share it.", Path)
@option("--report", "FILE", "Write a page with the verdict, the effect and the balance, as HTML.", Path)
def match() -> None:
    """Match cases to like controls, and estimate a treatment's effect.

    With --treatment, FILE holds both. The result is the matched rows' own cells with the columns row, set and weight.
    The distance is tuned for balance, unless --metric names propensity, mahalanobis or another. A --caliper without a
    column is in standard deviations of the propensity score.

    With POOL, FILE holds the cases. The result has the columns case, rank, match and distance, and a case that got no
    row has one line, with only its name. Under a plain distance, a --caliper without a column is on that distance.

    \b
    Examples:
      nearkin match patients.csv --treatment drug --outcome cost --report study.html -o matched.csv
      nearkin match treated.csv controls.csv --id patient -k 2 --exact sex --caliper age=3 -o pairs.csv
    """


@_command
@click.argument("synthetic_file", metavar="SYNTHETIC")
@click.argument("real_file", metavar="REAL")
@option("--holdout", "FILE", "Real rows that the synthesiser has not seen.")
def privacy() -> None:
    """Check whether synthetic rows give real records away.

    The verdict counts exact copies and near-copies against what chance explains. The result has a line for each
    synthetic row: its closest real record, the distance, and whether it is a copy or a near_copy.

    \b
    Example:
      nearkin privacy synthetic.csv patients.csv --holdout unseen.csv --id patient -o closest.csv
    """


@_command
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@option("-k", "N", "How many rows vote: one number, or several as in 1,5,9.")
@option("--folds", "N", "The number of folds. By default, 10.", click.IntRange(min=2), default=10)
@option("--repeats", "N", "How often to shuffle and split. By default, once.", COUNT, default=1)
@repeated("--score", "NAMES", "accuracy, balanced_accuracy, r2, mean_error and others. The first ranks.")
@_TASK
@option("--report", "FILE", "Write a page with plots and tests, as HTML.", Path)
def compare() -> None:
    """Find which distance predicts a column best.

    All distances, or those listed as in --metric gower,hvdm, are cross-validated on the same folds. The result is
    their ranking, with a verdict on which differences are significant. Several files are tested together.

    \b
    Example:
      nearkin compare patients.csv --target diagnosis --group patient --report distances.html
    """

"""Cross-validate distances against each other."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any, Literal, NamedTuple

import joblib
import numpy as np
from sklearn.base import clone, is_clusterer
from sklearn.pipeline import Pipeline

from nearkin.checks import check_count, check_positive
from nearkin.distances import make_metric
from nearkin.engine.runtime.threads import limited_to, thread_count
from nearkin.evaluation.candidates import Metrics, name_candidates, settled_kinds
from nearkin.evaluation.comparison import Comparison
from nearkin.evaluation.crossval import Setup, run_fold
from nearkin.evaluation.estimators import read_ks, split_pipeline, wanted_task
from nearkin.evaluation.folds import Fold, make_folds
from nearkin.evaluation.problem import Problem, read_problem
from nearkin.evaluation.scores import read_scoring
from nearkin.evaluation.statistics import CORRECTIONS
from nearkin.evaluation.trial import Trial, describe_columns, gather
from nearkin.messages import NearkinError, check_choice, listing
from nearkin.neighbors import KNeighborsClassifier, KNeighborsRegressor
from nearkin.progress import progress_bar
from nearkin.table import Kinds, Name, Schema, TableLike, as_table, per_column
from nearkin.table.subjects import default_groups

_THREADED_FROM = 24_000  # cells


class _Job(NamedTuple):
    name: str
    problem: Problem
    folds: list[Fold]
    kinds: dict[Name, Any]
    columns: list[dict[str, Any]]
    notes: list[str]


def compare(
    X: TableLike | Mapping[str, tuple[TableLike, Any]],
    y: Any = None,
    *,
    metrics: Metrics = None,
    estimator: Any = None,
    n_neighbors: int | str | Iterable[int] | None = None,
    scoring: Any = None,
    cv: Any = 10,
    repeats: int = 1,
    groups: Any = None,
    kinds: Any = None,
    task: Literal["auto", "classification", "regression"] = "auto",
    correction: Literal["holm", "bonferroni"] | None = "holm",
    alpha: float = 0.05,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool = True,
) -> Comparison:
    """Find which distance predicts best, by cross-validating each on the same folds and testing the differences.

    Args:
        X: A table, or a mapping of names to `(X, y)` for several.
        y: Classes or numbers to predict. Rows without one are left out.
        metrics: Distances or their names, or a mapping of names to them. By default, all.
        estimator: A classifier, regressor or clusterer of this package, or a pipeline that ends in one. Each
            distance in turn replaces its `metric`. By default, the vote or mean of the nearest rows.
        n_neighbors: One k or several, which share one search. Distances are ranked at the k that is best on average.
            "auto" lets each choose its own within each fold. By default, the estimator's k; without an estimator,
            distances are ranked at 3, and also scored at 1, 5, 9 and 15.
        scoring: One score, several, or a mapping of names to them. The first ranks. Ours are "accuracy",
            "balanced_accuracy", "median_tpr", "recall_by_class", "r2" and "mean_error"; scikit-learn's work too.
        cv: A number of shuffled folds, stratified for classes; a scikit-learn splitter; or pairs of positions.
        repeats: How many times to shuffle and split.
        groups: A group for each row, which folds keep together. For several tables, a mapping by table.
        kinds: The kind, or the list of levels, of some columns. For several tables, a mapping by table.
        task: "classification" or "regression". By default, fractions or over 20 whole numbers are a quantity.
        correction: How p-values are corrected for the number of pairs: "holm", "bonferroni" or None.
        alpha: The level of significance. Intervals cover 1 - alpha.
        random_state: The seed of the folds.
        n_jobs: How many folds run at once, on threads unless `joblib.parallel_config` chooses another backend.
        progress: Whether a long run shows a bar, if it has a terminal or a notebook.

    Examples:
        >>> penguins = nk.datasets.load_penguins()
        >>> X, y = penguins.drop("species"), penguins["species"]
        >>> nk.compare(X, y, metrics=["gower", "hvdm"], cv=3).best
        'gower'
    """
    check_choice("task", task, ["auto", "classification", "regression"])
    check_choice("correction", correction, CORRECTIONS)
    if check_positive("alpha", alpha) >= 1:
        raise NearkinError(f"alpha is a level of significance, such as 0.05, not {alpha!r}.")
    candidates, repeats = name_candidates(metrics), check_count("repeats", repeats)
    steps, model = split_pipeline(estimator)
    wanted = wanted_task(model, task, scoring)
    cv = list(cv) if isinstance(cv, Iterator) else cv

    jobs = []
    for name, (table, targets, own_groups, own_kinds) in _by_table(X, y, groups, kinds).items():
        with _naming(name, several=y is None):
            notes: list[str] = []
            problem = read_problem(table, targets, own_groups, wanted, notes)
            if own_kinds is None and model is not None:
                own_kinds = make_metric(model.metric).kinds
            problem, settled, columns = _read_columns(problem, steps, own_kinds, notes)
            folds = make_folds(problem, cv, repeats, random_state, notes)
            jobs.append(_Job(name, problem, folds, settled, columns, notes))

    numeric = [job.name for job in jobs if job.problem.classes is None]
    if 0 < len(numeric) < len(jobs):
        raise NearkinError(
            f"The target is a quantity only in {listing(numeric)}. Compare those apart, or set the task."
        )
    ks, ranked_at = read_ks(n_neighbors, model, min(len(fold.train) for job in jobs for fold in job.folds))
    if model is None:
        model = (KNeighborsRegressor if numeric else KNeighborsClassifier)("auto", metric="gower")
    scorers = read_scoring(
        scoring, "clustering" if is_clusterer(model) else "regression" if numeric else "classification"
    )

    setups = [Setup(job.problem, steps, model, candidates, job.kinds, ks, scorers) for job in jobs]
    with limited_to(n_jobs):
        trials = list(_run(jobs, setups, n_jobs is None, progress))
    return Comparison(trials, scorers, ks, ranked_at, correction, alpha, jobs[0].problem.table.frame_library)


def _by_table(X: Any, y: Any, groups: Any, kinds: Any) -> dict[str, tuple[TableLike, Any, Any, Kinds]]:
    if y is not None:
        return {"table": (X, y, groups, kinds)}
    if not (
        isinstance(X, Mapping) and X and all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in X.values())
    ):
        raise NearkinError("Give a table and its target y, or a mapping of names to (X, y) for several tables.")
    for what, setting in (("groups", groups), ("kinds", kinds)):
        if setting is not None and not isinstance(setting, Mapping):
            raise NearkinError(f"With several tables, `{what}` must be a mapping by table.")
        for name in setting or ():
            check_choice(f"table in `{what}`:", name, X)
    return {str(name): (x, y, (groups or {}).get(name), (kinds or {}).get(name)) for name, (x, y) in X.items()}


@contextmanager
def _naming(table: str, several: bool) -> Iterator[None]:
    """Say in an error which table it is about."""
    try:
        yield
    except NearkinError as error:
        if several:
            raise NearkinError(f"Table {table!r}: ", *error.args) from error
        raise


def _read_columns(
    problem: Problem, steps: Pipeline | None, kinds: Kinds, notes: list[str]
) -> tuple[Problem, dict[Name, Any], list[dict[str, Any]]]:
    """Infer the columns' kinds once, so that all folds agree on them, find any groups, and describe the columns."""
    table = problem.table
    if steps is not None:
        table = as_table(clone(steps).fit_transform(table.native, problem.given_targets()))
    declared = per_column("kinds", kinds, table.names)
    if (own := problem.own_column) is not None and own not in declared:
        if own not in table.names:
            raise NearkinError(f"The target is also the column {own!r} of the table. Drop it from there.")
        declared[own] = "ignore"
        notes.append(f"The column {own!r} is the target itself, and was left out.")
    schema = Schema.fit(table, declared)
    movable = steps is not None and not table.named  # what a pipeline puts at a position can differ by fold
    if problem.groups is None:
        problem = replace(problem, groups=default_groups(schema, table, problem.target_of(np.arange(len(table)))))
    return problem, declared if movable else settled_kinds(schema, declared), describe_columns(table, schema, problem)


def _worker_count(jobs: list[_Job], may_choose: bool) -> int:
    """Return how many folds run at once. Those of small tables are mostly Python, so threads would wait for the GIL."""
    if not may_choose:
        return thread_count()
    small = all(len(job.problem.table) * len(job.columns) < _THREADED_FROM for job in jobs)
    return joblib.parallel.get_active_backend()[1] or (1 if small else thread_count())


def _run(jobs: list[_Job], setups: list[Setup], may_choose: bool, progress: bool) -> Iterator[Trial]:
    """Run the folds of all tables as one batch. Threads that no fold gets are left to the searches."""
    work = [(setup, fold) for job, setup in zip(jobs, setups, strict=True) for fold in job.folds]
    workers = _worker_count(jobs, may_choose)
    threads = max(1, thread_count() // (1 if workers == 1 else len(work)))
    with progress_bar("Comparing distances", len(work), show=progress) as advance, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Only one class is present")  # for each distance, k and fold; see the notes
        parallel = joblib.Parallel(workers, prefer="threads", return_as="generator")
        done = []
        for result in parallel(joblib.delayed(run_fold)(setup, fold, threads) for setup, fold in work):
            done.append(result)
            advance()
    results = iter(done)
    for job, setup in zip(jobs, setups, strict=True):
        yield gather(job.name, setup, job.folds, list(islice(results, len(job.folds))), job.columns, job.notes)

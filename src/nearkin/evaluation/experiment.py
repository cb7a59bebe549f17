"""Cross-validate distances against each other."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import joblib
from sklearn.base import clone, is_classifier, is_clusterer, is_regressor
from sklearn.pipeline import Pipeline

from nearkin.distances import make_metric
from nearkin.distances.scales import check_positive
from nearkin.engine.threads import thread_count
from nearkin.estimator import MetricEstimator, check_count
from nearkin.evaluation.candidates import Metrics, name_candidates
from nearkin.evaluation.comparison import Comparison
from nearkin.evaluation.crossval import Setup, run_fold
from nearkin.evaluation.folds import Fold, make_folds
from nearkin.evaluation.problem import Problem, read_problem
from nearkin.evaluation.scores import implied_task, read_scoring
from nearkin.evaluation.statistics import CORRECTIONS
from nearkin.evaluation.trial import describe_columns, gather
from nearkin.messages import check_choice, listing
from nearkin.neighbors import KNeighborsClassifier, KNeighborsRegressor
from nearkin.progress import progress_bar
from nearkin.table import Kinds, Name, Schema, TableLike, as_table, per_column

_DEFAULT_K = 3
_DEFAULT_CURVE = 1, 3, 5, 9, 15


class _Job(NamedTuple):
    name: str
    setup: Setup
    folds: list[Fold]
    columns: list[dict[str, Any]]
    notes: list[str]


def compare(
    X: TableLike | Mapping[str, tuple[TableLike, Any]],
    y: Any = None,
    *,
    metrics: Metrics = None,
    estimator: Any = None,
    n_neighbors: int | Iterable[int] | None = None,
    scoring: Any = None,
    cv: Any = 10,
    repeats: int = 1,
    groups: Any = None,
    kinds: Any = None,
    task: str = "auto",
    correction: str | None = "holm",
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
            By default, the estimator's own; without one they are ranked at 3, and also scored at 1, 5, 9 and 15.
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
    """
    check_choice("task", task, ["auto", "classification", "regression"])
    check_choice("correction", correction, CORRECTIONS)
    if check_positive("alpha", alpha) >= 1:
        raise ValueError(f"alpha is a level of significance, such as 0.05, not {alpha!r}.")
    candidates, repeats = name_candidates(metrics), check_count("repeats", repeats)
    steps, model = _split_pipeline(estimator)
    task = _task_of(model, task, scoring)
    cv = list(cv) if isinstance(cv, Iterator) else cv

    tables = _by_table(X, y, groups, kinds)
    notes: dict[str, list[str]] = {name: [] for name in tables}
    problems, folds = dict[str, Problem](), dict[str, list[Fold]]()
    for name, (table, targets, own_groups, _) in tables.items():
        with _naming(name, y is None):
            problems[name] = read_problem(table, targets, own_groups, task, notes[name])
            folds[name] = make_folds(problems[name], cv, repeats, random_state, notes[name])

    numeric = [name for name, problem in problems.items() if problem.classes is None]
    if 0 < len(numeric) < len(problems):
        raise ValueError(f"Only {listing(numeric)} have a numeric target. Compare them apart, or set the task.")
    fewest = min(len(fold.train) for each in folds.values() for fold in each)
    ks, ranked_at = _read_ks(n_neighbors, model, fewest)
    if model is None:
        model = (KNeighborsRegressor if numeric else KNeighborsClassifier)(_DEFAULT_K, metric="gower")
    scorers = read_scoring(
        scoring, "clustering" if is_clusterer(model) else "regression" if numeric else "classification"
    )

    jobs = []
    for name, problem in problems.items():
        with _naming(name, y is None):
            declared = tables[name][3]
            settled, columns = _settle_kinds(
                problem, steps, make_metric(model.metric).kinds if declared is None else declared
            )
        jobs.append(
            _Job(
                name, Setup(problem, steps, model, candidates, settled, ks, scorers), folds[name], columns, notes[name]
            )
        )
    results = iter(_run(jobs, n_jobs, progress))
    trials = [
        gather(job.name, job.setup, job.folds, [next(results) for _ in job.folds], job.columns, job.notes)
        for job in jobs
    ]
    return Comparison(trials, scorers, ks, ranked_at, correction, alpha, jobs[0].setup.problem.table.frame_library)


def _by_table(X: Any, y: Any, groups: Any, kinds: Any) -> dict[str, tuple[TableLike, Any, Any, Kinds]]:
    if y is not None:
        return {"table": (X, y, groups, kinds)}
    if not (isinstance(X, Mapping) and X and all(isinstance(pair, tuple) and len(pair) == 2 for pair in X.values())):
        raise ValueError("Give a table and its target y, or a mapping of names to (X, y) for several tables.")
    for what, setting in (("groups", groups), ("kinds", kinds)):
        if setting is not None and not isinstance(setting, Mapping):
            raise ValueError(f"With several tables, `{what}` must be a mapping by table.")
        for name in setting or ():
            check_choice(f"table in `{what}`:", name, X)
    return {name: (*pair, (groups or {}).get(name), (kinds or {}).get(name)) for name, pair in X.items()}


@contextmanager
def _naming(table: str, several: bool) -> Iterator[None]:
    """Say in an error which table it is about."""
    try:
        yield
    except ValueError as error:
        if several:
            raise ValueError(f"Table {table!r}: {error}") from error
        raise


def _split_pipeline(estimator: Any) -> tuple[Pipeline | None, Any]:
    """Return the steps before the estimator, if any, and the estimator."""
    piped = isinstance(estimator, Pipeline)
    model = estimator[-1] if piped else estimator
    if estimator is not None and not (isinstance(model, MetricEstimator) and hasattr(model, "predict")):
        raise TypeError(
            "`estimator` must be a classifier, regressor or clusterer of nearkin, or a pipeline that ends in one, "
            f"not {type(model).__module__}.{type(model).__name__}."
        )
    return estimator[:-1] if piped and len(estimator) > 1 else None, model


def _task_of(model: Any, task: str, scoring: Any) -> str:
    if model is None:
        return implied_task(scoring) if task == "auto" else task
    own = "regression" if is_regressor(model) else "classification"
    if task not in ("auto", own):
        raise ValueError(f"The task is {task}, which {type(model).__name__} doesn't do.")
    return own


def _read_ks(n_neighbors: Any, model: Any, rows: int) -> tuple[list[int | None], int | None]:
    """Return the sorted numbers of neighbours, and the one to rank at if that is settled."""
    if model is not None and not (is_classifier(model) or is_regressor(model)):
        if n_neighbors is not None:
            raise ValueError(f"{type(model).__name__} takes no n_neighbors.")
        return [None], None
    if n_neighbors is None and model is None:
        k = min(_DEFAULT_K, rows)
        return [*sorted({k, *(other for other in _DEFAULT_CURVE if other <= rows)})], k
    if n_neighbors is None and isinstance(n_neighbors := model.n_neighbors, str):
        return [None], None
    several = isinstance(n_neighbors, Iterable) and not isinstance(n_neighbors, str)
    ks = sorted({check_count("n_neighbors", k) for k in (n_neighbors if several else [n_neighbors])})
    if not ks or ks[-1] > rows:
        raise ValueError(f"n_neighbors must be from 1 to the {rows:,} rows that a fold has to fit on, not {ks}.")
    return [*ks], None


def _settle_kinds(
    problem: Problem, steps: Pipeline | None, kinds: Kinds
) -> tuple[dict[Name, Any], list[dict[str, Any]]]:
    """Infer the columns' kinds once, so that all folds agree on them, and describe the columns."""
    table = problem.table
    if steps is not None:
        table = as_table(clone(steps).fit_transform(table.native, problem.given_targets()))
    schema = Schema.fit(table, kinds)
    # What a pipeline puts at a position can differ by fold.
    inferred = {field.name: field.kind for field in schema.fields if steps is None or table.named}
    declared = {} if kinds is None else per_column("kinds", kinds, table.names)
    return inferred | declared, describe_columns(table, schema, problem)


def _run(jobs: list[_Job], n_jobs: int | None, progress: bool) -> list[Any]:
    """Run all folds of all tables. Threads that no fold gets are left to the searches."""
    count = sum(len(job.folds) for job in jobs)
    workers = (n_jobs is None and joblib.parallel.get_active_backend()[1]) or thread_count(n_jobs)
    calls = (
        joblib.delayed(run_fold)(job.setup, fold, max(1, thread_count(n_jobs) // count))
        for job in jobs
        for fold in job.folds
    )
    results = []
    with progress_bar("Comparing distances", count, show=progress) as advance:
        for result in joblib.Parallel(workers, prefer="threads", return_as="generator")(calls):
            results.append(result)
            advance()
    return results

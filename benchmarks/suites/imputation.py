"""Imputation of a hidden fifth of the cells with default settings, beside missForest and miceforest"""

import time

import miceforest
import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import KNNImputer
from threadpoolctl import threadpool_limits

import nearkin as nk
from benchmarks import prediction_tables
from benchmarks.harness import race, timed, verdict

TABLES = "penguins", "credit_data", "SwissLabor", "BEPS", "Boston", "SaratogaHouses", "Wage", "adult"
MOST_ROWS = 800  # which keeps missForest to minutes


def complete(name):
    X, y = prediction_tables.load(name)
    table = X.assign(target=y).dropna()
    table = table.sample(min(len(table), MOST_ROWS), random_state=0).reset_index(drop=True)
    return table.apply(lambda c: c.astype(float) if c.dtype.kind in "if" else c.astype(str)).loc[:, table.nunique() > 1]


def hidden_cells(table, at_random):
    """Hide a fifth of the cells: evenly, or by the rank of the first number, which is then always known."""
    chances = np.full(table.shape, 0.2)
    if not at_random:
        driver = table.select_dtypes("number").columns[0]
        chances[:] = 0.4 * table[[driver]].rank(pct=True).to_numpy()
        chances[:, table.columns.get_loc(driver)] = 0
    return np.random.default_rng(0).random(table.shape) < chances


def means_and_modes(table):
    return table.apply(lambda c: c.fillna(c.mean() if c.dtype.kind == "f" else c.mode()[0]))


def miss_forest(table):
    """Stekhoven and Bühlmann's (2012) algorithm with the R package's defaults, on scikit-learn's forests."""
    missing, filled, last = table.isna(), means_and_modes(table), np.array([np.inf, np.inf])
    numbers, labels = table.select_dtypes("number").columns, table.select_dtypes(exclude="number").columns
    for _ in range(10):
        before = filled.copy()
        for name, rows in sorted(missing.loc[:, missing.any()].items(), key=lambda item: item[1].sum()):
            others, is_number = pd.get_dummies(filled.drop(columns=name)).to_numpy(float), name in numbers
            kind = RandomForestRegressor if is_number else RandomForestClassifier
            forest = kind(max_features="sqrt", min_samples_split=6 if is_number else 2, random_state=0)
            filled.loc[rows, name] = forest.fit(others[~rows], table[name][~rows]).predict(others[rows])
        moved = np.square(filled[numbers] - before[numbers]).sum().sum()
        change = np.array([moved, (filled[labels] != before[labels]).sum().sum()])
        if not (change < last).any():
            return before
        last = change
    return filled


def mice_forest(table):
    categories = table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category"))
    # Best guesses: its default draws donors, which errs more, and fails on rare labels.
    kernel = miceforest.ImputationKernel(categories, mean_match_candidates=0, random_state=0)
    kernel.mice(2, num_threads=1)
    return kernel.complete_data()


METHODS = {
    "nearkin": lambda table: nk.KNNImputer(n_jobs=1).fit_transform(table),
    "gower": lambda table: nk.KNNImputer(metric="gower", n_jobs=1).fit_transform(table),
    "missForest": miss_forest,
    "miceforest": mice_forest,
    "means": means_and_modes,
}


def error(filled, truth, hidden):
    """The mean over the columns of the RMSE over the standard deviation, or of the share of wrong labels."""

    def of_column(name, rows):
        guess, right = filled[name][rows], truth[name][rows]
        if right.dtype.kind != "f":
            return np.mean(guess.astype(object) != right.astype(object))
        return np.sqrt(np.square(guess - right).mean()) / truth[name].std()

    return np.mean([of_column(name, rows) for name, rows in zip(truth, hidden.T, strict=True) if rows.any()])


def best_guesses():
    errors, times = [], []
    for at, name in enumerate(TABLES):
        truth, at_random = complete(name), at % 2 == 0
        hidden, own, seconds = hidden_cells(truth, at_random), {}, {}
        for method, fill in METHODS.items():
            start = time.process_time()
            own[method] = error(fill(truth.mask(hidden)), truth, hidden)
            seconds[method] = time.process_time() - start
        errors.append(own)
        times.append(seconds["missForest"] / seconds["nearkin"])
        shown = {method: f"{value:.3f}" for method, value in own.items()}
        yield {
            "table": name,
            "hidden": "at random" if at_random else "by a column",
            **shown,
            "speed": f"{times[-1]:.0f}x",
        }
    means = pd.DataFrame(errors).mean()
    yield {"table": "mean", "hidden": "", **{method: f"{value:.3f}" for method, value in means.items()}, "speed": ""}
    ratio, speed = means["nearkin"] / means[["missForest", "miceforest"]].min(), np.exp(np.log(times).mean())
    yield {"figure": "error over the better peer's", "value": f"{ratio:.3f}", "target": verdict(ratio, at_most=0.95)}
    yield {"figure": "speed over missForest's", "value": f"{speed:.1f}", "target": verdict(speed, at_least=5)}


def wide_tables():
    rng = np.random.default_rng(0)
    table = rng.normal(size=(2000, 8)) @ rng.normal(size=(8, 300)) + rng.normal(size=(2000, 300))
    sparse, holed = (np.where(rng.random(table.shape) < share, np.nan, table) for share in (0.6, 0.2))
    ours = timed(lambda: nk.KNNImputer(metric="gower").fit_transform(sparse), 0)[0]
    yield race(
        "Gower, 2,000 x 300, 60% missing",
        ours,
        {"scikit-learn": timed(lambda: KNNImputer().fit_transform(sparse), 0)[0]},
        1,
    )
    narrow, wide = (timed(lambda n=n: nk.KNNImputer().fit_transform(holed[:, :n]), 0)[0] for n in (30, 300))
    yield {
        "figure": "time of 300 columns over 30",
        "value": f"{wide / narrow:.1f}",
        "target": verdict(wide / narrow, at_most=20),
    }


def run():
    with threadpool_limits(1):
        yield from best_guesses()
    yield from wide_tables()

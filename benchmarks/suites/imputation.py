"""Imputation of a hidden tenth of the cells, beside scikit-learn's on one-hot columns"""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.impute import KNNImputer

import nearkin as nk
from benchmarks import tables
from benchmarks.harness import race, timed, verdict


def on_one_hot(table, most):
    """Fill the first rows with scikit-learn's imputer: numbers over their range, and the likeliest label."""
    numbers, labels = table.select_dtypes("number"), table.select_dtypes(exclude="number")
    low, span = numbers.min(), (numbers.max() - numbers.min()).replace(0, 1)
    dummies = {name: pd.get_dummies(labels[name], dtype=float).mask(labels[name].isna(), axis=0) for name in labels}
    encoded = pd.concat({"": (numbers - low) / span, **dummies}, axis=1)
    filled = KNNImputer(keep_empty_features=True).fit(encoded.to_numpy()).transform(encoded.to_numpy()[:most])
    filled = pd.DataFrame(filled, columns=encoded.columns)
    return (filled[""] * span + low).assign(**{name: filled[name].idxmax(axis=1) for name in labels})


def error(filled, truth, hidden):
    """The mean over the hidden cells of the difference over the range, or of being the wrong label."""
    errors = truth.apply(
        lambda column: (
            abs(filled[column.name] - column) / (np.ptp(column.dropna()) or 1)
            if column.dtype.kind in "if"
            else filled[column.name].astype(object) != column.astype(object)
        )
    )
    return errors.to_numpy(float)[hidden].mean()


def run():
    errors, most = [], 4500  # all rows but of adult, where the peer is timed on these and scaled
    for name in tables.MIXED:
        truth = tables.mixed(name)[0]
        table = tables.with_missing(truth, 0.1)
        ours, filled = timed(partial(nk.KNNImputer().fit_transform, table), 1)
        theirs, their_filled = timed(partial(on_one_hot, table, most), 0)
        hidden = (table.isna() & truth.notna()).to_numpy()[:most]
        errors.append([error(found[:most], truth[:most], hidden) for found in (filled, their_filled)])
        result = race(name, ours, {"scikit-learn": theirs * max(1, len(table) / most)}, 30 if name == "adult" else 2)
        yield result | {"our error": f"{errors[-1][0]:.4f}", "their error": f"{errors[-1][1]:.4f}"}
    ours, theirs = np.mean(errors, axis=0)
    yield {"mean error": f"{ours:.4f}", "target": verdict(ours, at_most=round(theirs, 4), unit=" (scikit-learn's)")}

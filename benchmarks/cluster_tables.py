"""Tables that really have groups, each as the table and its groups. They go alternately into two halves."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist
from sklearn import datasets

from benchmarks.tables import DATA, from_r, mixed


def _split(table, groups, drop=()):
    return table.drop(columns=[groups, *drop]), table[groups]


def _from_r(package, name, groups, drop=()):
    return _split(from_r(package, name, drop), groups)


def _bundled(load):
    return load(return_X_y=True, as_frame=True)


def _paper(name, groups):
    return _split(pd.read_csv(DATA / "papers" / f"{name}.csv"), groups)


def _heart():
    table, vessels = _paper("heart_cleveland", "num")
    return table, vessels > 0


def _leaves():
    """The first eight species."""
    table = from_r("modeldata", "leaf_id_flavia")
    return _split(table[table["species"].isin(sorted(set(table["species"]))[:8])], "species")


def _digits():
    table, digits = _bundled(datasets.load_digits)
    return table[digits < 5], digits[digits < 5]


REAL = {
    "penguins": partial(mixed, "penguins"),
    "hawks": partial(_from_r, "Stat2Data", "Hawks", "Species", ("CaptureTime", "ReleaseTime", "BandNumber")),
    "iris": partial(_bundled, datasets.load_iris),
    "wine": partial(_bundled, datasets.load_wine),
    "olive regions": partial(_from_r, "dslabs", "olive", "region", ("area",)),
    "oils": partial(_from_r, "modeldata", "oils", "class"),
    "tumours": partial(_bundled, datasets.load_breast_cancer),
    "biopsies": partial(_from_r, "MASS", "biopsy", "class", ("ID",)),
    "athletes": partial(_from_r, "DAAG", "ais", "sex"),
    "bodies": partial(_from_r, "openintro", "bdims", "sex"),
    "diabetes": partial(_from_r, "heplots", "Diabetes", "group"),
    "possums": partial(_from_r, "DAAG", "possum", "Pop", ("case", "site")),
    "pottery": partial(_from_r, "heplots", "Pottery2", "Region", ("Site", "Kiln")),
    "blue jays": partial(_from_r, "Stat2Data", "BlueJays", "KnownSex", ("BirdID", "Sex")),
    "colleges": partial(_from_r, "ISLR", "College", "Private"),
    "heart": _heart,
    "textures": partial(_paper, "image_segmentation_train", "class"),
    "leaves": _leaves,
    "digits": _digits,
    "glass": partial(_from_r, "MASS", "fgl", "type"),
}


def _groups(rng, sizes, numbers, categories, apart):
    """Return normal groups, of which the nearest two are `apart` standard deviations apart, with favourite labels."""
    groups = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    columns = {}
    if numbers:
        centres = max(rng.normal(size=(20, len(sizes), numbers)), key=lambda c: pdist(c).min() / pdist(c).max())
        spreads = rng.uniform(0.8, 1.2, centres.shape)
        features = (centres * apart / pdist(centres).min())[groups]
        features += spreads[groups] * rng.normal(size=features.shape)
        columns |= {f"x{at}": column for at, column in enumerate(features.T)}
    for at in range(categories):
        labels = rng.integers(2, 6)
        favourites = rng.permutation(max(labels, len(sizes)))[groups] % labels
        codes = np.where(rng.random(len(groups)) < 0.65, favourites, rng.integers(labels, size=len(groups)))
        columns[f"c{at}"] = np.array(list("abcde"))[codes]
    return pd.DataFrame(columns), groups


def planted(seed, sizes, numbers=4, categories=2, apart=4.0, **nuisances):
    """Return planted groups with some of: irrelevant, correlated, coins, repeated (counts); skew, missing, wild."""
    rng = np.random.default_rng(seed)
    table, groups = _groups(rng, sizes, numbers, categories, apart)
    rows = len(table)
    for at in range(numbers * bool(nuisances.get("skew"))):
        table[f"x{at}"] = np.exp(nuisances["skew"] * table[f"x{at}"] / table[f"x{at}"].std())
    draws = [rng.normal, rng.uniform, rng.lognormal, partial(rng.poisson, 3)]
    for at in range(nuisances.get("irrelevant", 0)):
        table[f"noise{at}"] = draws[at % len(draws)](size=rows)
    factor = rng.normal(size=rows)
    for at in range(nuisances.get("correlated", 0)):
        table[f"size{at}"] = factor + 0.6 * rng.normal(size=rows)
    for at in range(nuisances.get("coins", 0)):
        table[f"coin{at}"] = rng.choice(["yes", "no"], rows)
    for at in range(nuisances.get("repeated", 0)):  # the last column, in other units or words
        column = table.iloc[:, -1]
        table[f"again{at}"] = (2.54 * column).round(2) if column.dtype.kind in "fi" else column + "!"
    for name in table.select_dtypes("float"):
        table[name] *= np.where(rng.random(rows) < nuisances.get("wild", 0), 100, 1)
    return table.mask(rng.random(table.shape) < nuisances.get("missing", 0)), pd.Series(groups)


_RECIPES = {
    "plain": [{"sizes": [200] * 3}, {"sizes": [150] * 5, "numbers": 5, "categories": 3, "apart": 3.5}],
    "irrelevant numbers": [
        {"sizes": [250] * 4, "numbers": 3, "irrelevant": 8},
        {"sizes": [200] * 3, "numbers": 2, "categories": 1, "irrelevant": 12},
    ],
    "coin flips": [
        {"sizes": [300] * 3, "categories": 0, "coins": 3},
        {"sizes": [200] * 4, "numbers": 3, "categories": 1, "coins": 6},
    ],
    "skew": [
        {"sizes": [250] * 3, "skew": 1.2, "coins": 1},
        {"sizes": [200] * 4, "numbers": 5, "categories": 1, "skew": 0.9, "irrelevant": 2},
    ],
    "unequal sizes": [
        {"sizes": [700, 200, 60], "apart": 5, "irrelevant": 2},
        {"sizes": [600, 250, 100, 50], "apart": 5, "coins": 1},
    ],
    "a repeated column": [
        {"sizes": [250] * 3, "coins": 1, "repeated": 1},
        {"sizes": [200] * 4, "irrelevant": 1, "repeated": 2},
    ],
    "missing cells": [
        {"sizes": [250] * 4, "numbers": 5, "missing": 0.2, "coins": 1},
        {"sizes": [300] * 3, "categories": 3, "missing": 0.25, "irrelevant": 2},
    ],
    "categories": [
        {"sizes": [250] * 3, "numbers": 0, "categories": 8, "coins": 2, "irrelevant": 2},
        {"sizes": [400] * 2, "numbers": 0, "categories": 6, "irrelevant": 4},
    ],
    "correlated noise": [
        {"sizes": [250] * 3, "numbers": 3, "categories": 1, "correlated": 4},
        {"sizes": [400] * 2, "numbers": 3, "correlated": 3, "coins": 1},
    ],
    "one column": [
        {"sizes": [250] * 3, "numbers": 1, "categories": 0, "apart": 6, "irrelevant": 3, "coins": 1},
        {"sizes": [500, 300], "numbers": 1, "categories": 0, "apart": 5, "irrelevant": 4, "coins": 2},
    ],
    "wild values": [
        {"sizes": [250] * 3, "wild": 0.005, "irrelevant": 1},
        {"sizes": [200] * 4, "numbers": 5, "wild": 0.003, "coins": 1},
    ],
    "all at once": [
        {"sizes": [500, 300, 150, 80], "skew": 0.7, "irrelevant": 4, "coins": 2, "repeated": 1, "missing": 0.1},
        {"sizes": [450, 250, 100], "skew": 1.0, "irrelevant": 5, "repeated": 1, "missing": 0.08},
    ],
}


def half(which):
    """Return the tables of half 0, on which constants were chosen, or of half 1."""
    real = {name: load() for name, load in list(REAL.items())[which::2]}
    recipes = enumerate(_RECIPES.items())
    return real | {name: planted(2 * at + which, **pair[which]) for at, (name, pair) in recipes}
